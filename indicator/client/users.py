"""Record, read, amend and erase what users did."""

import logging
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from indicator.client.connection import Connection
from indicator.client.items import with_variants
from indicator.core.arguments import Id, as_id, as_ids
from indicator.data.histories import History
from indicator.errors import DamagedError, IndicatorError
from indicator.serving.index import Index
from indicator.targets.histories import amend, log
from indicator.targets.histories.event import Event
from indicator.targets.histories.stored import Customer, customer_of, history_of
from indicator.targets.store import Store

logger = logging.getLogger(__name__)


class UserMethods(Connection):
    def record(
        self,
        user: Id | Iterable[Event | tuple[Any, ...] | Mapping[str, Any]],
        item: Id | Iterable[Id] | None = None,
        action: str | None = None,
        time: datetime | float | None = None,
        *,
        value: float | None = None,
        order: Id | None = None,
    ) -> None:
        """Store what a user did to one item or several, or else a list of `Event`s.

        It is durable on return, shapes the user's next recommendation, and trains the next model.
        A call that failed is safe to repeat.

        >>> shop.record("ann", ["lamp", "bulb"], order="o-17")
        >>> shop.record([("ann", "mug", "view")])
        >>> shop.history("ann") == {"purchase": ["lamp", "bulb"], "view": ["mug"]}
        True
        """
        if item is not None:
            user_id = as_id(user, "user")
            events = [Event(user_id, one, action, time, value, order) for one in as_ids(item, "item")]
        else:
            events = _events(user, action=action, time=time, value=value, order=order)
        self._target.prepare()
        index = self._target.index(fresh=any(event.action is None for event in events))
        manifest = index.generation.manifest
        for visitor in log.record(self._target.live, events, manifest.primary, manifest.actions):
            amend.hand_over(self._target.live, visitor)

    def history(self, user: Id) -> dict[str, list[str]]:
        """What is stored for a user: each action's distinct items, oldest first."""
        stored = self._history_of(self._target.index(fresh=True), as_id(user, "user"))
        return {
            action: [item for _, item in sorted((times[0], item) for item, times in items.items())]
            for action, items in stored.items()
        }

    def merge(self, visitor: Id, into: Id) -> None:
        """Join a visitor's history to a customer's. The visitor's id then stands for the customer.

        >>> shop.record("visitor-5", "pot")
        >>> shop.merge("visitor-5", into="c0")
        >>> shop.history("c0")
        {'purchase': ['mug', 'tea', 'pot']}
        """
        visitor_id, customer_id = as_id(visitor, "visitor"), as_id(into, "customer")
        self._target.prepare()
        amend.merge(self._target.live, visitor_id, customer_id)

    def retract(self, user: Id, item: Id | Iterable[Id]) -> None:
        """Take items out of a user's history under every action, now and after retraining.

        A product stands for its variants too. What is recorded later counts again.

        >>> shop.retract("c0", "mug")
        >>> shop.history("c0")
        {'purchase': ['tea']}
        """
        user_id, items = as_id(user, "user"), as_ids(item, "item")

        def take_out(index: Index) -> None:
            self._target.prepare()
            customer = customer_of(self._target.live, user_id)
            gone = with_variants(index, items) if index.generation.manifest.training.group_by else items
            amend.retract(self._target.live, customer, gone, self._history_for(index, customer))

        self._on_serving(take_out)

    def forget(self, user: Id) -> bool:
        """Erase a user, and everyone merged with them, from all that the target stores, for good.

        Return whether the id was known. An unknown one is still kept out of later training.

        >>> shop.forget("c0"), shop.history("c0")
        (True, {})
        """
        user_id = as_id(user, "user")
        was_known = False

        def erase(index: Index) -> None:
            nonlocal was_known
            self._target.prepare()
            live = self._target.live
            amend.hand_over(live, user_id)
            customer = customer_of(live, user_id)
            was_known |= amend.note_erasure(live, customer, self._snapshots(index, customer))
            # Listed again: a generation that is completed after the note applies it by itself.
            amend.erase(live, customer, self._snapshots(index, customer))

        self._on_serving(erase)
        return was_known

    def _history_of(self, index: Index, user: str) -> History:
        """Two reads, or three for a merged visitor."""
        return self._history_for(index, customer_of(self._target.live, user))

    def _history_for(self, index: Index, customer: Customer) -> History:
        snapshot = self._target.snapshot(index.generation.name).get(customer.members)
        return history_of(customer, snapshot, index.generation.manifest)

    def _snapshots(self, index: Index, customer: Customer) -> list[Store]:
        """Those that can be read. A damaged one must not hold up the rest of an erasure."""
        snapshots = []
        for name in {index.generation.name, *(generation.name for generation in self._target.generations())}:
            try:
                self._target.snapshot(name).get([customer.key])
            except DamagedError:
                logger.warning(
                    "Generation %s is damaged and may hold the user. Train again to remove it", name
                )
            else:
                snapshots.append(self._target.snapshot(name))
        return snapshots


def _events(given: Any, **defaults: Any) -> list[Event]:
    mistake = IndicatorError(f"record takes a user and an item, or a list of ({', '.join(Event._fields)}).")
    try:
        rows = list(given)
        events = [Event(**row) if isinstance(row, Mapping) else Event(*row) for row in rows]
    except TypeError:
        raise mistake from None
    if any(isinstance(row, str) for row in rows):
        raise mistake
    for name, default in defaults.items():
        if default is not None:
            events = [
                event._replace(**{name: default}) if getattr(event, name) is None else event
                for event in events
            ]
    return events
