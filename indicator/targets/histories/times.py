"""Join and cut histories. No function here changes its arguments."""

from collections import Counter
from collections.abc import Callable, Sequence
from time import time_ns
from typing import NamedTuple, Self

from indicator.core.vocabulary import DAY, SECOND
from indicator.data.histories import TIMES_PER_ITEM, History
from indicator.limits import MAX_REQUEST_IDS, MAX_STORED_ITEMS
from indicator.targets.store import Document

CLOCK_SLACK = 30 * 60 * SECOND
"""How far apart a log and `record` may date one event."""
ZONE_SLACK = 15 * 3_600 * SECOND
"""How far ahead a log's times lie if they are a wall clock's, read as UTC."""
MOST_ITEMS = MAX_STORED_ITEMS + MAX_REQUEST_IDS
"""Items that share a time have no oldest, so a history may pass its bound by one call's worth of them."""
MOST_REPEATS = 1_000
"""Of a user's recorded events that a request reads. So its cost follows their items, not their events."""


def now() -> int:
    return time_ns() // 1_000


class Cutoff(NamedTuple):
    """Which of a log's events came before an erasure or a retraction, whatever their times claim."""

    until: int
    ahead: Sequence[int]
    """The times of events that were seen in a log while their date still lay in the future."""

    @classmethod
    def of(cls, stored: Document) -> Self:
        """Format 1 stored only "time"."""
        return cls(stored.get("until") or stored["time"], stored.get("ahead", ()))

    def covers(self, time: int) -> bool:
        return time <= self.until or time in self.ahead or time > now() + ZONE_SLACK

    def joined(self, stored: Document | None) -> Document:
        """A document that covers all that either does."""
        other = Cutoff.of(stored) if stored else self
        until = max(self.until, other.until)
        return {"until": until, "ahead": sorted({t for t in (*self.ahead, *other.ahead) if t > until})}


def from_format_1(latest: Document) -> History:
    return {action: {item: [time] for item, time in times.items()} for action, times in latest.items()}


def to_format_1(history: History) -> Document:
    return {action: {item: times[0] for item, times in items.items()} for action, items in history.items()}


def union(first: History, second: History) -> History:
    """An event that both have, by its action, item and time, counts once."""
    return _combined(first, second, lambda these, those: [*(Counter(these) | Counter(those)).elements()])


def overlaid(logged: History, recorded: History, *, timed: bool) -> History:
    """An event that is both logged and recorded counts once, at its recorded time."""

    def join(logged_times: list[int], recorded_times: list[int]) -> list[int]:
        pairs = same_events(logged_times[::-1], recorded_times[::-1], timed=timed)
        matched = {place for place, _ in pairs}
        return [
            time for place, time in enumerate(logged_times[::-1]) if place not in matched
        ] + recorded_times

    return _combined(logged, recorded, join)


def same_events(logged: Sequence[int], recorded: Sequence[int], *, timed: bool) -> list[tuple[int, int]]:
    """The places of the pairs that are one event. Both list a user's action on an item, oldest first.

    >>> hour = 3_600 * SECOND
    >>> same_events([hour, 5 * hour], [5 * hour + 9, 5 * hour + 99], timed=True)
    [(1, 0)]
    """
    if not timed:
        return list(zip(reversed(range(len(logged))), range(len(recorded)), strict=False))
    pairs, place = [], 0
    for logged_place, time in enumerate(logged):
        while place < len(recorded) and recorded[place] < time - CLOCK_SLACK:
            place += 1
        is_bare_date = time % DAY == 0
        if place < len(recorded) and recorded[place] <= time + (DAY if is_bare_date else CLOCK_SLACK):
            pairs.append((logged_place, place))
            place += 1
    return pairs


def without(history: History, is_gone: Callable[[str, int], bool]) -> History:
    """The history less the events that `is_gone` picks by their item and time."""
    kept: History = {}
    for action, items in history.items():
        for item, times in items.items():
            if left := [time for time in times if not is_gone(item, time)]:
                kept.setdefault(action, {})[item] = left
    return kept


def after(history: History, cutoff: Cutoff) -> History:
    return without(history, lambda _, time: cutoff.covers(time))


def times_in(history: History, item: str | None = None) -> list[int]:
    """The times of one item's events, or of all."""
    if item is not None:
        return [time for items in history.values() for time in items.get(item, ())]
    return [time for items in history.values() for times in items.values() for time in times]


def bounded(history: History) -> History:
    """For each action, the items of the latest `MAX_STORED_ITEMS` moments."""
    return {action: _latest(items) for action, items in history.items()}


def with_latest_repeats(history: History) -> History:
    """For each action, every item's latest time, and about the latest `MOST_REPEATS` of the other times."""
    kept = dict(history)
    for action, items in history.items():
        repeats = [time for times in items.values() for time in times[1:]]
        if len(repeats) > MOST_REPEATS:
            oldest = sorted(repeats)[-MOST_REPEATS]
            kept[action] = {
                item: [times[0], *(time for time in times[1:] if time >= oldest)]
                for item, times in items.items()
            }
    return kept


def _latest(items: dict[str, list[int]]) -> dict[str, list[int]]:
    if len(items) <= MAX_STORED_ITEMS:
        return items
    oldest = sorted({times[0] for times in items.values()})[-MAX_STORED_ITEMS:][0]
    newest_first = sorted(items, key=lambda item: (items[item][0], item), reverse=True)
    return {item: items[item] for item in newest_first[:MOST_ITEMS] if items[item][0] >= oldest}


def _combined(first: History, second: History, join: Callable[[list[int], list[int]], list[int]]) -> History:
    if not first or not second:
        return first or second
    history = first | second
    for action in first.keys() & second.keys():
        these, those = first[action], second[action]
        items = history[action] = these | those
        for item in these.keys() & those.keys():
            items[item] = sorted(join(these[item], those[item]), reverse=True)[:TIMES_PER_ITEM]
    return history
