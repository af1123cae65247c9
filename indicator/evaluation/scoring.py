"""Run one arm's queries through the serving code, and keep its metrics per user."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from indicator.core.arrays import NOTHING, Floats, Ints, Mask
from indicator.core.compiled import in_threads
from indicator.data.cases import Cases, average_precision
from indicator.evaluation import metrics
from indicator.evaluation.served import Server
from indicator.serving.index import Terms
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.pipeline import lists_for, query_chunks, question_of
from indicator.serving.plan import Plan
from indicator.serving.query import seen
from indicator.serving.rules import Rules, order_of
from indicator.settings import QuerySettings


@dataclass(frozen=True)
class Arm:
    """One way to answer the cases."""

    index: MemoryIndex
    settings: QuerySettings
    terms: Callable[[Cases], Terms] | None = None
    """A baseline's own q."""
    clusters: Callable[[Cases], Mask] | None = None
    """A choice of clusters in place of the ranked one."""
    server: Server | None = None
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
    plan = Plan(arm.settings, order_of({}, arm.settings.backfill), k)
    parts = query_chunks(cases.lengths, arm.index, plan)

    def score(rows: Ints) -> dict[str, NDArray[Any]]:
        return _score(arm, cases.take(rows), plan, every_metric)

    # A server is asked one query at a time, so that its latency can be measured.
    scored = list(in_threads(score, parts, 1 if arm.server else None))
    columns = {name: np.concatenate([part[name] for part in scored]) for name in scored[0]}
    lists = columns.pop("lists")
    users = np.unique(cases.user)
    return Outcome(users, {name: per_user(cases, values) for name, values in columns.items()}, lists)


def per_user(cases: Cases, values: Floats | Ints) -> Floats:
    _, owner = np.unique(cases.user, return_inverse=True)
    return np.bincount(owner, values) / np.bincount(owner)


def _score(arm: Arm, cases: Cases, plan: Plan, every_metric: bool) -> dict[str, NDArray[Any]]:
    model, relevant, k = arm.index.model, cases.relevant.lengths, plan.depth
    question = question_of(arm.index, cases.histories, plan)
    queries = question.queries
    if cases.whole:
        queries = queries._replace(excluded=seen(cases.whole, model.manifest, arm.settings))
    if arm.terms:
        queries = queries._replace(terms=arm.terms(cases))
    if arm.clusters:
        queries = queries._replace(clusters=arm.clusters(cases))
    question = question._replace(queries=queries)
    if every_metric:
        plan = plan._replace(depth=max(k, int(relevant.max())))
    lists = arm.server.lists(question, plan) if arm.server else lists_for(arm.index, question, plan)
    hits, top = cases.hits_in(lists.items), lists.items[:, :k]
    if not every_metric:
        return {"lists": top, "map": average_precision(hits, relevant, k)}

    searched = (
        np.ones((len(cases), model.manifest.clusters), bool) if queries.clusters is None else queries.clusters
    )
    matrix = model.weights.indptr, model.weights.indices, model.weights.data, model.cluster
    factors = arm.index.filters.factors(Rules())
    auc, strength = metrics.standings(
        matrix, factors, queries.terms, queries.excluded, searched, cases.relevant
    ).T
    return metrics.list_metrics(hits, relevant, k) | {
        "auc": auc,
        "strength": strength,
        "backfill": ((top != NOTHING) & (lists.scores[:, :k] == 0)).mean(axis=1),
        "searched": searched @ np.bincount(model.cluster[model.offered], minlength=searched.shape[1]),
        "lists": top,
    }
