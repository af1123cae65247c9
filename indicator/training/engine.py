"""What training needs from one machine or from Spark, and the one-machine engine."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Protocol, Self

from scipy.sparse import csr_array

from indicator.core.arrays import Ints
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.training.kernels.spans import Spans

Counts = Mapping[str, Ints]
"""Named whole numbers. Their sum over any split of the users is exact, so every engine gets the same."""


class Kernel(Protocol):
    """Spans -> a square matrix, each row of which depends on that row's spans alone."""

    def __call__(self, spans: Spans, *, threads: int | None = None) -> csr_array: ...


@dataclass(frozen=True)
class Log:
    """The facts about a log that are no bigger than its catalogue."""

    items: list[str]
    actions: Sequence[str]
    events: int
    timed: bool
    first_time: int
    last_time: int
    left_out: Mapping[str, int]


class Engine(Protocol):
    """Runs functions over the log, a share of the users at a time."""

    log: Log

    def narrowed(self, keep: Callable[[Share], Share]) -> Self:
        """An engine over what `keep` leaves of each share. Its `log` still describes the whole."""

    def total(self, count: Callable[[Share], Counts]) -> Counts:
        """The sum of `count` over the shares."""

    def collect[Result](self, take: Callable[[Share], Result]) -> list[Result]:
        """Each share's result, in no set order. Together they must fit one machine."""

    def rows(self, spans: Callable[[Share], Spans], kernel: Kernel) -> csr_array:
        """The kernel's result on all the shares' spans together."""


class LocalEngine:
    """All users are one share."""

    def __init__(self, events: Events) -> None:
        first, last = int(events.time.min()), int(events.time.max())
        items = events.items.to_pylist()
        self.log = Log(items, events.actions, len(events), events.timed, first, last, events.left_out)
        self._share = Share.of(events)

    def narrowed(self, keep: Callable[[Share], Share]) -> Self:
        engine = copy(self)
        engine._share = keep(self._share)
        return engine

    def total(self, count: Callable[[Share], Counts]) -> Counts:
        return count(self._share)

    def collect[Result](self, take: Callable[[Share], Result]) -> list[Result]:
        return [take(self._share)]

    def rows(self, spans: Callable[[Share], Spans], kernel: Kernel) -> csr_array:
        return kernel(spans(self._share))
