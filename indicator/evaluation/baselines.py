"""Baselines, each as a W and a q, so that they get the same index, exclusions and metrics as the model."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array

from indicator.core.arrays import Floats
from indicator.data.cases import Cases
from indicator.evaluation.scoring import Arm
from indicator.model.model import Model
from indicator.serving.index import Terms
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


def own_items(model: Model, settings: QuerySettings) -> Arm:
    """The user's most frequent items of the primary action."""
    size = len(model.items)

    def q(cases: Cases) -> csr_array:
        histories = cases.histories
        bought = histories.where(histories.spread(np.array(histories.actions) == model.manifest.primary))
        counts = np.ones(len(bought.item)) + (bought.earlier.lengths if bought.earlier else 0)
        return csr_array((counts, bought.item, bought.query_offsets), (len(cases), size))

    return _arm(model, settings, eye_array(size, format="csr"), q)


def _one_list(model: Model, settings: QuerySettings, counts: Floats) -> Arm:
    weights = csr_array((counts * model.offered)[None, :])
    return _arm(model, settings, weights, lambda cases: csr_array(np.ones((len(cases), 1))))


def _random(model: Model, settings: QuerySettings, seed: int) -> Arm:
    """Each term gives random weights to random items, and each query draws a few terms."""
    random = np.random.default_rng(seed)
    offered = np.flatnonzero(model.offered)
    width = min(len(offered), ITEMS_PER_RANDOM_TERM)
    terms = min(1_000, len(model.items), MOST_RANDOM_ENTRIES // width)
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

    def terms(cases: Cases) -> Terms:
        rows = q(cases)
        blocks = np.zeros(rows.nnz, np.int32)
        return Terms(
            rows.indptr.astype(np.int64), blocks, rows.indices.astype(np.int32), rows.data.astype(np.float32)
        )

    return Arm(index, QuerySettings(exclude_seen=settings.exclude_seen, rerank=False), terms)
