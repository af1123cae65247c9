"""A log as it was read, before it is ready to train on: on one machine, or spread over Spark."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from indicator.data.events import Events
from indicator.errors import IndicatorError
from indicator.settings import Settings
from indicator.targets.histories.amendments import NOTHING_LEFT
from indicator.training.engine import Engine, LocalEngine


class Shares(Protocol):
    """Each share has all the events of some customers and of their visitors.

    All shares number items and actions alike.
    """

    def collect[Result](self, take: Callable[[Events], Result]) -> list[Result]:
        """Each share's result."""

    def changed(self, change: Callable[[Events], Events]) -> Self: ...

    def dealt(self, deal: Callable[[Events, int, int], Events]) -> Self:
        """As `changed`, for a function that also takes the share's number and how many there are."""

    def send[Result](
        self,
        rows: Callable[[Events], Iterable[Result]],
        write: Callable[[Iterable[Result]], None],
        *,
        from_anywhere: bool,
    ) -> None:
        """Write every share's rows. If `from_anywhere`, other machines may call `write`, many at once."""

    def engine(self) -> Engine: ...


Reader = Callable[[Sequence[str], Settings, Mapping[str, str]], Shares]
"""Paths, settings, and each merged visitor's customer -> the log."""


@dataclass(frozen=True)
class OneShare:
    events: Events

    def collect[Result](self, take: Callable[[Events], Result]) -> list[Result]:
        return [take(self.events)]

    def changed(self, change: Callable[[Events], Events]) -> Self:
        return type(self)(change(self.events))

    def dealt(self, deal: Callable[[Events, int, int], Events]) -> Self:
        return type(self)(deal(self.events, 0, 1))

    def send[Result](
        self,
        rows: Callable[[Events], Iterable[Result]],
        write: Callable[[Iterable[Result]], None],
        *,
        from_anywhere: bool,
    ) -> None:
        write(rows(self.events))

    def engine(self) -> Engine:
        if not len(self.events):
            raise IndicatorError(NOTHING_LEFT)
        return LocalEngine(self.events)
