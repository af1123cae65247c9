"""Baselines. They get the same index, exclusions and metrics as the model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array

from indicator.core.arrays import Floats, Ints, rows_of
from indicator.data.cases import Cases
from indicator.data.histories import Histories
from indicator.evaluation.scoring import Arm
from indicator.model.model import Model
from indicator.serving.index import Terms
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import QuerySettings

OWN_RECENT, OWN_FREQUENT = "own recent and frequent", "own most frequent"
RANDOM_TERMS = 3
MOST_RANDOM_TERMS = 1_000
SMALL_CATALOGUE, ITEMS_PER_RANDOM_TERM = 5_000, 400
"""A random term covers all of a small catalogue, and this many items of a larger one."""


def general_baselines(index: MemoryIndex, seed: int) -> dict[str, Arm]:
    settings = _unranked(index.model)
    return {
        "popular": Arm(index, settings, by_sales="popular"),
        "trending": Arm(index, settings, by_sales="trending"),
        "random": _random(index.model, seed),
    }


def own_baselines(model: Model) -> dict[str, Arm]:
    """The user's own items. W is the identity, so a list is q in order, and then backfill."""
    identity = MemoryIndex(
        replace(model, weights=eye_array(len(model.items), dtype=np.float32, format="csr"))
    )

    def arm(weigh: Callable[[Histories], Floats]) -> Arm:
        def terms(cases: Cases) -> Terms:
            histories = cases.histories
            weights = weigh(histories)
            counted = histories.where(weights > 0)
            return _terms(counted.query_offsets, counted.item, weights[weights > 0])

        return Arm(identity, _unranked(model), terms)

    def purchases(histories: Histories) -> Floats:
        is_primary = histories.spread(np.array(histories.actions) == model.manifest.primary)
        counts: Floats = is_primary * (1.0 + (histories.earlier.lengths if histories.earlier else 0))
        return counts

    return {OWN_RECENT: arm(faded_counts), OWN_FREQUENT: arm(purchases)}


def faded_counts(histories: Histories) -> Floats:
    """For each item: the sum of 1 / r over its events, where r is 1 at the query's latest moment, then 2."""
    place, time = np.arange(len(histories.item)), histories.time
    if earlier := histories.earlier:
        place, time = (
            np.concatenate((place, rows_of(earlier.offsets))),
            np.concatenate((time, earlier.values)),
        )
    query = rows_of(histories.query_offsets)[place]
    order = np.lexsort((-time, query))
    query, time = query[order], time[order]
    moment = np.cumsum(np.diff(time, prepend=0) != 0)
    rank = 1 + moment - moment[query.searchsorted(query)]
    return np.bincount(place[order], 1 / rank, len(histories.item)).astype(np.float64)


def _random(model: Model, seed: int) -> Arm:
    """Each term gives random weights to random items, and each query draws a few terms."""
    random = np.random.default_rng(seed)
    offered = np.flatnonzero(model.offered)
    width = len(offered) if len(offered) <= SMALL_CATALOGUE else ITEMS_PER_RANDOM_TERM
    count = min(MOST_RANDOM_TERMS, len(model.items))
    items = np.concatenate([random.choice(offered, width, replace=False) for _ in range(count)])
    matrix = 1 + random.random(len(items), np.float32), items, np.arange(count + 1) * width

    def terms(cases: Cases) -> Terms:
        # Seeded by the query, so that the split into chunks changes nothing.
        seeds = zip(cases.user.tolist(), np.abs(cases.time).tolist(), strict=True)
        drawn = np.ravel(
            [np.random.default_rng([seed, *case]).integers(count, size=RANDOM_TERMS) for case in seeds]
        )
        return _terms(np.arange(len(cases) + 1) * RANDOM_TERMS, drawn, np.ones(len(drawn)))

    weights = csr_array(matrix, (count, len(model.items)))
    return Arm(MemoryIndex(replace(model, weights=weights)), _unranked(model), terms)


def _terms(offsets: Ints, items: Ints, weights: Floats) -> Terms:
    return Terms(offsets, np.zeros(len(items), np.int32), items.astype(np.int32), weights.astype(np.float32))


def _unranked(model: Model) -> QuerySettings:
    return QuerySettings(exclude_seen=model.manifest.query.exclude_seen, rerank=False)
