"""Baselines, each as a W and a q, so that they get the same index, exclusions and metrics as the model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array

from indicator.core.arrays import Floats
from indicator.data.events import Events
from indicator.evaluation.cases import Cases, events_before
from indicator.evaluation.scoring import Arm
from indicator.model.model import Model
from indicator.serving.memory.bulk import Queries, exclusions
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import QuerySettings

RANDOM_TERMS = 3
ITEMS_PER_RANDOM_TERM = 10_000
MOST_RANDOM_ENTRIES = 5_000_000


def general_baselines(model: Model, settings: QuerySettings, seed: int) -> dict[str, Arm]:
    return {
        "popular": _one_list(model, settings, model.popular),
        "trending": _one_list(model, settings, model.trending),
        "random": _random(model, settings, seed),
    }


def own_items(model: Model, settings: QuerySettings, known: Events, *, live: bool) -> Arm:
    """The user's most frequent items among the `known` events or, if `live`, among those before the query."""
    size = len(model.items)

    def q(cases: Cases) -> csr_array:
        until = cases.time if live else np.full(len(cases), np.iinfo(np.int64).max)
        row, item, _ = events_before(known, cases.user, until)
        return csr_array((np.ones(len(row)), (row, item)), (len(cases), size))

    return _arm(model, settings, eye_array(size, format="csr"), q)


def _one_list(model: Model, settings: QuerySettings, counts: Floats) -> Arm:
    weights = csr_array((counts * model.offered)[None, :])
    return _arm(model, settings, weights, lambda cases: csr_array(np.ones((len(cases), 1))))


def _random(model: Model, settings: QuerySettings, seed: int) -> Arm:
    """Each term gives random weights to random items, and each query draws a few terms."""
    random = np.random.default_rng(seed)
    offered = np.flatnonzero(model.offered)
    width = min(len(offered), ITEMS_PER_RANDOM_TERM)
    terms = min(1_000, MOST_RANDOM_ENTRIES // width)
    items = np.concatenate([random.choice(offered, width, replace=False) for _ in range(terms)])
    matrix = 1 + random.random(len(items), np.float32), items, np.arange(terms + 1) * width

    def q(cases: Cases) -> csr_array:
        # Seeded by the query, so that the split into chunks changes nothing.
        seeds = zip(cases.user.tolist(), np.abs(cases.time).tolist(), strict=True)
        drawn = [np.random.default_rng([seed, *case]).integers(terms, size=RANDOM_TERMS) for case in seeds]
        offsets = np.arange(len(cases) + 1) * RANDOM_TERMS
        return csr_array((np.ones(offsets[-1]), np.ravel(drawn), offsets), (len(cases), terms))

    return _arm(model, settings, csr_array(matrix, (terms, len(model.items))), q)


def _arm(model: Model, settings: QuerySettings, weights: csr_array, q: Callable[[Cases], csr_array]) -> Arm:
    index = MemoryIndex(replace(model, weights=weights.astype(np.float32)))

    def queries(cases: Cases) -> Queries:
        rows = q(cases)
        excluded = exclusions(cases.seen, len(cases), settings)
        offsets, terms = rows.indptr.astype(np.int64), rows.indices.astype(np.int64)
        return Queries(offsets, terms, rows.data.astype(np.float32), excluded)

    return Arm(index, QuerySettings(exclude_seen=settings.exclude_seen, backfill="popular"), queries)
