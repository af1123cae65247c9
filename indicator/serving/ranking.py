"""Query -> hits: search, then backfill, within the caps per value."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Literal, NamedTuple

import numpy as np

from indicator.core.vocabulary import Value
from indicator.data.properties import each
from indicator.serving.index import Index
from indicator.serving.query import Query, best_clusters
from indicator.serving.rules import Order, condition

Lookup = Callable[[Sequence[str]], Mapping[str, Mapping[str, Value]]]
"""Items -> their properties."""

MAX_REASONS = 5


class Reason(NamedTuple):
    """A history item, and its share of what the whole history gave to a hit."""

    item: str
    action: str
    share: float


class Hit(NamedTuple):
    """One recommendation. Backfill has the score 0."""

    item: str
    score: float
    source: Literal["indicators", "backfill"]
    properties: Mapping[str, Value] = MappingProxyType({})
    reasons: tuple[Reason, ...] = ()


def probing(index: Index, query: Query, probe: int | None) -> Query:
    """The query, limited to its `probe` most promising clusters."""
    if probe is None or probe >= index.generation.manifest.clusters or not query.terms:
        return query
    weights = np.concatenate([terms.weights for terms in query.terms])
    return query._replace(clusters=best_clusters(weights, index.routes(query), probe).tolist())


def top_hits(index: Index, query: Query, backfill: Order | None, count: int) -> list[Hit]:
    unit = index.generation.manifest.unit
    matches = index.search(query, count) if query.terms else []
    hits = [Hit(item, score * unit, "indicators") for item, score in matches]
    if len(hits) < count and backfill:
        filler = index.backfill(_without(query, hits), backfill, count - len(hits))
        hits += [Hit(item, 0.0, "backfill") for item in filler]
    return hits


def capped_hits(
    index: Index, query: Query, backfill: Order | None, count: int, caps: Mapping[str, int], lookup: Lookup
) -> list[Hit]:
    """The top hits, passing over any that would exceed the cap on one of its values."""
    hits: list[Hit] = []
    taken: dict[str, Counter[Value]] = {name: Counter() for name in caps}
    page = 2 * count
    rules = query.rules
    while True:
        candidates = top_hits(index, query, backfill, page)
        properties = lookup([hit.item for hit in candidates])
        for hit in candidates:
            values = {name: set(each(properties[hit.item].get(name, []))) for name in caps}
            if all(taken[name][value] < caps[name] for name in caps for value in values[name]):
                hits.append(hit)
                for name in caps:
                    taken[name].update(values[name])
        if len(hits) >= count or len(candidates) < page:
            return hits[:count]
        # Forbidding the full values lets the index skip them, so each round brings a new hit.
        full = tuple(
            condition(index.kinds, name, [value for value, times in taken[name].items() if times >= cap])
            for name, cap in caps.items()
        )
        query = _without(query, candidates)._replace(rules=rules._replace(forbidden=rules.forbidden + full))


def explained(index: Index, query: Query, hits: Sequence[Hit]) -> list[Hit]:
    """The hits, each with the history items that gave it most."""
    matched = [hit.item for hit in hits if hit.source == "indicators"]
    if not matched:
        return list(hits)
    actions = index.generation.manifest.actions
    origins = [(item, actions[terms.action]) for terms in query.terms for item in terms.items]
    contributions = index.weights(query, matched) * np.concatenate([terms.weights for terms in query.terms])
    reasons = {}
    for item, row in zip(matched, contributions, strict=True):
        total = row.sum()
        shares = {origins[term]: float(row[term] / total) for term in np.flatnonzero(row)}
        ranked = sorted(shares, key=lambda origin: (-shares[origin], origin))[:MAX_REASONS]
        reasons[item] = tuple(Reason(*origin, shares[origin]) for origin in ranked)
    return [hit._replace(reasons=reasons.get(hit.item, ())) for hit in hits]


def _without(query: Query, hits: Sequence[Hit]) -> Query:
    return query._replace(excluded={*query.excluded, *(hit.item for hit in hits)})
