"""Terms for items that came to the catalogue after training: those of the nearest titles."""

import numpy as np

from indicator.core.arrays import NOTHING, offsets_of
from indicator.data.histories import Histories
from indicator.data.words import NEAREST_TITLES, TITLE_SHARPNESS, words_of
from indicator.serving.caps import Lookup
from indicator.serving.index import Index, Terms

MOST_ITEMS = 5
"""Each costs a search, so only a query's heaviest items get stand-ins."""


def stand_ins(
    index: Index, history: Histories, terms: Terms, lookup: Lookup
) -> tuple[Histories, Terms] | None:
    """One query, with each item replaced by its nearest titles. None if the model has any of the items."""
    heaviest = np.argsort(-terms.weight * (terms.item != NOTHING), kind="stable")[:MOST_ITEMS]
    heaviest = np.sort(heaviest[terms.item[heaviest] != NOTHING])
    if not len(heaviest) or not index.lacks(terms.item):
        return None
    variants = index.variants(terms.item[heaviest])
    described = [next(iter(variants.row(row)), item) for row, item in enumerate(terms.item[heaviest])]
    ids = index.ids(np.array(described))
    properties = lookup(ids)
    counts, items, shares = np.zeros(len(terms.item), int), [], []
    for place, name in zip(heaviest, ids, strict=True):
        if words := words_of(properties[name]):
            nearest, sums = index.nearest_titles(words, NEAREST_TITLES)
            counts[place] = len(nearest)
            items.append(nearest)
            shares.append(sums**TITLE_SHARPNESS / np.sum(sums**TITLE_SHARPNESS))
    if not counts.any():
        return None
    item = np.concatenate(items)
    weight = (terms.weight.repeat(counts) * np.concatenate(shares)).astype(np.float32)
    offsets = offsets_of(counts)
    history = history._replace(
        offsets=offsets[history.offsets], item=item, time=history.time.repeat(counts), earlier=None
    )
    return history, Terms(offsets[terms.offsets], terms.block.repeat(counts), item, weight)
