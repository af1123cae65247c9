"""Join a target's recorded events to a shop's own log, for training."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Ints, Mask
from indicator.core.vocabulary import DAY, DEFAULT_ACTION
from indicator.data.actions import own_name
from indicator.data.events import Events, concatenate, hash_orders
from indicator.errors import IndicatorError
from indicator.limits import MAX_ACTIONS
from indicator.settings import Settings
from indicator.targets.histories.amendments import positions
from indicator.targets.histories.times import same_events
from indicator.training.evidence import primary_action
from indicator.workflows.shares import OneShare, Shares

log = logging.getLogger(__name__)

FEWEST_USERS = 10
"""An action that only `record` knows trains once this many users took it. With fewer it may be a typo."""
SLOWEST_PACE = 0.5
"""Of the log's events a day: recorded events that lie outside the log's time are moved up to this."""
SELF_SUPPORTING = 0.1
"""Recorded events that number this share of the log's can show what sells now, at whatever pace."""


class Joined(NamedTuple):
    shares: Shares
    primary: str
    last_time: int | None
    """The true time of the latest event, if the log has times."""


class _Extent(NamedTuple):
    """Of a log, or of one share."""

    events: int
    first: int
    last: int
    timed: bool
    actions: tuple[str, ...]
    has_user: Mask
    """For each user of the recorded events."""


def alone(recorded: pa.Table, settings: Settings, serving_primary: str | None) -> Joined:
    """The recorded events as the only log."""
    actions = pc.unique(recorded["action"]).to_pylist()
    try:
        primary = primary_action(actions, settings.training.primary)
    except IndicatorError:
        if settings.training.primary or serving_primary is None or serving_primary not in actions:
            raise
        primary = serving_primary
    events = _events(_with_trained_actions(recorded, [primary], primary, settings))
    return Joined(OneShare(events), primary, int(events.time.max()))


def joined(logged: Shares, recorded: pa.Table, settings: Settings, serving_primary: str | None) -> Joined:
    """Both, where an event that is in both counts once."""
    users = pc.unique(recorded["user"]).cast(pa.large_string())
    extents = logged.collect(partial(_extent, users))
    if not any(extent.events for extent in extents):
        return alone(recorded, settings, serving_primary)
    whole = _total(extents)
    actions, recorded_actions = sorted(whole.actions), pc.unique(recorded["action"]).to_pylist()
    wanted = settings.training.primary
    if wanted and actions == [DEFAULT_ACTION] and DEFAULT_ACTION not in recorded_actions:
        # A log with no action column holds the primary action, whatever `record` calls that.
        actions = [wanted]
        logged = logged.changed(partial(_renamed, wanted))
    primary = _primary(actions, recorded_actions, wanted)

    events = _events(_with_trained_actions(recorded, actions, primary, settings))
    is_new = ~whole.has_user[positions(events.users, users)]
    deal = partial(_with_own_users, events, _training_times(events.time, whole), is_new)
    last_time = int(events.time.max(initial=whole.last)) if whole.timed else None
    return Joined(logged.dealt(deal), primary, last_time)


def _primary(logged: list[str], recorded: list[str], wanted: str | None) -> str:
    """The log decides if it can, so that a newly recorded action does not change what is predicted."""
    with suppress(IndicatorError):
        return primary_action(logged, wanted)
    return primary_action(sorted({*logged, *recorded}), wanted)


def _with_trained_actions(
    table: pa.Table, known: Sequence[str], primary: str, settings: Settings
) -> pa.Table:
    actions = pc.unique(table["action"])
    names = pa.array([own_name(action, known, primary) for action in actions.to_pylist()])
    named = names.take(pc.index_in(table["action"], actions))
    table = table.set_column(table.column_names.index("action"), "action", named)

    kept = {*known, primary, *settings.training.actions, *settings.query.weights}
    counts = table.group_by("action").aggregate([("user", "count_distinct")])
    for row in counts.sort_by([("user_count_distinct", "descending"), ("action", "ascending")]).to_pylist():
        if row["user_count_distinct"] >= FEWEST_USERS and len(kept) < MAX_ACTIONS:
            kept.add(row["action"])
        elif row["action"] not in kept:
            log.info("The recorded action %r has too few users to train", row["action"])
    return table.filter(pc.is_in(table["action"], pa.array(kept)))


def _events(table: pa.Table) -> Events:
    """Values are left behind: a recorded one is a price, and training reads none."""
    user, item, action = (table[name].cast(pa.large_string()) for name in ("user", "item", "action"))
    users, items, actions = pc.unique(user), pc.unique(item).sort(), pc.unique(action).sort()
    has_orders = table["order"].null_count < len(table)
    return Events(
        users=users,
        items=items,
        actions=tuple(actions.to_pylist()),
        user=np.array(pc.index_in(user, users), np.int32),
        item=np.array(pc.index_in(item, items), np.int32),
        action=np.array(pc.index_in(action, actions), np.int8),
        time=np.array(table["time"].cast(pa.int64()), np.int64),
        value=None,
        timed=True,
        order=hash_orders(table["order"].combine_chunks()) if has_orders else None,
    )


