"""Run one arm's queries through the serving code, and keep its metrics per user."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from indicator.core.arrays import Floats, Ints, Mask, chunks
from indicator.core.compiled import cores, in_threads
from indicator.evaluation import metrics
from indicator.evaluation.cases import Cases
from indicator.serving.memory.bulk import NOTHING, Lists, Queries, probed_clusters, top_lists
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.rules import Rules
from indicator.settings import QuerySettings

WORK_PER_CHUNK = 500_000


@dataclass(frozen=True)
class Arm:
    """One way to answer the cases."""

    index: MemoryIndex
    settings: QuerySettings
    queries: Callable[[Cases], Queries] | None = None
    """A baseline's own q."""
    clusters: Callable[[Cases], Mask] | None = None
    """A choice of clusters in place of the ranked one."""
    served: Callable[[Cases, QuerySettings, Mask | None, Ints], Lists] | None = None
    """Fetches the lists from a server."""


@dataclass(frozen=True)
class Outcome:
    users: Ints
    metrics: Mapping[str, Floats]
    """Per user: the mean over that user's queries."""
    lists: Ints
    """Per query: the top k."""


def run(arm: Arm, cases: Cases, k: int, *, every_metric: bool = False) -> Outcome:
    """Unless `every_metric`, only MAP, which is far cheaper."""
    work = cases.lengths + k
    parts = chunks(work, min(WORK_PER_CHUNK, int(work.sum()) // (2 * cores()) + 1))

    def score(rows: Ints) -> dict[str, NDArray[Any]]:
        return _score(arm, cases.take(rows), k, every_metric)

    # A server is asked one query at a time, so that its latency can be measured.
    scored = list(in_threads(score, parts, 1 if arm.served else None))
    columns = {name: np.concatenate([part[name] for part in scored]) for name in scored[0]}
    lists = columns.pop("lists")
    users = np.unique(cases.user)
    return Outcome(users, {name: per_user(cases, values) for name, values in columns.items()}, lists)


def per_user(cases: Cases, values: Floats | Ints) -> Floats:
    _, owner = np.unique(cases.user, return_inverse=True)
    return np.bincount(owner, values) / np.bincount(owner)


def _score(arm: Arm, cases: Cases, k: int, every_metric: bool) -> dict[str, NDArray[Any]]:
    model, relevant = arm.index.model, cases.relevant.lengths
    queries = (
        arm.queries(cases) if arm.queries else Queries.of(model, cases.histories, arm.settings, cases.seen)
    )
    forced = arm.clusters(cases) if arm.clusters else None
    searched = probed_clusters(model, queries, arm.settings.probe) if forced is None else forced
    depths = np.maximum(relevant, k) if every_metric else np.full(len(cases), k)
    if arm.served:
        lists = arm.served(cases, arm.settings, forced, depths)
    else:
        lists = top_lists(arm.index, queries, searched, arm.settings.backfill, depths)
    hits, top = metrics.hits_in(lists.items, cases.relevant), lists.items[:, :k]
    if not every_metric:
        return {"lists": top, "map": metrics.average_precision(hits, relevant, k)}

    auc, strength = metrics.standings(
        arm.index.matrix,
        arm.index.filters.factors(Rules()),
        (queries.offsets, queries.terms, queries.weights),
        queries.excluded,
        searched,
        (cases.relevant.offsets, cases.relevant.item),
    ).T
    return metrics.list_metrics(hits, relevant, k) | {
        "auc": auc,
        "strength": strength,
        "backfill": ((top != NOTHING) & (lists.scores[:, :k] == 0)).mean(axis=1),
        "searched": searched @ np.bincount(model.cluster[model.offered], minlength=searched.shape[1]),
        "lists": top,
    }
