import os
import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from shops import START, client, ids, publish, shop_rows

import indicator
from indicator.targets.target import open_target

ROWS = shop_rows()


def prices(**by_item):
    return pa.table({"item": list(by_item), "price": list(by_item.values())})


@pytest.fixture(scope="module")
def shop(module_target):
    publish(module_target, ROWS, prices(a1=5.0, a2=6.0))
    return client(module_target)


@pytest.fixture(scope="module")
def other_client(module_target, shop):
    other = client(module_target)
    other.recommend()
    return other


def test_a_hidden_item_is_gone_from_every_path_until_it_is_shown(shop, other_client):
    def paths():
        return [
            other_client.recommend(history=["d1"]),
            other_client.similar("d1"),
            other_client.recommend(k=100),
        ]

    before = paths()
    shop.hide(["d0", "never heard of"])
    assert ["d0" in ids(hits) for hits in before + paths()] == [True] * 3 + [False] * 3
    shop.show(["d0", "never heard of"])
    assert paths() == before


def test_an_updated_item_keeps_its_score_and_obeys_the_new_values(shop, other_client):
    before = other_client.similar("a0")
    shop.update_item("a1", price=50, brand="Acme")
    assert other_client.similar("a0") == before
    assert ids(other_client.similar("a0", where={"price": {"min": 10}, "brand": "Acme"})) == ["a1"]
    shop.update_item("a1", price=None, brand=None)
    assert ids(other_client.similar("a0", where={"price": {"min": 0}})) == ["a2"]
    assert other_client.similar("a0", where={"brand": "Acme"}) == []


def test_a_new_item_is_reached_by_backfill_until_it_expires(shop, other_client):
    expires = datetime.now(UTC) + timedelta(seconds=4)
    shop.update_item("just in", create=True, line="new", expires=expires)
    assert ids(other_client.recommend(where={"line": "new"})) == ["just in"]
    time.sleep(max(0, expires.timestamp() + 1 - time.time()))
    assert other_client.recommend(where={"line": "new"}) == []


def test_a_value_of_another_kind_is_refused(shop):
    with pytest.raises(indicator.IndicatorError, match="'price' holds number values"):
        shop.update_item("a2", price="dear")


def test_available_takes_a_date_a_boolean_or_a_count(shop):
    for value, offered in (False, False), ("2020-01-01", True), (0, False), ("2999-01-01", False), (3, True):
        shop.update_item("f1", available=value)
        assert ("f1" in ids(shop.similar("f0"))) == offered


def test_a_file_overrides_an_edit_with_its_first_value_but_cannot_mix_kinds(target):
    publish(target, ROWS, prices(a1=None, a2=6.0))
    client(target).update_item("a1", price=99)
    publish(target, ROWS, prices(a1=5.0))
    with pytest.raises(indicator.IndicatorError, match="text values for 'price', but 'a1'"):
        publish(target, ROWS, pa.table({"item": ["new"], "price": [["on request"]]}))
    assert ids(client(target).recommend(where={"price": {"max": 5}})) == ["a1"]


@pytest.mark.parametrize("stage", ["write", "serve"])
def test_a_change_made_while_a_publish_is_under_way_holds(target, monkeypatch, stage):
    publish(target, ROWS)
    shop, kind = client(target), type(open_target(target))
    original = getattr(kind, stage)

    def with_changes(*arguments):
        shop.hide("a1")
        original(*arguments)
        shop.hide("a2")
        shop.forget("u0")

    monkeypatch.setattr(kind, stage, with_changes)
    publish(target, ROWS)
    assert not {"a1", "a2"} & set(ids(shop.recommend(history=["a0"], k=100)))
    assert shop.history("u0") == {}


def test_a_change_to_a_folder_that_has_long_been_still_is_seen_at_once(tmp_path):
    publish(tmp_path, shop_rows())
    os.utime(tmp_path / "catalogue.sqlite", (START, START))
    shop = client(tmp_path)
    first, second, third = ids(shop.recommend("u0", k=3))
    assert ids(shop.recommend("u0", k=1)) == [first]
    for hidden, best in (first, second), (second, third):
        client(tmp_path).hide(hidden)
        assert ids(shop.recommend("u0", k=1)) == [best]
