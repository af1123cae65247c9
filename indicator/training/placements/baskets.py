"""Baskets: the items of one order or, where an event has no order, of one user at one moment."""

import numpy as np

from indicator.core.arrays import Ints, offsets_of
from indicator.core.compiled import compiled
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.data.timelines import Timelines, grouped, sort_newest_first
from indicator.training.engine import Counts

BASKETS = "baskets"
LARGEST_BASKET = 500
"""A larger one is an import or a wholesaler's stock. It says little, and costs its size squared."""


def signs(action: str, share: Share) -> Counts:
    """A cheap look for baskets: the events that have an order, and the items that share their moment."""
    events, timelines = share.events, share.timelines[action]
    with_order = 0 if events.order is None else np.count_nonzero(events.order)
    return {
        "with_order": np.array(with_order + len(events.guests or ())),
        "at_once": np.array(_at_once(timelines.offsets, timelines.time)),
    }


def as_baskets(action: str, earliest: int | None, share: Share) -> Share:
    """The share, with one set of timelines whose rows are baskets. Guests' orders count too."""
    logs = [share.events] if share.events.guests is None else [share.events, share.events.guests]
    sizes, items = zip(*(_baskets(events, action, earliest) for events in logs), strict=True)
    no_times = np.empty(0, np.int64)
    baskets = Timelines(offsets_of(np.concatenate(sizes)), np.concatenate(items), no_times, no_times)
    return Share(share.events, {BASKETS: baskets})


def _baskets(events: Events, action: str, earliest: int | None) -> tuple[Ints, Ints]:
    if len(events.actions) > 1:
        events = events.where(events.action == events.actions.index(action))
    if earliest is not None:
        events = events.where(events.time >= earliest)
    key = events.time if events.order is None else np.where(events.order, events.order, events.time)
    return _split(*grouped(events.user, events.item, key, len(events.users)), len(events.items))


@compiled
def _at_once(offsets: Ints, times: Ints) -> int:
    count = 0
    for user in range(len(offsets) - 1):
        for event in range(offsets[user] + 1, offsets[user + 1]):
            count += times[event] == times[event - 1]
    return count


@compiled
def _split(offsets: Ints, items: Ints, keys: Ints, item_count: int) -> tuple[Ints, Ints]:
    """The size and the distinct items of each run of one key within a user. It overwrites its input."""
    last_seen_in = np.full(item_count, -1)
    sizes = np.empty(len(items), np.int32)
    baskets = end = 0
    for user in range(len(offsets) - 1):
        event, stop = offsets[user], offsets[user + 1]
        sort_newest_first(items[event:stop], keys[event:stop])
        while event < stop:
            first, start = event, end
            while event < stop and keys[event] == keys[first]:
                if last_seen_in[items[event]] != first:
                    last_seen_in[items[event]] = first
                    items[end] = items[event]
                    end += 1
                event += 1
            if end - start > LARGEST_BASKET:
                end = start
            else:
                sizes[baskets] = end - start
                baskets += 1
    return sizes[:baskets], items[:end]
