"""A log, arranged to give any user's history as it stood at any time."""

import numpy as np

from indicator.core.arrays import Ints, Ragged, lengths_of, offsets_of
from indicator.core.compiled import compiled
from indicator.data.events import Events
from indicator.data.histories import TIMES_PER_ITEM, Histories
from indicator.data.timelines import grouped, sort_newest_first
from indicator.limits import MAX_STORED_ITEMS

FOREVER = np.iinfo(np.int64).max


class Replay:
    def __init__(self, events: Events) -> None:
        self._events = events
        width = len(events.actions)
        row = events.user if width == 1 else events.user.astype(np.int64) * width + events.action
        self._offsets, self._item, self._time = grouped(
            row, events.item, events.time, len(events.users) * width
        )
        _sort_rows(self._offsets, self._item, self._time)
        self.sizes = lengths_of(self._offsets[::width])
        """Each user's number of events."""

    def histories(self, users: Ints, before: Ints | None = None) -> Histories:
        """For each of these users, what they did strictly before the matching time, or ever."""
        actions = self._events.actions
        rows = (users.astype(np.int64)[:, None] * len(actions) + np.arange(len(actions))).ravel()
        limits = np.full(len(rows), FOREVER) if before is None else before.repeat(len(actions))
        starts, stops = self._offsets[rows], self._offsets[rows + 1]
        offsets, item, time, repeats = _distinct(
            self._item, self._time, starts, stops, limits, len(self._events.items)
        )
        earlier = None
        if len(repeats):
            counts = np.bincount(repeats[:, 0], minlength=len(item))
            earlier = Ragged(offsets_of(counts), repeats[np.argsort(repeats[:, 0], kind="stable"), 1])
        return Histories(actions, offsets, item, time, earlier, self._events.timed)


@compiled
def _sort_rows(offsets: Ints, items: Ints, times: Ints) -> None:
    for row in range(len(offsets) - 1):
        sort_newest_first(items[offsets[row] : offsets[row + 1]], times[offsets[row] : offsets[row + 1]])


@compiled
def _distinct(
    items: Ints, times: Ints, starts: Ints, stops: Ints, limits: Ints, item_count: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """Each row's offset, items and latest times; and for each repeat, its item's place and its time."""
    most = (stops - starts).sum()
    offsets = np.zeros(len(starts) + 1, np.int64)
    kept_items, latest = np.empty(most, np.int32), np.empty(most, np.int64)
    counts = np.empty(most, np.int32)
    repeats = np.empty((most, 2), np.int64)
    place_of = np.full(item_count, -1, np.int32)
    size = repeated = 0
    for row in range(len(starts)):
        for event in range(starts[row], stops[row]):
            item, time = items[event], times[event]
            place = place_of[item]
            if time >= limits[row]:
                continue
            if place < offsets[row]:
                if size - offsets[row] >= MAX_STORED_ITEMS and time < latest[size - 1]:
                    continue
                place_of[item] = size
                kept_items[size], latest[size], counts[size] = item, time, 1
                size += 1
            elif counts[place] < TIMES_PER_ITEM:
                counts[place] += 1
                repeats[repeated, 0], repeats[repeated, 1] = place, time
                repeated += 1
        offsets[row + 1] = size
    return offsets, kept_items[:size].copy(), latest[:size].copy(), repeats[:repeated].copy()
