"""What the ranker learns from: queries after a cut, answered by a model from before it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats, Ints, rows_of, taken
from indicator.core.compiled import in_threads
from indicator.data.cases import Cases, ProtocolName, cases_of
from indicator.data.events import Events
from indicator.data.histories import Histories
from indicator.serving.features import Profiles
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.pipeline import question_of
from indicator.serving.plan import Plan
from indicator.serving.ranker import candidates_of
from indicator.serving.rules import Order
from indicator.settings import QuerySettings

K = 10
QUERIES_PER_CHUNK = 100
KEPT_MISSES = 0.4
"""The share of the candidates that were not taken which stay in an example. Each then counts for more."""


class Examples(NamedTuple):
    """Ragged rows of candidates, one row for each query that has a hit among them."""

    offsets: Ints
    features: Floats
    gains: Floats
    """0 for a miss. For a hit, what it could add to the query's average precision."""

    def take(self, queries: Ints) -> Examples:
        offsets, places = taken(self.offsets, queries)
        return Examples(offsets, self.features.take(places, axis=0), self.gains[places])


class Lesson(NamedTuple):
    """Queries, and the settings to ask them with."""

    cases: Cases
    settings: QuerySettings

    def of_users(self, users: Ints, *, invert: bool = False) -> Lesson:
        return self._replace(cases=self.cases.where(np.isin(self.cases.user, users, invert=invert)))


def lessons(
    events: Events, cut: int, primary: str, settings: QuerySettings, queries: int
) -> Iterator[Lesson]:
    """Every way in which the model may be asked. The first, and largest, is a live shop's own."""
    random = np.random.default_rng(0)

    def some(protocol: ProtocolName, asked: QuerySettings, share: float) -> Lesson:
        moments = max(3, queries // max(1, len(events.users)))
        cases = cases_of(
            events, events.time >= cut, primary, protocol, repeats=not asked.exclude_seen, moments=moments
        )
        usable = np.flatnonzero(cases.lengths > 0)
        return Lesson(cases.take(np.sort(random.permutation(usable)[: round(share * queries)])), asked)

    live = some("replay", settings, 1)
    yield live
    yield some("holdout", settings, 0.5)
    opposite = some("replay", settings.but(exclude_seen=not settings.exclude_seen), 0.15)
    yield opposite
    for lesson in live, opposite:
        listed = lesson.cases.where(random.random(len(lesson.cases)) < 0.2)
        yield Lesson(replace(listed, histories=_as_lists(listed.histories)), lesson.settings)
    for recent in 1, 4, 15:
        yield Lesson(live.cases.where(random.random(len(live.cases)) < 0.05), settings.but(recent=recent))


def examples_of(index: MemoryIndex, lesson: Lesson) -> Iterator[Examples]:
    plan = Plan(lesson.settings, Order("trending"), K)

    def chunk(first: int) -> Examples:
        cases = lesson.cases.take(np.arange(first, min(first + QUERIES_PER_CHUNK, len(lesson.cases))))
        histories, queries = question_of(index, cases.histories, plan)
        profiles = Profiles(index, histories, queries.terms, plan.settings)
        items = candidates_of(index, profiles, queries, plan).items
        owner, hits = rows_of(items.offsets), items.places_in(cases.relevant)[0]
        gains = np.zeros(len(owner), np.float32)
        gains[hits] = 1 / np.minimum(K, cases.relevant.lengths)[owner[hits]]
        keep = (gains > 0) | (np.random.default_rng(first).random(len(owner)) < KEPT_MISSES)
        keep &= np.isin(owner, owner[hits])
        items = items.where(keep)
        return Examples(np.unique(items.offsets), profiles.features(items), gains[keep])

    return in_threads(chunk, range(0, len(lesson.cases), QUERIES_PER_CHUNK))


def _as_lists(histories: Histories) -> Histories:
    """The histories as a caller would pass them: in order, with no times, and each item once."""
    owner = rows_of(histories.offsets)
    return histories._replace(
        time=histories.offsets[owner] - np.arange(len(owner)), earlier=None, timed=False
    )
