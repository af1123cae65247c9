"""Bounded samples of users, the same on every engine and for any order of the rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from indicator.core.arrays import Ints, Mask, offsets_of
from indicator.data.events import Events, hash_orders
from indicator.data.share import Share
from indicator.training.engine import Counts, Engine

LOTS = 2**16
EVENTS_PER_USER = 3_000
"""A sample has only a user's latest events, so that no bot can fill it."""

Choice = Callable[[Events], Mask]
"""Events -> which of their users may be drawn."""


def sampled(engine: Engine, eligible: Choice, *, users: int, events: int) -> Events:
    """The events of at most about this many users and events, by user and then newest first."""
    sizes = engine.total(partial(_sizes_by_lot, eligible))
    fits = (sizes["users"].cumsum() <= users) & (sizes["events"].cumsum() <= events)
    parts = engine.collect(partial(_drawn, eligible, max(1, int(fits.sum()))))
    shifts = offsets_of(np.array([len(part.users) for part in parts]))
    joined = replace(
        parts[0],
        users=pa.concat_arrays([part.users for part in parts]),
        items=pa.array(engine.log.items, pa.large_string()),
        user=np.concatenate([part.user + shift for part, shift in zip(parts, shifts, strict=False)]),
        item=np.concatenate([part.item for part in parts]),
        action=np.concatenate([part.action for part in parts]),
        time=np.concatenate([part.time for part in parts]),
    ).with_sorted_users()
    order = np.lexsort((joined.action.astype(np.int64) << 32 | joined.item, -joined.time, joined.user))
    user = joined.user[order]
    order = order[np.arange(len(user)) - np.searchsorted(user, user) < EVENTS_PER_USER]
    columns = {name: getattr(joined, name)[order] for name in ("user", "item", "action", "time")}
    return replace(joined, **columns)


def everyone(events: Events) -> Mask:
    return np.bincount(events.user, minlength=len(events.users)) > 0


def _lots(eligible: Choice, events: Events) -> Ints:
    """Each user's lot, from their id. Low lots are drawn first, and LOTS never is."""
    lots = np.full(len(events.users), LOTS)
    users = np.flatnonzero(eligible(events))
    lots[users] = hash_orders(events.users.take(users)) % LOTS
    return lots


def _sizes_by_lot(eligible: Choice, share: Share) -> Counts:
    lots = _lots(eligible, share.events)
    events = np.bincount(share.events.user, minlength=len(lots)).clip(max=EVENTS_PER_USER)
    return {
        "users": np.bincount(lots, minlength=LOTS)[:LOTS],
        "events": np.bincount(lots, events, LOTS)[:LOTS].astype(np.int64),
    }


def _drawn(eligible: Choice, lots: int, share: Share) -> Events:
    is_drawn = _lots(eligible, share.events) < lots
    events = share.events.where(is_drawn[share.events.user])
    return Events(
        users=events.users.filter(is_drawn),
        items=pa.array([], pa.large_string()),
        actions=events.actions,
        user=(is_drawn.cumsum() - 1)[events.user],
        item=events.item,
        action=events.action,
        time=events.time,
        value=None,
        timed=events.timed,
    )