def _renamed(action: str, events: Events) -> Events:
    guests = None if events.guests is None else _renamed(action, events.guests)
    return replace(events, actions=(action,), guests=guests)


def _extent(recorded_users: pa.Array, events: Events) -> _Extent:
    first, last = (int(events.time.min()), int(events.time.max())) if len(events) else (0, 0)
    has_user = positions(recorded_users, events.users) >= 0
    return _Extent(len(events), first, last, events.timed, events.actions, has_user)


def _total(extents: list[_Extent]) -> _Extent:
    return _Extent(
        events=sum(extent.events for extent in extents),
        first=min(extent.first for extent in extents if extent.events),
        last=max(extent.last for extent in extents if extent.events),
        timed=extents[0].timed,
        actions=extents[0].actions,
        has_user=np.logical_or.reduce([extent.has_user for extent in extents]),
    )


def _training_times(times: Ints, logged: _Extent) -> Ints:
    """Recorded times on the log's clock, in the same order.

    Freshness counts back from the latest event. A few events of today would make all of an old log look
    equally stale, so the silences around them are shortened.
    """
    if not logged.timed:
        return logged.last + 1 + np.unique(times, return_inverse=True)[1]
    moved = times.astype(np.int64)
    later, earlier = times > logged.last, times < logged.first
    moved[later] = logged.last + _shortened(times[later] - logged.last, logged)
    moved[earlier] = logged.first - _shortened(logged.first - times[earlier], logged)
    return moved


def _shortened(distances: Ints, logged: _Extent) -> Ints:
    """Distances from one end of the log, with the longest gaps between them cut until they fit."""
    moments, place = np.unique(distances, return_inverse=True)
    gaps = np.diff(moments, prepend=0)
    room = len(distances) * (logged.last - logged.first) / logged.events / SLOWEST_PACE
    if len(distances) >= SELF_SUPPORTING * logged.events:
        room = max(room, float(gaps[1:].sum() + DAY))
    longest = int(gaps.max(initial=1))
    while longest > 1 and np.minimum(gaps, longest).sum() > room:
        longest //= 2
    return np.cumsum(np.minimum(gaps, longest))[place]


def _with_own_users(
    recorded: Events, times: Ints, is_new: Mask, share: Events, number: int, shares: int
) -> Events:
    """The share with its users' recorded events. Users who are in no share are dealt out in turn."""
    is_here = positions(recorded.users, share.users) >= 0
    is_own = is_here | (is_new & (np.arange(len(is_new)) % shares == number))
    chosen = is_own[recorded.user]
    own = replace(recorded, time=times).where(chosen)
    own = replace(own, users=own.users.filter(is_own), user=(np.cumsum(is_own) - 1)[own.user])
    # The times are on the log's clock by now, so they are joined as they are.
    both = concatenate(replace(share, timed=True, value=None), own)
    keep = np.ones(len(both), bool)
    keep[list(_logged_too(both, recorded.time[chosen], timed=share.timed))] = False
    guests = None if both.guests is None else replace(both.guests, timed=share.timed)
    return replace(both if keep.all() else both.where(keep), timed=share.timed, guests=guests)


def _logged_too(both: Events, true_times: Ints, *, timed: bool) -> Iterator[int]:
    """The places of the recorded events that the log has too. They end `both`, and had these times."""
    start = len(both) - len(true_times)
    has_recorded = np.zeros(len(both.users), bool)
    has_recorded[both.user[start:]] = True
    places = np.flatnonzero(has_recorded[both.user])
    user_action = both.user[places].astype(np.int64) * len(both.actions) + both.action[places]
    entry = user_action * len(both.items) + both.item[places]
    is_recorded = places >= start
    time = both.time[places]
    time[is_recorded] = true_times

    order = np.lexsort((time, is_recorded, entry))
    entry, is_recorded, places, time = entry[order], is_recorded[order], places[order], time[order]
    # Where an entry's logged events end and its recorded ones begin.
    middles = np.flatnonzero(~is_recorded[:-1] & is_recorded[1:] & (entry[:-1] == entry[1:])) + 1
    firsts, ends = (np.searchsorted(entry, entry[middles], side) for side in ("left", "right"))
    for first, middle, end in zip(firsts.tolist(), middles.tolist(), ends.tolist(), strict=True):
        for _, place in same_events(time[first:middle].tolist(), time[middle:end].tolist(), timed=timed):
            yield places[middle + place]
