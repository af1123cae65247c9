"""A target's erasures, merges and retractions, applied to a whole log."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Ints, Mask
from indicator.data.events import Events
from indicator.targets.histories.keys import AMENDED, ERASED, user_key
from indicator.targets.histories.stored import erasures
from indicator.targets.histories.times import ZONE_SLACK, Cutoff, now
from indicator.targets.store import Document, Store

if TYPE_CHECKING:
    from indicator.targets.target import Target

NOTHING_LEFT = "Every event of the log is a forgotten user's, or was retracted. There is nothing to train on."


def amended(events: Events, target: Target) -> Events:
    """A log less what was erased or retracted, with visitors' events under their customers' ids."""
    return Amendments.of(target.live).applied(events)


def merges(live: Store) -> dict[str, str]:
    """Visitor -> customer."""
    notes = (stored.document for stored in live.scan(AMENDED))
    return {visitor: note["id"] for note in notes for visitor in note.get("visitors", {}).values()}


def dated_ahead(events: Events) -> dict[str, set[int]]:
    """By user key: the times that cannot have come yet, in any time zone."""
    places = np.flatnonzero(events.time > now() + ZONE_SLACK)
    found = defaultdict(set)
    for user, time in zip(events.users.take(events.user[places]), events.time[places].tolist(), strict=True):
        found[user_key(user.as_py())].add(time)
    return found


def extend_erasures(live: Store, ahead: Mapping[str, set[int]]) -> None:
    """Note these times for the users who are forgotten, or their events would count once their day comes."""

    def edit(key: str, note: Document) -> Document:
        return note and note | {"ahead": sorted({*note.get("ahead", ()), *ahead[key.removeprefix(ERASED)]})}

    if forgotten := live.get([ERASED + key for key in ahead]):
        live.change(list(forgotten), edit)


@dataclass(frozen=True)
class Amendments:
    erased: Mapping[str, Cutoff]
    """By user key."""
    merged: Mapping[str, str]
    """Visitor -> customer."""
    retracted: Mapping[tuple[str, str], Cutoff]
    """By customer and item."""

    @classmethod
    def of(cls, live: Store) -> Self:
        retracted = {
            (stored.document["id"], item): Cutoff.of(cutoff)
            for stored in live.scan(AMENDED)
            for item, cutoff in stored.document.get("retracted", {}).items()
        }
        return cls(erasures(live), merges(live), retracted)

    def __bool__(self) -> bool:
        return bool(self.erased or self.merged or self.retracted)

    def applied(self, events: Events) -> Events:
        return self.without_retracted(self.with_merges(self.without_erased(events)))

    def without_erased(self, events: Events) -> Events:
        if not self.erased:
            return events
        found = (self.erased.get(user_key(user)) for user in events.users.to_pylist())
        cutoffs = {user: cutoff for user, cutoff in enumerate(found) if cutoff}
        places = _events_of(events, list(cutoffs))
        return _without(events, places, events.user[places], cutoffs)

    def with_merges(self, events: Events) -> Events:
        if not self.merged:
            return events
        visitors, customers = _strings(list(self.merged)), _strings(list(self.merged.values()))
        ids = pc.coalesce(customers.take(pc.index_in(events.users, visitors)), events.users)
        coded = ids.dictionary_encode()
        return replace(events, users=coded.dictionary, user=coded.indices.to_numpy()[events.user])

    def without_retracted(self, events: Events) -> Events:
        if not self.retracted:
            return events
        users = positions([user for user, _ in self.retracted], events.users)
        items = positions([item for _, item in self.retracted], events.items)
        cutoffs = {
            int(user * len(events.items) + item): cutoff
            for user, item, cutoff in zip(users, items, self.retracted.values(), strict=True)
            if user >= 0 and item >= 0
        }
        places = _events_of(events, users[users >= 0])
        pairs = events.user[places].astype(np.int64) * len(events.items) + events.item[places]
        is_retracted = np.isin(pairs, list(cutoffs))
        return _without(events, places[is_retracted], pairs[is_retracted], cutoffs)


def positions(ids: list[str] | pa.Array, among: pa.Array) -> Ints:
    """Where each id lies, or -1."""
    found: Ints = pc.index_in(_strings(ids), among).fill_null(-1).to_numpy().astype(np.int64)
    return found


def _strings(ids: list[str] | pa.Array) -> pa.Array:
    return pa.array(ids, pa.large_string())


def _events_of(events: Events, users: list[int] | Ints) -> Ints:
    chosen = np.zeros(len(events.users), bool)
    chosen[users] = True
    return np.flatnonzero(chosen[events.user])


def _without(events: Events, places: Ints, codes: Ints, cutoffs: Mapping[int, Cutoff]) -> Events:
    """`Cutoff.covers` on arrays. The event at each of the places has the cutoff of its code."""
    if not len(places):
        return events
    ordered = sorted(cutoffs)
    until = np.array([cutoffs[code].until for code in ordered])[np.searchsorted(ordered, codes)]
    time = events.time[places]
    is_gone: Mask = (time <= until) | (time > now() + ZONE_SLACK)
    for one in np.flatnonzero(np.isin(time, [t for cutoff in cutoffs.values() for t in cutoff.ahead])):
        is_gone[one] = cutoffs[int(codes[one])].covers(int(time[one]))
    keep = np.ones(len(events), bool)
    keep[places[is_gone]] = False
    return events.where(keep)
