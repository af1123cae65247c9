"""One user's history: a generation's snapshot, amended, with the recorded events laid over it."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from indicator.data.actions import own_name
from indicator.data.histories import History
from indicator.model.manifest import Manifest
from indicator.targets.histories.keys import AMENDED, ERASED, FORMAT_1_EVENTS, USER, user_key
from indicator.targets.histories.times import (
    Cutoff,
    after,
    from_format_1,
    overlaid,
    to_format_1,
    union,
    without,
)
from indicator.targets.store import Document, Store

PREFIXES = USER, AMENDED, ERASED, FORMAT_1_EVENTS
"""Of the live documents that make up a history."""


class Customer(NamedTuple):
    """A user who is not merged into another, with their live documents by key."""

    id: str
    key: str
    documents: Mapping[str, Document]

    def own(self, prefix: str) -> Document:
        return self.documents.get(prefix + self.key, {})

    @property
    def members(self) -> list[str]:
        """The keys of this user and of the visitors merged in."""
        return [self.key, *self.own(AMENDED).get("visitors", ())]

    @property
    def recorded(self) -> History:
        history: History = self.own(USER).get("history", {})
        if not self.own(FORMAT_1_EVENTS):
            return history
        earlier = from_format_1(self.own(FORMAT_1_EVENTS))
        if self.own(ERASED):
            earlier = after(earlier, Cutoff.of(self.own(ERASED)))
        return union(earlier, history)


def customer_of(live: Store, user: str, also: Callable[[str], Sequence[str]] = lambda _: ()) -> Customer:
    """The user, or the customer whom they were merged into. `also` maps a user key to more keys to fetch.

    It takes one read, and one more for a merged visitor.
    """
    passed: dict[str, Customer] = {}
    while user not in passed:
        key = user_key(user)
        found = passed[user] = Customer(user, key, live.get([*(one + key for one in PREFIXES), *also(key)]))
        user = found.own(USER).get("into", user)
    # Two users who are merged into each other at the same moment form a cycle. Its least id stands for it.
    path = list(passed)
    return passed[min(path[path.index(user) :])]


def history_of(customer: Customer, snapshot: Mapping[str, Document], manifest: Manifest) -> History:
    """`snapshot` holds the documents of the customer's `members`."""
    logged: History = {}
    timed = True
    for key in customer.members:
        if key in snapshot:
            own = logged_in(snapshot[key])
            if key == customer.key and customer.own(ERASED):
                own = after(own, Cutoff.of(customer.own(ERASED)))
            logged = union(logged, own)
            timed = snapshot[key].get("timed") is not False
    retracted = customer.own(AMENDED).get("retracted")
    if retracted and any(retracted.keys() & items.keys() for items in logged.values()):
        logged = without(logged, lambda item, t: item in retracted and Cutoff.of(retracted[item]).covers(t))
    recorded: History = {}
    for action, items in customer.recorded.items():
        recorded = union(recorded, {own_name(action, manifest.actions, manifest.primary): items})
    return overlaid(logged, recorded, timed=timed)


def is_format_1(document: Document) -> bool:
    """Of a snapshot's document. There "user" could only be an action, and hold items."""
    return not isinstance(document.get("user"), str)


def logged_in(document: Document) -> History:
    """The history in a snapshot's document."""
    return from_format_1(document) if is_format_1(document) else document["history"]


def erasures(live: Store) -> dict[str, Cutoff]:
    """By user key."""
    found = (stored for stored in live.scan(ERASED) if stored.document)
    return {stored.key.removeprefix(ERASED): Cutoff.of(stored.document) for stored in found}


def scrub(snapshot: Store, erased: Mapping[str, Cutoff]) -> None:
    """Remove from a snapshot what was erased. A user with nothing left goes whole, id and all."""

    def edit(key: str, document: Document) -> Document:
        kept = after(logged_in(document), erased[key])
        if is_format_1(document):
            return to_format_1(kept)
        return document | {"history": kept} if kept else {}

    snapshot.change(list(erased), edit)
