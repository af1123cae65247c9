"""The ranker's rows, from the pages that a publisher writes to the cache of a Solr client."""

import numpy as np
import orjson
import pytest
from shops import grocery_rows, table

import indicator
from indicator.errors import StaleError
from indicator.targets.solr import cache, fields
from indicator.targets.solr.documents import data_rows


@pytest.fixture(scope="module")
def model():
    return indicator.train(table(grocery_rows()))


class Pages:
    """A store that notes what it is asked for."""

    def __init__(self, model):
        self.documents = {key: orjson.loads(text) for key, text in data_rows(model)}
        self.asked = []

    def get(self, keys):
        self.asked += keys
        return {key: self.documents[key] for key in keys if key in self.documents}


@pytest.mark.parametrize("most_bytes", [cache.MOST_BYTES, 5_000], ids=["roomy", "always full"])
def test_every_row_is_the_models_own(model, monkeypatch, most_bytes):
    monkeypatch.setattr(cache, "MOST_BYTES", most_bytes)
    ranker = cache.RankerCache(Pages(model))
    for place, item in enumerate(model.items):
        known, unknown = ranker.described([item, "no such item"])
        assert (known["item"], known["traits"].tolist()) == (place, model.traits[place].tolist())
        assert (unknown["item"], unknown["traits"].any()) == (-1, False)
        term, links = ranker.links([fields.term(0, "no such item"), fields.term(0, item)])
        row = model.weights[[place]]
        assert links.tolist() == list(zip(row.indices, row.data, strict=True))
        assert np.all(term == 1)


def test_a_page_is_fetched_once_for_all_of_its_items(model):
    pages = Pages(model)
    ranker = cache.RankerCache(pages)
    for item in model.items * 2:
        ranker.described([item])
    assert len(set(pages.asked)) == len(pages.asked) < len(model.items) / 5


def test_a_page_that_solr_has_not_loaded_is_an_error_and_is_not_remembered_as_empty(model):
    pages = Pages(model)
    ranker = cache.RankerCache(pages)
    loaded, pages.documents = pages.documents, {}
    with pytest.raises(StaleError, match="may be starting"):
        ranker.described(model.items[:1])
    pages.documents = loaded
    assert ranker.described(model.items[:1])["item"].tolist() == [0]
