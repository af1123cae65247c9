"""One user's history: a generation's snapshot, with live events and erasures laid over it."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from hashlib import blake2b
from numbers import Real
from time import time_ns
from typing import Any, NamedTuple

from indicator.core.arguments import Id, as_id
from indicator.core.vocabulary import DAY, SECOND, microseconds_of, normal_name
from indicator.errors import IndicatorError
from indicator.limits import MAX_REQUEST_IDS, MAX_STORED_ITEMS
from indicator.targets.store import Document, Store

History = dict[str, dict[str, int]]
"""Action -> item -> the time of the latest such event. Merging is a maximum, so repeats count once."""

EVENTS, ERASED = "events/", "erased/"


class Event(NamedTuple):
    """Something a user did. The action defaults to the model's primary one, and the time to now."""

    user: Id
    item: Id
    action: str | None = None
    time: datetime | float | None = None
    """A datetime (UTC if it has no zone), or epoch seconds."""


def user_key(user: str) -> str:
    """Users are stored under a hash, so that the note of an erasure does not keep the id."""
    return blake2b(user.encode(), digest_size=16).hexdigest()


def now() -> int:
    return time_ns() // 1_000


def read(live: Store, snapshot: Store, user: str) -> History:
    key = user_key(user)
    recorded = live.get([EVENTS + key, ERASED + key])
    history: History = snapshot.get([key]).get(key, {})
    if EVENTS + key in recorded:
        history = merged(history, recorded[EVENTS + key])
    if ERASED + key in recorded:
        history = _after(history, recorded[ERASED + key]["time"])
    return history


def record(live: Store, events: Sequence[Event], primary: str) -> None:
    """Store events. Those with no time happen now, in the order given."""
    if len(events) > MAX_REQUEST_IDS:
        raise IndicatorError(f"One call may record {MAX_REQUEST_IDS:,} events, not {len(events):,}.")
    start = now()
    fresh: dict[str, History] = {}
    for place, event in enumerate(events):
        key = EVENTS + user_key(as_id(event.user, "user"))
        action = primary if event.action is None else normal_name(as_id(event.action, "action"))
        item = as_id(event.item, "item")
        time = start + place if event.time is None else _microseconds(event.time)
        times = fresh.setdefault(key, {}).setdefault(action, {})
        times[item] = max(time, times.get(item, time))
    live.change(list(fresh), lambda key, stored: merged(stored, fresh[key]))


def forget(live: Store, user: str, known: History) -> dict[str, int]:
    """Erase all that the user has done so far. Return the erasure, with which to `scrub` the snapshots."""
    key = user_key(user)
    time = max([now(), *(max(times.values()) for times in known.values() if times)])
    live.change([ERASED + key], lambda _, stored: {"time": max(time, stored.get("time", time))})
    live.change([EVENTS + key], lambda _, stored: _after(stored, time))
    return {key: time}


def erasures(live: Store) -> dict[str, int]:
    """User key -> the time up to which that user's events are erased."""
    return {stored.key.removeprefix(ERASED): stored.document["time"] for stored in live.scan(ERASED)}


def scrub(snapshot: Store, erased: Mapping[str, int]) -> None:
    """Remove from a snapshot what was erased."""
    snapshot.change(list(erased), lambda key, stored: _after(stored, erased[key]))


def merged(first: History, second: History) -> History:
    history = dict(first)
    for action, times in second.items():
        earlier = first.get(action, {})
        latest = {item: max(time, earlier.get(item, time)) for item, time in times.items()}
        history[action] = _bounded(earlier | latest)
    return history


def followed_by(history: History, lists: Mapping[str, Iterable[str]]) -> History:
    """The history, then these items one after another."""
    result = dict(history)
    for action, items in lists.items():
        earlier = history.get(action, {})
        start = max(earlier.values(), default=0) + 1
        result[action] = earlier | {item: time for time, item in enumerate(items, start)}
    return result


def _bounded(times: dict[str, int]) -> dict[str, int]:
    if len(times) <= MAX_STORED_ITEMS:
        return times
    newest_dropped = sorted(times.values(), reverse=True)[MAX_STORED_ITEMS]
    return {item: time for item, time in times.items() if time > newest_dropped}


def _after(history: History, erased: int) -> Document:
    kept = {action: {i: t for i, t in times.items() if t > erased} for action, times in history.items()}
    return {action: times for action, times in kept.items() if times}


def _microseconds(time: Any) -> int:
    if isinstance(time, datetime) and time == time:  # pandas' NaT is not equal to itself
        stamp = microseconds_of(time)
    elif isinstance(time, Real) and abs(float(time)) < 1e11:
        stamp = round(float(time) * SECOND)
    else:
        raise IndicatorError(f"An event's time must be a datetime or epoch seconds, not {time!r:.80}.")
    # Such an event would stay the latest, and erasing it would erase all that comes before its time.
    if stamp > now() + DAY:
        raise IndicatorError(f"The event's time, {time!r:.80}, is more than a day in the future.")
    return stamp
