"""The log as it stood at earlier times, and the users who came back after each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Mask
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.training.engine import Counts, Engine
from indicator.training.ranker.sample import sampled

SHARE = 0.1
"""Of the events: how many lie between one cut and the next."""
TIME_BINS = 2**20
USERS_PER_CUT = 6_000
EVENTS_PER_CUT = 3_000_000


class TimeCut(NamedTuple):
    time: int
    before: Engine
    sample: Events
    """Of users who came back for the primary action before the next cut: their events until then."""


def cuts_of(engine: Engine, primary: str, most: int) -> Iterator[TimeCut]:
    """The latest first."""
    log = engine.log
    width = (log.last_time - log.first_time) // TIME_BINS + 1
    counts = engine.total(partial(_histogram, log.first_time, width))["events"]
    up_to = counts.cumsum()
    end, events = log.last_time + 1, int(up_to[-1])
    for _ in range(most):
        first_held = int(np.searchsorted(up_to, (1 - SHARE) * events))
        if first_held == 0:
            return
        time, events = log.first_time + width * first_held, int(up_to[first_held - 1])
        sample = sampled(
            engine, partial(_returning, primary, time, end), users=USERS_PER_CUT, events=EVENTS_PER_CUT
        )
        before = engine.narrowed(partial(_before, time))
        before.log = replace(log, events=events, last_time=max(before.collect(_last_time)))
        yield TimeCut(time, before, sample.where(sample.time < end))
        end = time


def _histogram(first: int, width: int, share: Share) -> Counts:
    return {"events": np.bincount((share.events.time - first) // width, minlength=TIME_BINS)}


def _returning(primary: str, start: int, end: int, events: Events) -> Mask:
    is_held = (events.time >= start) & (events.time < end) & (events.action == events.actions.index(primary))
    first = np.full(len(events.users), end)
    np.minimum.at(first, events.user, events.time)
    is_held &= events.time > first[events.user]
    returning = np.zeros(len(events.users), bool)
    returning[events.user[is_held]] = True
    return returning


def _before(time: int, share: Share) -> Share:
    return Share.of(share.events.where(share.events.time < time))


def _last_time(share: Share) -> int:
    return int(share.events.time.max(initial=np.iinfo(np.int64).min))
