"""The queries of a protocol: what is known at each, and what it should find.

holdout  One query per user, from the training events. It should find all of the user's held-out items.
replay   One query per held-out moment, from all that the user did strictly before it.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from indicator.core.arrays import Ints, Mask, offsets_of, ranges, rows_of
from indicator.data.events import Events
from indicator.data.timelines import Timelines, TimelinesByAction, timelines_of
from indicator.evaluation.splits import Split
from indicator.limits import MAX_STORED_ITEMS
from indicator.settings import EvaluationSettings

ProtocolName = Literal["holdout", "replay"]


@dataclass(frozen=True)
class Cases:
    """Every field has a row per query. Queries lie in the order of their users."""

    user: Ints
    time: Ints
    histories: TimelinesByAction
    seen: Timelines
    """The primary action's history. It stays whole when an arm shortens `histories`."""
    relevant: Timelines

    def __len__(self) -> int:
        return len(self.user)

    @property
    def lengths(self) -> Ints:
        """The distinct items of each query's longest action."""
        longest: Ints = np.max([timelines.lengths for timelines in self.histories.values()], axis=0)
        return longest

    def take(self, rows: Ints) -> Self:
        histories = {action: timelines.take(rows) for action, timelines in self.histories.items()}
        return type(self)(
            self.user[rows], self.time[rows], histories, self.seen.take(rows), self.relevant.take(rows)
        )

    def where(self, keep: Mask) -> Self:
        return self.take(np.flatnonzero(keep))

    def wanting(self, items: Literal["new", "repeat"]) -> Self:
        """Only new items are relevant, or only repeats. Queries that have none go."""
        is_repeat = np.isin(_keys(self.relevant), _keys(self.seen))
        relevant = self.relevant.where(is_repeat if items == "repeat" else ~is_repeat)
        return replace(self, relevant=relevant).where(relevant.lengths > 0)

    def within(self, span: int) -> Self:
        """Query with only the events of this long before each query."""
        histories = {
            action: timelines.where(timelines.time >= self.time[rows_of(timelines.offsets)] - span)
            for action, timelines in self.histories.items()
        }
        return replace(self, histories=histories)


def cases_of(
    split: Split, primary: str, protocol: ProtocolName, settings: EvaluationSettings, *, repeats: bool
) -> Cases:
    """Unless `repeats`, only items new to the user are relevant. Users with no history are included."""
    events = split.events
    random = np.random.default_rng(settings.seed)
    is_primary = events.action == events.actions.index(primary)
    candidates = np.unique(events.user[split.held & is_primary])
    sampled = np.zeros(len(events.users), bool)
    sampled[random.permutation(candidates)[: settings.users]] = True
    rows = np.flatnonzero(sampled[events.user])
    rows = rows[np.lexsort((events.time[rows], events.user[rows]))]

    targets = rows[is_primary[rows]]
    if not repeats:
        targets = targets[_is_new(events, targets, split.held, protocol)]
    targets = targets[split.held[targets]]
    begins = np.diff(events.user[targets], prepend=-1) != 0
    if protocol == "replay":
        begins[1:] |= np.diff(events.time[targets]) != 0
    user, time = events.user[targets[begins]], events.time[targets[begins]]
    relevant = timelines_of(np.cumsum(begins) - 1, events.item[targets], events.time[targets], len(user))

    if protocol == "holdout":
        known = split.training
        time = np.full(len(user), known.time.max() + 1)
        histories = histories_before(known, user, time)
        time = np.minimum(time, events.time[targets[begins]])
    else:
        chosen = _some_per_user(user, settings.moments, random)
        user, time, relevant = user[chosen], time[chosen], relevant.take(chosen)
        histories = histories_before(events, user, time)
    return Cases(user, time, histories, histories[primary], relevant)


def histories_before(events: Events, user: Ints, time: Ints) -> TimelinesByAction:
    """For each user and time, what that user did strictly earlier."""
    histories = {}
    for code, action in enumerate(events.actions):
        row, item, when = events_before(events.where(events.action == code), user, time)
        histories[action] = timelines_of(row, item, when, len(user)).latest(MAX_STORED_ITEMS)
    return histories


def events_before(events: Events, user: Ints, time: Ints) -> tuple[Ints, Ints, Ints]:
    """The query, item and time of each event that a query's user had strictly before its time."""
    theirs = np.flatnonzero(np.isin(events.user, user))
    theirs = theirs[np.argsort(events.user[theirs], kind="stable")]
    starts, stops = (np.searchsorted(events.user[theirs], user, side) for side in ("left", "right"))
    row, event = rows_of(offsets_of(stops - starts)), theirs[ranges(starts, stops)]
    earlier = events.time[event] < time[row]
    return row[earlier], events.item[event[earlier]], events.time[event[earlier]]


def _is_new(events: Events, rows: Ints, held: Mask, protocol: ProtocolName) -> Mask:
    """Whether the user had not had the item before. The rows are in time order within each user."""
    pair = events.user[rows].astype(np.int64) << 32 | events.item[rows]
    if protocol == "holdout":
        return ~np.isin(pair, pair[~held[rows]])
    first = np.zeros(len(rows), bool)
    first[np.unique(pair, return_index=True)[1]] = True
    return first


def _some_per_user(user: Ints, most: int, random: np.random.Generator) -> Ints:
    shuffled = np.lexsort((random.random(len(user)), user))
    return np.sort(shuffled[np.arange(len(user)) - np.searchsorted(user, user) < most])


def _keys(timelines: Timelines) -> Ints:
    return rows_of(timelines.offsets).astype(np.int64) << 32 | timelines.item
