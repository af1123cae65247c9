"""What a model says about itself. A client needs nothing else to build a query."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal, Self

import orjson
from pydantic import Field

from indicator.core.frozen import Frozen
from indicator.core.vocabulary import DEFAULT_ACTION
from indicator.data.actions import own_name
from indicator.errors import IndicatorError
from indicator.settings import QuerySettings, TrainingSettings

FORMAT = 2
"""The version of everything that a target stores."""

GENERATION_NAME = re.compile(r"\d{8}T\d{12}")
"""The UTC time of publishing, to the microsecond."""

Placement = Literal["similar", "together"]


class Summary(Frozen):
    """What went into a model, and what came out."""

    events: int
    users: int
    items: int
    """Items that can be recommended."""
    indicators: int
    """Pairs that passed the LLR test."""
    left_out: dict[str, int]
    """Rows, by reason."""
    capped_users: int
    capped_items: int
    last_event: datetime | None = None
    """The time of the newest event, if the log has times."""
    last_logged: datetime | None = None
    """The same for the log alone, if recorded events were added to it."""

    @property
    def data_time(self) -> datetime | None:
        """What the data's age counts from. Recorded events must not hide a log that has stopped."""
        return self.last_logged or self.last_event


class Check(Frozen):
    """MAP@10 on the log's latest events, for users that the ranker did not fit."""

    queries: int
    ranker: float
    sum: float
    trending: float
    kept: bool
    """Whether the model has the ranker. It is dropped only if it is clearly worse than the sum."""


class Manifest(Frozen):
    format: int = FORMAT
    primary: str
    actions: tuple[str, ...]
    """W has a block of terms for each, in this order."""
    placements: tuple[Placement, ...] = ()
    """W has a block for each of these too, after the actions'."""
    has_titles: bool = False
    """Whether a catalogue's titles or categories went into the model."""
    unit: float
    """The score that a stored weight of 1 stands for."""
    clusters: int
    """1 for a model without selective search."""
    summary: Summary
    training: TrainingSettings
    query: QuerySettings
    check: Check | None = None
    """None if no ranker was fitted."""
    periods: tuple[int, ...] = ()
    """For the ranker: the times, in microseconds, that cut the log into periods with equally many events."""

    @property
    def has_ranker(self) -> bool:
        return self.check is not None and self.check.kept

    @property
    def blocks(self) -> int:
        return len(self.actions) + len(self.placements)

    def block_of(self, placements: Sequence[Placement]) -> int:
        """The block of the first of these that the model has, or else the primary action's."""
        for placement in placements:
            if placement in self.placements:
                return len(self.actions) + self.placements.index(placement)
        return self.actions.index(self.primary)

    def own_names(self, actions: Sequence[str]) -> tuple[str, ...]:
        """The model's names for the actions of another log. One with no action column has the primary."""
        if tuple(actions) == (DEFAULT_ACTION,) and DEFAULT_ACTION not in self.actions:
            return (self.primary,)
        names = list(actions)
        for place, action in enumerate(actions):
            if (own := own_name(action, self.actions, self.primary)) not in names:
                names[place] = own
        return tuple(names)


class Generation(Frozen):
    """A published model."""

    name: str
    published: datetime
    previous: str | None
    """The generation that a rollback from this one restores."""
    manifest: Manifest = Field(alias="model")

    @classmethod
    def new(cls, model: Manifest, previous: str | None) -> Self:
        now = datetime.now(UTC)
        return cls(name=now.strftime("%Y%m%dT%H%M%S%f"), published=now, previous=previous, model=model)

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        stored = orjson.loads(text)
        check_format(stored["model"]["format"])
        return cls.model_validate(stored)


def check_format(version: int) -> None:
    if version > FORMAT:
        raise IndicatorError(
            f"This target has format {version}, and this release reads up to {FORMAT}. Upgrade indicator."
        )
