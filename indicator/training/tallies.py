"""Counts per item, and per log. Each function takes a share of the users, and its results add up."""

import numpy as np

from indicator.core.arrays import Ints
from indicator.core.compiled import compiled
from indicator.data.share import Share
from indicator.training.engine import Counts

TIME_BINS = 2**16
WHOLE = 2**20
"""An event's worth in `recent`, before it fades."""


def within(earliest: int | None, share: Share) -> Share:
    if earliest is None:
        return share
    return Share(
        share.events,
        {
            action: timelines.where(timelines.time >= earliest)
            for action, timelines in share.timelines.items()
        },
    )


def capped(limit: int, share: Share) -> Share:
    return Share(
        share.events, {action: timelines.latest(limit) for action, timelines in share.timelines.items()}
    )


def over_the_cap(limit: int, share: Share) -> Counts:
    dropped = sum(
        timelines.lengths - timelines.latest(limit).lengths for timelines in share.timelines.values()
    )
    return {"users": np.array(np.count_nonzero(dropped)), "items": np.array(np.sum(dropped))}


def users(share: Share) -> Counts:
    lengths = sum(timelines.lengths for timelines in share.timelines.values())
    return {"users": np.array(np.count_nonzero(lengths))}


def users_by_item(items: int, share: Share) -> Counts:
    return {action: timelines.counts(items) for action, timelines in share.timelines.items()}


def times(action: str, first: int, width: int, share: Share) -> Counts:
    """A histogram of the action's times."""
    return {"events": _histogram(share.timelines[action].time, first, width)}


def recent(action: str, items: int, now: int, scale: int, share: Share) -> Counts:
    """Each item's users, faded by how long ago they first took it; and those who took it again."""
    timelines = share.timelines[action]
    faded, again = _recent(timelines.item, timelines.first, timelines.time, items, now, scale)
    return {"faded": faded, "again": again}


def overlap(primary: str, action: str, items: int, share: Share) -> Counts:
    """Of all pairs of one user's items under two actions, how many are one item twice."""
    own, other = share.timelines[primary], share.timelines[action]
    same = _same_items(own.offsets, own.item, other.offsets, other.item, items)
    return {"same": np.array(same), "pairs": np.array(own.lengths @ other.lengths)}


@compiled
def _histogram(times: Ints, first: int, width: int) -> Ints:
    counts = np.zeros(TIME_BINS, np.int64)
    for time in times:
        counts[(time - first) // width] += 1
    return counts


@compiled
def _recent(item: Ints, first: Ints, last: Ints, items: int, now: int, scale: int) -> tuple[Ints, Ints]:
    faded, again = np.zeros(items, np.int64), np.zeros(items, np.int64)
    for event in range(len(item)):
        faded[item[event]] += np.int64(WHOLE / (1 + (now - first[event]) / (2 * scale)) ** 2)
        again[item[event]] += first[event] < last[event]
    return faded, again


@compiled
def _same_items(offsets: Ints, item: Ints, other_offsets: Ints, other_item: Ints, items: int) -> int:
    last_owner = np.full(items, -1)
    same = 0
    for user in range(len(offsets) - 1):
        for one in item[offsets[user] : offsets[user + 1]]:
            last_owner[one] = user
        for one in other_item[other_offsets[user] : other_offsets[user + 1]]:
            same += last_owner[one] == user
    return same
