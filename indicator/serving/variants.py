"""For a model that was trained with `group_by`: histories of variants -> histories of products."""

import numpy as np

from indicator.core.arrays import NOTHING, Ints, Ragged, kept_offsets, offsets_of, rows_of
from indicator.data.histories import TIMES_PER_ITEM, Histories


def of_products(histories: Histories, products: Ints) -> Histories:
    """Each item becomes its product, and the variants of one product in a row pool their times."""
    # Unknown ids all have one number, and must stay apart.
    distinct = np.where(products == NOTHING, -1 - np.arange(len(products)), products)
    _, firsts, group = np.unique(Ragged(histories.offsets, distinct).keys(), True, True)
    if len(firsts) == len(products):
        return histories._replace(item=products)
    # Rows lie newest first, so a product takes the place of its first variant.
    is_first = np.zeros(len(products), bool)
    is_first[firsts] = True
    place = (is_first.cumsum() - 1)[firsts[group]]
    times = Ragged(np.arange(len(products) + 1), histories.time)
    if histories.earlier:
        times = times.beside(histories.earlier)
    owner = place[rows_of(times.offsets)]
    order = np.lexsort((-times.values, owner))
    starts = offsets_of(np.bincount(owner))
    recency = np.arange(len(owner)) - starts[owner[order]]
    earlier = Ragged(starts, times.values[order]).where((recency > 0) & (recency < TIMES_PER_ITEM))
    return histories._replace(
        offsets=kept_offsets(histories.offsets, is_first),
        item=products[is_first],
        time=histories.time[is_first],
        earlier=earlier,
    )
