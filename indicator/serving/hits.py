"""One list, as the caller gets it."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints
from indicator.core.vocabulary import Value
from indicator.serving.caps import Lookup
from indicator.serving.index import Index, Lists, Terms
from indicator.serving.pipeline import Question
from indicator.serving.plan import Plan
from indicator.serving.request import Page
from indicator.serving.rules import known_property

MAX_REASONS = 5
WEIGHTS_AT_ONCE = 2_000_000
NO_PROPERTIES: Mapping[str, Value] = MappingProxyType({})


class Reason(NamedTuple):
    """A history item, and its share of what the whole history gave to a hit's sum."""

    item: str
    action: str
    share: float


class Hit(NamedTuple):
    """One recommendation. Backfill and pinned items have the score 0."""

    item: str
    score: float
    source: Literal["indicators", "backfill", "pinned"]
    properties: Mapping[str, Value] = NO_PROPERTIES
    reasons: tuple[Reason, ...] = ()

    def as_json(self) -> dict[str, Any]:
        """
        >>> Hit("mug", 0.5, "indicators").as_json()
        {'item': 'mug', 'score': 0.5, 'source': 'indicators'}
        """
        fields: dict[str, Any] = {"item": self.item, "score": self.score, "source": self.source}
        if self.properties:
            fields["properties"] = dict(self.properties)
        if self.reasons:
            fields["reasons"] = [reason._asdict() for reason in self.reasons]
        return fields


class Answer(NamedTuple):
    hits: list[Hit]
    generation: str
    arm: str | None = None
    """The arm of the running experiment that gave the list."""


def hits_of(
    index: Index,
    question: Question,
    lists: Lists,
    plan: Plan,
    request: Page,
    lookup: Lookup,
    among: Sequence[str] | None = None,
) -> list[Hit]:
    """The requested page of a batch of one, with the properties and reasons that the request wants.

    The list holds the index's numbers, or else places `among` some ids.
    """
    items, scores = lists.items[0, request.offset :], lists.scores[0, request.offset :]
    if items[-1] == NOTHING:
        items = items[items != NOTHING]
    ids = index.ids(items) if among is None else [among[place] for place in items.tolist()]
    # tuple.__new__ spares each hit a call in Python, which is a tenth of a request's time.
    hits = [
        tuple.__new__(Hit, (item, score, "indicators" if score else "backfill", NO_PROPERTIES, ()))
        for item, score in zip(ids, scores.tolist(), strict=False)
    ]
    if plan.pins:
        hits = [hit._replace(source="pinned") if hit.item in plan.pins else hit for hit in hits]
    if request.properties:
        names = [known_property(index.kinds, name) for name in request.properties]
        hits = _with_properties(hits, names, lookup)
    return _with_reasons(hits, index, question) if request.explain else hits


def _with_properties(hits: Sequence[Hit], names: Sequence[str], lookup: Lookup) -> list[Hit]:
    found = lookup([hit.item for hit in hits])
    return [
        hit._replace(properties={name: found[hit.item][name] for name in names if name in found[hit.item]})
        for hit in hits
    ]


def _with_reasons(hits: Sequence[Hit], index: Index, question: Question) -> list[Hit]:
    matched = [hit.item for hit in hits if hit.source == "indicators"]
    if not matched:
        return list(hits)
    terms, histories = question.queries.terms, question.histories
    actions = histories.spread(np.array(histories.actions))
    products, reasons = index.products(index.numbers(matched)), {}
    for item, weights in zip(matched, _columns(index, terms, products), strict=True):
        given = weights * terms.weight
        linked = given.nonzero()[0]
        shares = given[linked] / given.sum()
        every = map(
            Reason, index.ids(terms.item[linked]), actions[linked].tolist(), shares.tolist(), strict=True
        )
        reasons[item] = tuple(sorted(every, key=lambda reason: (-reason.share, reason))[:MAX_REASONS])
    return [hit._replace(reasons=reasons.get(hit.item, ())) for hit in hits]


def _columns(index: Index, terms: Terms, items: Ints) -> Iterator[Floats]:
    """Each item's weights for the terms. They are dense, so only some items' are held at a time."""
    step = max(1, WEIGHTS_AT_ONCE // len(terms.item))
    for start in range(0, len(items), step):
        yield from index.weights(terms, items[start : start + step])
