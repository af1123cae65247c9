"""What each kernel counts, as spans of the users' item lists."""

from dataclasses import dataclass

import numpy as np

from indicator.core.arrays import Ints, offsets_of
from indicator.core.compiled import compiled, prefetch
from indicator.data.share import Share

LOOK_AHEAD = 16
TOKENS_PER_CACHE_LINE = 16
NEXT_STEPS = 3
NEAR_STEPS = 10


@dataclass(frozen=True)
class Spans:
    """Row i of a product such as B'A counts the tokens in all of row i's spans."""

    tokens: Ints
    """The users' item lists, end to end."""
    offsets: Ints
    """Row i has `bounds[offsets[i]:offsets[i + 1]]`."""
    bounds: Ints
    """uint32, one (start, stop) in `tokens` for each span."""


def whole_lists(rows: str, columns: str, items: int, share: Share) -> Spans:
    """For each user who did the action `rows` on an item: all their items of the action `columns`."""
    own, other = share.timelines[rows], share.timelines[columns]
    offsets = offsets_of(own.counts(items))
    bounds = np.empty((offsets[-1], 2), np.uint32)
    _whole_lists(own.offsets, own.item, other.offsets, offsets, bounds)
    return Spans(other.item, offsets, bounds)


def nearby(rows: str, columns: str, items: int, share: Share) -> Spans:
    """For each such user, two spans: the next few items, and those near on either side.

    Both take in the item's own moment, and end only where a moment ends.
    """
    own, other = share.timelines[rows], share.timelines[columns]
    offsets = offsets_of(2 * own.counts(items))
    bounds = np.empty((offsets[-1], 2), np.uint32)
    _nearby(own.offsets, own.item, own.time, other.offsets, other.time, offsets, bounds)
    return Spans(other.item, offsets, bounds)


@compiled
def prefetch_span(tokens: Ints, bounds: Ints, span: int) -> None:
    """Start to load a short span whole, and both ends of a long one."""
    span = min(span, len(bounds) - 1)
    start, stop = np.int64(bounds[span, 0]), np.int64(bounds[span, 1])
    prefetch(tokens, start)
    prefetch(tokens, min(start + TOKENS_PER_CACHE_LINE, stop))
    prefetch(tokens, stop)


@compiled
def _whole_lists(user_offsets: Ints, items: Ints, lists: Ints, offsets: Ints, bounds: Ints) -> None:
    free = offsets[:-1].copy()
    for user in range(len(user_offsets) - 1):
        for event in range(user_offsets[user], user_offsets[user + 1]):
            prefetch(bounds, 2 * free[items[min(event + LOOK_AHEAD, len(items) - 1)]])
            item = items[event]
            bounds[free[item], 0], bounds[free[item], 1] = lists[user], lists[user + 1]
            free[item] += 1


@compiled
def _nearby(
    user_offsets: Ints, items: Ints, times: Ints, lists: Ints, list_times: Ints, offsets: Ints, bounds: Ints
) -> None:
    free = offsets[:-1].copy()
    for user in range(len(user_offsets) - 1):
        first, last = lists[user], lists[user + 1]
        # Lists lie newest first, so each of these edges only ever moves on.
        next_start = near_start = moment_start = moment_stop = near_stop = first
        for event in range(user_offsets[user], user_offsets[user + 1]):
            prefetch(bounds, 2 * free[items[min(event + LOOK_AHEAD, len(items) - 1)]])
            moment_start = _skip_later(list_times, moment_start, last, times[event])
            moment_stop = _skip_later(list_times, moment_stop, last, times[event] - 1)
            if first < last:
                next_time = list_times[max(first, moment_start - NEXT_STEPS)]
                newest_time = list_times[max(first, moment_start - NEAR_STEPS)]
                oldest_time = list_times[min(last, moment_stop + NEAR_STEPS) - 1]
                next_start = _skip_later(list_times, next_start, last, next_time)
                near_start = _skip_later(list_times, near_start, last, newest_time)
                near_stop = _skip_later(list_times, near_stop, last, oldest_time - 1)
            place = free[items[event]]
            bounds[place, 0], bounds[place, 1] = next_start, moment_stop
            bounds[place + 1, 0], bounds[place + 1, 1] = near_start, near_stop
            free[items[event]] += 2


@compiled
def _skip_later(times: Ints, place: int, last: int, time: int) -> int:
    while place < last and times[place] > time:
        place += 1
    return place
