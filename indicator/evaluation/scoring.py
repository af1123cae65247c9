"""Run one arm's queries through the serving code, and keep its metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from indicator.core.arrays import NOTHING, Floats, Ints, Mask
from indicator.core.compiled import in_threads
from indicator.data.cases import Cases, average_precision
from indicator.evaluation import metrics
from indicator.evaluation.served import Server
from indicator.serving import ranker
from indicator.serving.index import Lists, Queries, Terms
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.pipeline import Question, continued, is_ranked, query_chunks, question_of
from indicator.serving.plan import Plan
from indicator.serving.query import seen
from indicator.serving.rules import Order, Rules, order_of
from indicator.settings import QuerySettings

Columns = dict[str, NDArray[Any]]
"""By name, an array with a row per query."""


@dataclass(frozen=True)
class Arm:
    """One way to answer the cases."""

    index: MemoryIndex
    settings: QuerySettings
    terms: Callable[[Cases], Terms] | None = None
    """A baseline's own q."""
    by_sales: Literal["popular", "trending"] | None = None
    """A baseline's one order for everyone."""
    clusters: Callable[[Cases], Mask] | None = None
    """A choice of clusters in place of the ranked one."""
    server: Server | None = None
    """Fetches the lists from a server."""

    def median_ms(self) -> float | None:
        """Of the server's answers since the last call."""
        return self.server.median_ms() if self.server else None


class Outcome(NamedTuple):
    users: Ints
    metrics: Mapping[str, Floats]
    """Per user: the mean over that user's queries."""
    by_query: Columns
    lists: Ints
    """Per query: the top k."""

    @classmethod
    def of(cls, cases: Cases, by_query: Columns, lists: Ints) -> Outcome:
        means = {name: per_user(cases, values) for name, values in by_query.items()}
        return cls(cases.user[_firsts(cases)], means, by_query, lists)

    @property
    def map(self) -> Floats:
        return self.metrics["map"]


def run(arm: Arm, cases: Cases, k: int, *, every_metric: bool = False) -> Outcome:
    """Unless `every_metric`, only MAP, which is far cheaper."""
    return Outcome.of(cases, *_scored(arm, cases, np.arange(len(cases)), k, every_metric))


def rerun(arm: Arm, cases: Cases, known: Outcome, differs: Mask) -> Outcome:
    """The outcome of an arm that answers as a known one does, except where it `differs`."""
    rows = np.flatnonzero(differs)
    if not len(rows):
        return known
    columns, new_lists = _scored(arm, cases, rows, known.lists.shape[1], "auc" in known.metrics)
    by_query, lists = {name: values.copy() for name, values in known.by_query.items()}, known.lists.copy()
    lists[rows] = new_lists
    for name, values in columns.items():
        by_query[name][rows] = values
    return Outcome.of(cases, by_query, lists)


def judged(cases: Cases, lists: Ints) -> Outcome:
    """The MAP of lists that are already made."""
    precisions = average_precision(cases.hits_in(lists), cases.relevant.lengths, lists.shape[1])
    return Outcome.of(cases, {"map": precisions}, lists)


def per_user(cases: Cases, values: Floats | Ints) -> Floats:
    owner = np.cumsum(_firsts(cases)) - 1
    return np.bincount(owner, values) / np.bincount(owner)


def _firsts(cases: Cases) -> Mask:
    """Whether each query is its user's first."""
    is_first: Mask = np.diff(cases.user, prepend=-1) != 0
    return is_first


def _scored(arm: Arm, cases: Cases, rows: Ints, k: int, every_metric: bool) -> tuple[Columns, Ints]:
    plan = Plan(arm.settings, order_of({}, arm.settings.backfill), k)

    def score(chunk: Ints) -> tuple[Columns, Ints]:
        return _score(arm, cases.take(rows[chunk]), plan, every_metric)

    # A server is asked one query at a time, so that its latency can be measured.
    chunks = query_chunks(cases.lengths[rows], arm.index, plan)
    parts, lists = zip(*in_threads(score, chunks, 1 if arm.server else None), strict=True)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}, np.concatenate(lists)


def _score(arm: Arm, cases: Cases, plan: Plan, every_metric: bool) -> tuple[Columns, Ints]:
    index, relevant, k = arm.index, cases.relevant.lengths, plan.depth
    if every_metric:
        plan = plan._replace(depth=max(k, int(relevant.max())))
    question = _question(arm, cases, plan)
    queries = question.queries
    head = ranker.ranked(index, question.histories, queries, plan) if is_ranked(index, plan) else None
    if arm.by_sales:
        items = index.backfill(queries, Order(arm.by_sales), plan.depth)
        lists = Lists(items, getattr(index.model, arm.by_sales)[items] * (items != NOTHING))
    else:
        lists = arm.server.lists(question, plan) if arm.server else continued(index, queries, head, plan)
    hits, top = cases.hits_in(lists.items), lists.items[:, :k]
    if not every_metric:
        return {"map": average_precision(hits, relevant, k)}, top

    model, searched = index.model, queries.clusters
    if searched is None:
        searched = np.ones((len(cases), model.manifest.clusters), bool)
    auc, strength = _standings(arm, cases, queries._replace(clusters=searched), head, lists).T
    columns = metrics.list_metrics(hits, relevant, k) | {
        "auc": auc,
        "strength": strength,
        "backfill": ((top != NOTHING) & (lists.scores[:, :k] == 0)).mean(axis=1),
        "searched": searched @ np.bincount(model.cluster[model.offered], minlength=searched.shape[1]),
    }
    return columns, top


def _question(arm: Arm, cases: Cases, plan: Plan) -> Question:
    histories, queries = question_of(arm.index, cases.histories, plan)
    if cases.whole:
        queries = queries._replace(excluded=seen(cases.whole, arm.index.model.manifest, arm.settings))
    if arm.terms:
        queries = queries._replace(terms=arm.terms(cases))
    if arm.clusters:
        queries = queries._replace(clusters=arm.clusters(cases))
    return Question(histories, queries)


def _standings(arm: Arm, cases: Cases, queries: Queries, head: ranker.Ranked | None, lists: Lists) -> Floats:
    """AUC and strength, over the whole order of which the lists are the start."""
    model, factors = arm.index.model, arm.index.filters.factors(Rules())
    if arm.by_sales:
        scores = getattr(model, arm.by_sales) * factors
        ascending = np.sort(scores[scores > 0])
        return metrics.fixed_standings(
            scores, ascending, lists.scores[:, 0], queries.excluded, cases.relevant
        )
    assert queries.clusters is not None
    ranked = head.lists if head else Lists.empty(len(cases), 0)
    scale = head.scale * model.manifest.unit if head else np.ones(len(cases))
    matrix = model.weights.indptr, model.weights.indices, model.weights.data, model.cluster
    return metrics.standings(
        matrix, factors, queries.terms, queries.excluded, queries.clusters, (*ranked, scale), cases.relevant
    )
