"""Histories -> lists. A request is a batch of one.

history, cut to `recent` -> q -> candidates -> the ranker -> further matches -> backfill
    -> each product's variant -> caps -> pins
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints, Ragged, chunks, lengths_of
from indicator.data.histories import Histories
from indicator.serving import ranker
from indicator.serving.caps import Caps, Lookup
from indicator.serving.index import Index, Lists, Queries
from indicator.serving.plan import Plan
from indicator.serving.query import probed, seen, windowed
from indicator.serving.stand_ins import stand_ins
from indicator.serving.variants import of_products

WORK_PER_CHUNK, WORK_OF_RANKING = 60_000, 600
"""In history items."""


class Question(NamedTuple):
    """What is asked of an index."""

    histories: Histories
    """Cut to `recent`, so that each item is one of the terms."""
    queries: Queries


def answered(index: Index, histories: Histories, plan: Plan, lookup: Lookup) -> tuple[Question, Lists]:
    """The whole pipeline."""
    question = question_of(index, histories, plan)
    lists = lists_for(index, question, plan, lookup)
    if index.generation.manifest.has_titles and 0 in lists.scores[:, 0].tolist():
        question = _again_by_titles(index, question, lists, plan, lookup)
    if plan.pins:
        lists = with_pins(lists, index.numbers(list(plan.pins)), plan.pins.values())
    return question, lists


def question_of(index: Index, histories: Histories, plan: Plan) -> Question:
    manifest, settings = index.generation.manifest, plan.settings
    if manifest.training.group_by:
        histories = of_products(histories, index.products(histories.item))
    excluded = seen(histories, manifest, settings)
    if plan.exclude or plan.pins:
        named = index.products(index.numbers([*plan.exclude, *plan.pins]))
        excluded = excluded.beside(Ragged.repeated(named, histories.queries))
    histories, terms = windowed(histories, manifest, settings, plan.block)
    return Question(histories, Queries(terms, excluded, plan.rules, probed(index, terms, settings.probe)))


def lists_for(index: Index, question: Question, plan: Plan, lookup: Lookup | None = None) -> Lists:
    """Each query's first `plan.depth` hits. Caps need the `lookup` of properties."""
    queries = question.queries
    head = None
    if is_ranked(index, plan):
        head = ranker.ranked(index, question.histories, queries, plan)
    if plan.caps and lookup:
        return _capped(index, queries, head, plan, lookup)
    lists = continued(index, queries, head, plan)
    if index.generation.manifest.training.group_by:
        is_set = lists.items != NOTHING
        lists.items[is_set] = index.offers(lists.items[is_set], queries.rules).items
    return lists


def query_chunks(lengths: Ints, index: Index, plan: Plan) -> list[Ints]:
    """Queries with histories of these lengths, in batches that stay within the CPU's caches."""
    return chunks(lengths + plan.depth + (WORK_OF_RANKING if is_ranked(index, plan) else 0), WORK_PER_CHUNK)


def is_ranked(index: Index, plan: Plan) -> bool:
    return plan.settings.rerank and index.generation.manifest.has_ranker


def with_pins(lists: Lists, items: Ints, positions: Iterable[int]) -> Lists:
    """Put each item at its position in every list, or at the end of a shorter one. Positions must rise."""
    columns = np.arange(lists.items.shape[1])
    for item, position in zip(items.tolist(), positions, strict=True):
        place = np.minimum(position - 1, (lists.items != NOTHING).sum(axis=1, keepdims=True))
        source = columns - (columns > place)
        moved_items, moved_scores = (np.take_along_axis(part, source, axis=1) for part in lists)
        lists = Lists(np.where(columns == place, item, moved_items), moved_scores * (columns != place))
    return lists


def _again_by_titles(index: Index, question: Question, lists: Lists, plan: Plan, lookup: Lookup) -> Question:
    """Redo the lists of the queries whose items all came after training, from their nearest titles.

    Return the question that explains a batch of one.
    """
    asked = question
    is_unmatched = (lists.scores[:, 0] == 0) & (lengths_of(question.queries.terms.offsets) > 0)
    for row in is_unmatched.nonzero()[0][:, None]:
        queries = asked.queries.take(row)
        if found := stand_ins(index, asked.histories.take(row), queries.terms, lookup):
            histories, terms = found
            clusters = probed(index, terms, plan.settings.probe)
            question = Question(histories, queries._replace(terms=terms, clusters=clusters))
            by_sum = plan._replace(settings=plan.settings.model_copy(update={"rerank": False}))
            lists.items[row], lists.scores[row] = lists_for(index, question, by_sum, lookup)
    return question


def continued(index: Index, queries: Queries, head: ranker.Ranked | None, plan: Plan) -> Lists:
    """The ranked items, then the sum's, then backfill."""
    depth = plan.depth
    if head is None:
        lists = index.search(queries, depth)
    else:
        lists = head.first(depth)
        if len(rows := ((lists.items[:, -1] == NOTHING) & (head.scale > 0)).nonzero()[0]):
            tail = index.search(_rest(queries, lists, rows), depth)
            _append(lists, rows, tail.items, tail.scores * head.scale[rows, None])
    if plan.backfill and NOTHING in lists.items[:, -1].tolist():
        rows = (lists.items[:, -1] == NOTHING).nonzero()[0]
        filler = index.backfill(_rest(queries, lists, rows), plan.backfill, depth)
        _append(lists, rows, filler, np.zeros(filler.shape))
    return lists


def _capped(index: Index, queries: Queries, head: ranker.Ranked | None, plan: Plan, lookup: Lookup) -> Lists:
    """Pass over each hit that would exceed the cap on one of its values."""
    lists = Lists.empty(queries.size, plan.depth)
    page = plan._replace(depth=2 * plan.depth + (head.lists.items.shape[1] if head else 0))
    has_variants = index.generation.manifest.training.group_by is not None
    first_pages = continued(index, queries, head, page)
    for row, (items, scores) in enumerate(zip(*first_pages, strict=True)):
        caps, rows = Caps(plan.caps, lookup, taken=list(plan.pins)), np.array([row])
        query = queries.take(rows)
        while True:
            found = items[items != NOTHING]
            shown = index.offers(found, query.rules).items if has_variants else found
            kept = caps.admitted(index.ids(shown))
            _append(lists, rows, shown[None, kept], scores[None, kept])
            if lists.items[row, -1] != NOTHING or len(found) < page.depth:
                break
            # Forbidding the full values lets the index skip them, so each round brings a new hit.
            query = query.without(Ragged.repeated(found, 1))._replace(
                rules=caps.tightened(plan.rules, index.kinds)
            )
            (items,), (scores,) = continued(index, query, None, page)
            scores = scores * head.scale[row] if head else scores
    return lists


def _rest(queries: Queries, lists: Lists, rows: Ints) -> Queries:
    """These queries, less what their lists already hold."""
    return queries.take(rows).without(Ragged.where_set(lists.items[rows]))


def _append(lists: Lists, rows: Ints, items: Ints, scores: Floats) -> None:
    """Put more hits after those that these rows have, as far as there is room."""
    place = (lists.items[rows] != NOTHING).sum(axis=1)[:, None] + np.arange(items.shape[1])
    row, column = (place < lists.items.shape[1]).nonzero()
    lists.items[rows[row], place[row, column]] = items[row, column]
    lists.scores[rows[row], place[row, column]] = scores[row, column]
