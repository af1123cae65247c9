"""Record, read and erase what users did."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from indicator.client.connection import Connection
from indicator.core.arguments import Id, as_id, as_ids
from indicator.errors import IndicatorError
from indicator.serving.index import Index
from indicator.targets.histories import stored as histories
from indicator.targets.histories.stored import Event, History


class UserMethods(Connection):
    def record(
        self,
        user: Id | Iterable[Event | tuple[Any, ...] | Mapping[str, Any]],
        item: Id | Iterable[Id] | None = None,
        action: str | None = None,
        time: datetime | float | None = None,
    ) -> None:
        """Store what a user did to one item or several, or else a list of `Event`s.

        It is durable on return, and shapes the user's next recommendation.
        """
        if item is not None:
            events = [Event(as_id(user, "user"), one, action, time) for one in as_ids(item, "item")]
        else:
            events = _events(user, action, time)
        index = self._target.index(fresh=any(event.action is None for event in events))
        histories.record(self._target.live, events, index.generation.manifest.primary)

    def history(self, user: Id) -> dict[str, list[str]]:
        """What is stored for a user: each action's distinct items, oldest first."""
        stored = self._stored(self._target.index(fresh=True), as_id(user, "user"))
        return {
            action: [item for _, item in sorted((time, item) for item, time in times.items())]
            for action, times in stored.items()
        }

    def forget(self, user: Id) -> None:
        """Erase a user's events from the live events and from every snapshot, now and after retraining."""
        user_id = as_id(user, "user")

        def erase(index: Index) -> None:
            erasure = histories.forget(self._target.live, user_id, self._stored(index, user_id))
            names = {generation.name for generation in self._target.generations()}
            for name in names | {index.generation.name}:
                histories.scrub(self._target.snapshot(name), erasure)

        self._on_serving(erase)

    def _stored(self, index: Index, user: str) -> History:
        return histories.read(self._target.live, self._target.snapshot(index.generation.name), user)


def _events(given: Any, action: str | None, time: datetime | float | None) -> list[Event]:
    mistake = IndicatorError("record takes a user and an item, or a list of (user, item, action, time).")
    try:
        rows = list(given)
        events = [Event(**row) if isinstance(row, Mapping) else Event(*row) for row in rows]
    except TypeError:
        raise mistake from None
    if any(isinstance(row, str) for row in rows):
        raise mistake
    return [
        Event(event.user, event.item, event.action or action, time if event.time is None else event.time)
        for event in events
    ]
