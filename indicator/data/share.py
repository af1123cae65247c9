"""The unit of training's work."""

from dataclasses import dataclass
from typing import Self

from indicator.data.events import Events
from indicator.data.timelines import TimelinesByAction, timelines_by_action


@dataclass(frozen=True)
class Share:
    """Some of the users, each with all their events. All shares number items and actions alike."""

    events: Events
    timelines: TimelinesByAction
    """What trains: the events with repeats collapsed, and maybe cut to a window or a cap."""

    @classmethod
    def of(cls, events: Events) -> Self:
        return cls(events, timelines_by_action(events))
