"""R = [B'B]H': many histories against one model, through the same q and the same sum as one request."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from indicator.core.arrays import Floats, Ints, Mask, offsets_of, ranges
from indicator.core.compiled import compiled
from indicator.data.timelines import Timelines, TimelinesByAction
from indicator.model.model import Model
from indicator.serving.memory import scoring
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.query import best_clusters, recency_weights
from indicator.serving.rules import Rules, order_of
from indicator.settings import QuerySettings

NOTHING = -1


@dataclass(frozen=True)
class Queries:
    """Ragged rows of q, and of excluded items. Items are rows of the index's filters."""

    offsets: Ints
    terms: Ints
    weights: Floats
    excluded: tuple[Ints, Ints]
    """Offsets and items."""

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def of(
        cls, model: Model, histories: TimelinesByAction, settings: QuerySettings, seen: Timelines | None
    ) -> Self:
        """`seen` is what `exclude_seen` leaves out. An item that is not the model's only takes up a place."""
        count = len(next(iter(histories.values())).offsets) - 1
        size = len(model.items)
        parts = []
        for number, action in enumerate(model.manifest.actions):
            weight = settings.weights.get(action, 1.0)
            if weight and (timelines := histories.get(action)):
                q = recency_weights(
                    timelines.time, timelines.offsets, settings.recent, settings.decay, weight
                )
                used = (q > 0) & (timelines.item >= 0) & (timelines.item < size)
                chosen = timelines.where(used)
                parts.append((chosen.lengths, number * size + chosen.item.astype(np.int64), q[used]))

        offsets = offsets_of(sum((lengths for lengths, _, _ in parts), np.zeros(count, np.int64)))
        terms, weights = np.empty(offsets[-1], np.int64), np.empty(offsets[-1], np.float32)
        free = offsets[:-1]
        for lengths, part_terms, part_weights in parts:
            places = ranges(free, free + lengths)
            terms[places], weights[places] = part_terms, part_weights
            free = free + lengths
        return cls(offsets, terms, weights, exclusions(seen, count, settings))


def exclusions(seen: Timelines | None, queries: int, settings: QuerySettings) -> tuple[Ints, Ints]:
    if seen is None or not settings.exclude_seen:
        return np.zeros(queries + 1, np.int64), np.empty(0, np.int32)
    return seen.offsets, seen.item


@dataclass(frozen=True)
class Lists:
    """A row per query, best first. Backfill has the score 0, and an empty place the item NOTHING."""

    items: Ints
    scores: Floats


def probed_clusters(model: Model, queries: Queries, probe: int | None) -> Mask:
    """Queries down, clusters across: where each query searches."""
    searched = np.full(
        (len(queries), model.manifest.clusters), probe is None or probe >= model.manifest.clusters
    )
    if probe is not None and not searched.all():
        for row in range(len(queries)):
            part = slice(queries.offsets[row], queries.offsets[row + 1])
            searched[row, best_clusters(queries.weights[part], model.routes[queries.terms[part]], probe)] = (
                True
            )
    return searched


def top_lists(index: MemoryIndex, queries: Queries, searched: Mask, backfill: str, depths: Ints) -> Lists:
    """Each query's best items, as many as its depth."""
    model = index.model
    order = order_of(index.kinds, backfill)
    filler = index.filters.ordered(Rules(), order) if order else np.empty(0, np.int64)
    items, scores = _top_lists(
        index.matrix,
        index.filters.factors(Rules()),
        (queries.offsets, queries.terms, queries.weights),
        queries.excluded,
        searched,
        filler,
        depths,
    )
    return Lists(items, scores.astype(np.float64) * model.manifest.unit)


@compiled
def _top_lists(
    matrix: scoring.Matrix,
    factors: Floats,
    queries: tuple[Ints, Ints, Floats],
    excluded_by_query: tuple[Ints, Ints],
    searched: Mask,
    filler: Ints,
    depths: Ints,
) -> tuple[Ints, Floats]:
    offsets, terms, weights = queries
    excluded_offsets, excluded_items = excluded_by_query
    items = np.full((len(depths), depths.max() if len(depths) else 0), NOTHING, np.int32)
    scores = np.zeros(items.shape, np.float32)
    sums, matched = np.zeros(len(factors)), np.empty(len(factors) + 1, np.uint32)
    taken_by = np.full(len(factors), NOTHING)
    for row, k in enumerate(depths):
        part = slice(offsets[row], offsets[row + 1])
        excluded = excluded_items[excluded_offsets[row] : excluded_offsets[row + 1]]
        query = terms[part], weights[part], excluded, searched[row]
        size = scoring.search(*matrix, factors, *query, sums, matched, items[row, :k], scores[row, :k])
        if size == k:
            continue
        taken_by[items[row, :size]] = row
        taken_by[excluded[excluded >= 0]] = row
        for item in filler:
            if size == k:
                break
            if taken_by[item] != row:
                items[row, size] = item
                size += 1
    return items, scores
