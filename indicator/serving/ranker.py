"""The second stage: choose each query's candidates, and order them by the learned network."""

from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats, Ragged, rows_of
from indicator.data.histories import Histories
from indicator.serving.features import Profiles
from indicator.serving.index import Candidates, Index, Lists, Queries
from indicator.serving.plan import Plan

MATCHES = 60
"""How many of the sum's best are candidates, beside the best-sellers and the user's own items."""
LARGEST_LOGIT = 40.0


class Ranked(NamedTuple):
    lists: Lists
    """Every candidate. A score is the odds that the network gives it, times its boost."""
    scale: Floats
    """For each query: what puts the sum's further matches below these, or 0 if there are none."""

    def first(self, depth: int) -> Lists:
        items, scores = self.lists
        if depth <= items.shape[1]:
            return Lists(items[:, :depth], scores[:, :depth])
        lists = Lists.empty(len(items), depth)
        lists.items[:, : items.shape[1]], lists.scores[:, : items.shape[1]] = items, scores
        return lists


def candidates_of(index: Index, profiles: Profiles, queries: Queries, plan: Plan) -> Candidates:
    """Best-sellers stand in for backfill, so they join only where backfill is by sales, and not for a
    history that the model knows nothing of.
    """
    wanted = profiles.own_items()
    if plan.backfill and not plan.backfill.is_property:
        best_sellers = Ragged.repeated(index.best_sellers(), queries.size)
        if not profiles.is_known.all():
            best_sellers = best_sellers.where(profiles.is_known[rows_of(best_sellers.offsets)])
        wanted = best_sellers.beside(wanted)
    return index.candidates(queries, wanted, MATCHES)


def ranked(index: Index, histories: Histories, queries: Queries, plan: Plan) -> Ranked:
    profiles = Profiles(index, histories, queries.terms, plan.settings)
    return ordered(index, profiles, candidates_of(index, profiles, queries, plan))


def ordered(index: Index, profiles: Profiles, candidates: Candidates) -> Ranked:
    """A score depends on the history and the item alone, and so is the same under any rules."""
    items, boosts, next_best = candidates
    logits = index.network.logits(profiles.features(items))
    odds = np.exp(np.minimum(np.maximum(logits, -LARGEST_LOGIT), LARGEST_LOGIT), dtype=np.float64) * boosts

    lengths = items.lengths
    if len(lengths) == 1 and len(odds):  # a single request need not pay for padding
        best_first = (-odds).argsort(kind="stable")[None]
        lists = Lists(items.values.astype(np.int32)[best_first], odds[best_first])
        lowest = lists.scores[:, -1]
    else:
        lists = _best_first(items, odds)
        lowest = np.where(lengths, lists.scores[np.arange(len(lengths)), lengths - 1], 1.0)
    return Ranked(lists, np.divide(lowest / 2, next_best, out=np.zeros(len(lengths)), where=next_best > 0))


def _best_first(items: Ragged, odds: Floats) -> Lists:
    lengths = items.lengths
    lists = Lists.empty(len(lengths), max(1, *lengths.tolist()))
    is_filled = np.arange(lists.items.shape[1]) < lengths[:, None]
    lists.items[is_filled], lists.scores[is_filled] = items.values, odds
    order = np.arange(len(lengths))[:, None], (-lists.scores).argsort(axis=1, kind="stable")
    return Lists(lists.items[order], lists.scores[order])
