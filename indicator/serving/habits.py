"""How often and how lately a user took each of their own items."""

import numpy as np

from indicator.core.arrays import Floats, Ints, Ragged, rows_of
from indicator.core.vocabulary import DAY
from indicator.data.histories import Histories

DAYS = np.array([0.02, 1, 7, 60])
MOMENTS = np.array([1.5, 6, 25])
"""Counts fade by a factor of e over each of these spans. Moments are the user's own, such as orders."""
LARGE_BASKET = 10
"""One count is by the item's share of each basket, as what a user comes for alone matters most."""
HABITS = 9 + len(DAYS) + len(MOMENTS)


def habits_of(histories: Histories, latest: Ints, weights: Floats) -> Floats:
    """A row for each item of the histories. The last column is its count, faded over the most moments.

    `latest` is the time of each query's newest event, and `weights` multiply each item's faded counts.
    """
    owner = rows_of(histories.query_offsets)
    events = Ragged(np.arange(len(owner) + 1), histories.time)
    if histories.earlier:
        events = events.beside(histories.earlier)
    counts, newest, oldest = events.lengths, events.offsets[:-1], events.offsets[1:] - 1
    event_owner = owner.repeat(counts)
    age = latest[event_owner] - events.values
    moments_ago, sizes, moments = _moments(event_owner, age, len(latest))
    days = age * (histories.timed / DAY)

    worth = np.exp(-np.vstack((days / DAYS[:, None], moments_ago / MOMENTS[:, None])), dtype=np.float32)
    faded = np.add.reduceat(worth, newest, axis=1) * (10 * weights)
    faded[: len(DAYS)] *= histories.timed
    gap = (days[oldest] - days[newest]) / np.maximum(counts - 1, 1)
    share = 100 * counts / (moments[owner] + 1)
    columns = (
        np.ones(len(owner)),
        counts,
        share,
        moments_ago[newest],
        moments_ago[oldest],
        days[newest],
        days[oldest],
        gap,
        np.add.reduceat(worth[-1] / np.minimum(sizes, LARGE_BASKET), newest) * (30 * weights),
    )
    habits: Floats = np.log1p(np.vstack((*columns, faded))).T
    return habits


def _moments(owner: Ints, age: Ints, queries: int) -> tuple[Ints, Ints, Ints]:
    """How many of its query's moments are later than each event, and how many events its own has; and how
    many moments each query has.
    """
    order = np.lexsort((age, owner))
    begins = np.ones(len(order), bool)
    begins[1:] = (age[order[1:]] != age[order[:-1]]) | (owner[1:] != owner[:-1])
    moments = np.bincount(owner[begins], minlength=queries)
    moment = np.empty(len(order), np.int64)
    moment[order] = begins.cumsum() - 1
    return moment - (moments.cumsum() - moments)[owner], np.bincount(moment)[moment], moments
