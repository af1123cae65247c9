"""The queries of a protocol: what is known at each, and what it should find.

holdout  One query per user, from the training events. It should find all of the user's held-out items.
replay   One query per held-out moment, from all that the user did strictly before it.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints, Mask, Ragged, rows_of
from indicator.data.events import Events
from indicator.data.histories import Histories
from indicator.data.replay import Replay
from indicator.data.timelines import timelines_of

ProtocolName = Literal["holdout", "replay"]


@dataclass(frozen=True)
class Cases:
    """Every field has a row per query. Queries lie in the order of their users."""

    user: Ints
    time: Ints
    histories: Histories
    relevant: Ragged
    whole: Histories | None = None
    """The histories from which seen items are excluded, where `histories` is only a part of them."""

    def __len__(self) -> int:
        return len(self.user)

    @property
    def lengths(self) -> Ints:
        return self.histories.lengths

    def take(self, rows: Ints) -> Self:
        whole = self.whole and self.whole.take(rows)
        return type(self)(
            self.user[rows], self.time[rows], self.histories.take(rows), self.relevant.take(rows), whole
        )

    def where(self, keep: Mask) -> Self:
        return self.take(np.flatnonzero(keep))

    def within(self, span: int) -> Self:
        """Query with only the items of this long before each query."""
        since = (self.time - span)[rows_of(self.histories.query_offsets)]
        return replace(
            self, histories=self.histories.where(self.histories.time >= since), whole=self.histories
        )

    def hits_in(self, lists: Ints) -> Mask:
        """Queries down, ranks across: whether the item there is relevant."""
        hits = np.zeros(lists.shape, bool)
        places = np.flatnonzero(lists != NOTHING)
        hits.flat[places[Ragged.where_set(lists).places_in(self.relevant)[0]]] = True
        return hits


def average_precision(hits: Mask, relevant: Ints, k: int) -> Floats:
    """For each query: the sum over ranks r <= k of hit(r) * precision@r, over min(k, relevant).

    >>> average_precision(np.array([[True, False, True]]), np.array([2]), k=3).round(3)
    array([0.833])
    """
    top = hits[:, :k]
    precision = np.cumsum(top, axis=1) / np.arange(1, top.shape[1] + 1)
    result: Floats = (precision * top).sum(axis=1) / np.minimum(k, relevant)
    return result


def cases_of(
    events: Events,
    held: Mask,
    primary: str,
    protocol: ProtocolName,
    *,
    repeats: bool,
    users: int = 20_000,
    moments: int = 3,
    seed: int = 0,
) -> Cases:
    """The queries of a seeded sample of `users`, at most `moments` each. Those with no history are included.

    Unless `repeats`, only items new to the user are relevant.
    """
    random = np.random.default_rng(seed)
    is_primary = events.action == events.actions.index(primary)
    candidates = np.unique(events.user[held & is_primary])
    sampled = np.zeros(len(events.users), bool)
    sampled[random.permutation(candidates)[:users]] = True
    rows = np.flatnonzero(sampled[events.user])
    rows = rows[np.lexsort((events.time[rows], events.user[rows]))]

    targets = rows[is_primary[rows]]
    if not repeats:
        targets = targets[_is_new(events, targets, held, protocol)]
    targets = targets[held[targets]]
    begins = np.diff(events.user[targets], prepend=-1) != 0
    if protocol == "replay":
        begins[1:] |= np.diff(events.time[targets]) != 0
    user, time = events.user[targets[begins]], events.time[targets[begins]]
    wanted = timelines_of(np.cumsum(begins) - 1, events.item[targets], events.time[targets], len(user))
    relevant = Ragged(wanted.offsets, wanted.item)

    if protocol == "holdout":
        histories = Replay(events.where(sampled[events.user] & ~held)).histories(user)
        return Cases(user, np.minimum(events.time[~held].max(initial=0) + 1, time), histories, relevant)
    chosen = _some_per_user(user, moments, random)
    histories = Replay(events.where(sampled[events.user])).histories(user[chosen], time[chosen])
    return Cases(user[chosen], time[chosen], histories, relevant.take(chosen))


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
