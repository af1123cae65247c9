"""Every user's distinct items as arrays: the B that trains."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from indicator.core.arrays import Ints, Mask, kept_offsets, rows_of, taken
from indicator.core.compiled import compiled, prefetch
from indicator.data.events import Events

LOOK_AHEAD = 24


@dataclass(frozen=True)
class Timelines:
    """For one action, a row per user: their distinct items, newest first, each at its latest time."""

    offsets: Ints
    item: Ints
    time: Ints
    first: Ints
    """The time of the user's first event on the item."""

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def counts(self, items: int) -> Ints:
        """How many users have each item."""
        return _counts(self.item, items)

    def where(self, keep: Mask) -> Self:
        return type(self)(
            kept_offsets(self.offsets, keep), self.item[keep], self.time[keep], self.first[keep]
        )

    def take(self, rows: Ints) -> Self:
        offsets, places = taken(self.offsets, rows)
        return type(self)(offsets, self.item[places], self.time[places], self.first[places])

    def latest(self, limit: int) -> Self:
        """At most `limit` items per user. A moment that does not fit goes whole, as it has no order."""
        too_long = np.flatnonzero(self.lengths > limit)
        if not len(too_long):
            return self
        newest_dropped = np.full(len(self.offsets) - 1, np.iinfo(np.int64).min)
        newest_dropped[too_long] = self.time[self.offsets[too_long] + limit]
        return self.where(self.time > newest_dropped[rows_of(self.offsets)])


TimelinesByAction = Mapping[str, Timelines]
"""Timelines by action, all with the same rows."""


def timelines_by_action(events: Events) -> TimelinesByAction:
    """Every user's history. Row u is the user at position u of `events.users`."""
    histories = {}
    for code, action in enumerate(events.actions):
        chosen = events if len(events.actions) == 1 else events.where(events.action == code)
        histories[action] = timelines_of(chosen.user, chosen.item, chosen.time, len(events.users))
    return histories


def timelines_of(row: Ints, item: Ints, time: Ints, rows: int) -> Timelines:
    """Group events by row, newest first, and collapse repeats."""
    offsets, items, times = grouped(row, item, time, rows)
    firsts = np.empty(len(row), np.int64)
    offsets = _collapse(offsets, items, times, firsts)
    size = offsets[-1]
    return Timelines(offsets, items[:size], times[:size], firsts[:size])


def grouped(row: Ints, item: Ints, time: Ints, rows: int) -> tuple[Ints, Ints, Ints]:
    """The offsets, items and times of the events, by row."""
    items, times = np.empty(len(row), np.int32), np.empty(len(row), np.int64)
    return _group(row, item, time, rows, items, times), items, times


@compiled
def _counts(item: Ints, items: int) -> Ints:
    counts = np.zeros(items, np.int64)
    for one in item:
        counts[one] += 1
    return counts


@compiled
def _group(row: Ints, item: Ints, time: Ints, rows: int, items: Ints, times: Ints) -> Ints:
    offsets = np.zeros(rows + 1, np.int64)
    for owner in row:
        offsets[owner] += 1
    offsets = np.cumsum(offsets)
    # Each row fills from its end, so a log in time order comes out newest first with no sort.
    for event, owner in enumerate(row):
        soon = offsets[row[min(event + LOOK_AHEAD, len(row) - 1)]] - 1
        prefetch(items, soon)
        prefetch(times, soon)
        offsets[owner] -= 1
        items[offsets[owner]] = item[event]
        times[offsets[owner]] = time[event]
    return offsets


@compiled
def _collapse(offsets: Ints, items: Ints, times: Ints, firsts: Ints) -> Ints:
    kept_at = np.full(items.max() + 1 if len(items) else 0, -1)
    kept = np.zeros_like(offsets)
    end = 0
    for row in range(len(offsets) - 1):
        start, stop = offsets[row], offsets[row + 1]
        sort_newest_first(items[start:stop], times[start:stop])
        for place in range(start, stop):
            item, time = items[place], times[place]
            if kept_at[item] < kept[row]:
                kept_at[item] = end
                items[end], times[end] = item, time
                end += 1
            firsts[kept_at[item]] = time
        kept[row + 1] = end
    return kept


@compiled
def sort_newest_first(items: Ints, times: Ints) -> None:
    for place in range(1, len(times)):
        if times[place] > times[place - 1]:
            order = np.argsort(-times, kind="mergesort")
            items[:], times[:] = items[order], times[order]
            return
