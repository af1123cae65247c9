"""One user's history as it is stored and passed, and many as arrays: the H of r = [B'B]H."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from indicator.core.arrays import Ints, Mask, Ragged, kept_offsets, lengths_of, rows_of, taken

History = dict[str, dict[str, list[int]]]
"""Action -> item -> the times of the latest such events, newest first and at most `TIMES_PER_ITEM`.

A time may repeat: in a log that has only dates, ten views in a day say more than one.
"""

TIMES_PER_ITEM = 32

SHORT_LIST = 500
"""What depends only on the length of a passed list is cached up to this length."""


class Histories(NamedTuple):
    """Row `query * len(actions) + action` has that action's distinct items, newest first."""

    actions: tuple[str, ...]
    offsets: Ints
    item: Ints
    time: Ints
    """Of each item's latest event."""
    earlier: Ragged | None
    """A row per item: the times of its other events, newest first. None where no item has any."""
    timed: bool
    """If not, times only give the order, and no two of a row are equal."""

    @classmethod
    def of(
        cls, history: History, number: Callable[[list[str]], Ints], *, timed: bool, repeats: bool = True
    ) -> Histories:
        """A batch of one. `number` turns ids into items."""
        return cls.of_rows(tuple(history), history.values(), number, timed=timed, repeats=repeats)

    @classmethod
    def of_rows(
        cls,
        actions: tuple[str, ...],
        rows: Collection[Mapping[str, list[int]]],
        number: Callable[[list[str]], Ints],
        *,
        timed: bool,
        repeats: bool = True,
    ) -> Histories:
        """Each row has the times by item of one query's action. The sum alone needs no `repeats`."""
        ids: list[str] = []
        latest: list[int] = []
        earlier: list[list[int]] = []
        for by_item in rows:
            time_of = {item: times[0] for item, times in by_item.items()}
            newest_first = sorted(time_of, key=time_of.__getitem__, reverse=True)
            ids += newest_first
            latest += map(time_of.__getitem__, newest_first)
            if repeats:
                earlier += [by_item[item][1:] for item in newest_first]
        offsets = np.array([0, *accumulate(map(len, rows))])
        repeated = Ragged.of(earlier) if any(earlier) else None
        return cls(actions, offsets, number(ids), np.array(latest, np.int64), repeated, timed)

    @classmethod
    def of_list(cls, action: str, ids: list[str], number: Callable[[list[str]], Ints]) -> Histories:
        """A batch of one, from items oldest first. Most requests pass this, so it is kept quick."""
        if len(set(ids)) < len(ids) or len(ids) > SHORT_LIST:
            return cls.of(followed_by({}, {action: ids}), number, timed=False)
        offsets, times = _in_a_row(len(ids))
        return cls((action,), offsets, number(ids[::-1]), times, None, False)

    @property
    def queries(self) -> int:
        return (len(self.offsets) - 1) // len(self.actions)

    @property
    def query_offsets(self) -> Ints:
        """The offsets with a row for each query, over all its actions."""
        return self.offsets if len(self.actions) == 1 else self.offsets[:: len(self.actions)].copy()

    @property
    def lengths(self) -> Ints:
        """The distinct items of each query's longest action."""
        longest: Ints = lengths_of(self.offsets).reshape(-1, len(self.actions)).max(axis=1)
        return longest

    def items_of(self, actions: Sequence[str]) -> Ragged:
        """Each query's items under these actions."""
        every = Ragged(self.query_offsets, self.item)
        if actions == self.actions:
            return every
        chosen = [action in actions for action in self.actions]
        return every if all(chosen) else every.where(self.spread(np.array(chosen)))

    def spread[Scalar: np.generic](self, by_action: NDArray[Scalar]) -> NDArray[Scalar]:
        """For each item, its action's value."""
        return by_action[rows_of(self.offsets) % len(self.actions)]

    def take(self, queries: Ints) -> Histories:
        width = len(self.actions)
        offsets, places = taken(self.offsets, (queries[:, None] * width + np.arange(width)).ravel())
        return self._with(offsets, places)

    def where(self, keep: Mask) -> Histories:
        return self._with(kept_offsets(self.offsets, keep), keep.nonzero()[0])

    def _with(self, offsets: Ints, places: Ints) -> Histories:
        earlier = self.earlier and self.earlier.take(places)
        return Histories(self.actions, offsets, self.item[places], self.time[places], earlier, self.timed)


@cache
def _in_a_row(length: int) -> tuple[Ints, Ints]:
    return np.array([0, length]), np.arange(length, 0, -1)


def followed_by(history: History, lists: Mapping[str, Sequence[str]]) -> History:
    """The history, then these items one after another.

    >>> followed_by({"view": {"a": [50]}}, {"view": ["b", "a"]})
    {'view': {'a': [52, 50], 'b': [51]}}
    """
    end = max((times[0] for by_item in history.values() for times in by_item.values()), default=0)
    result = dict(history)
    for action, items in lists.items():
        by_item = result[action] = dict(history.get(action, ()))
        for time, item in enumerate(items, end + 1):
            by_item[item] = [time, *by_item[item][: TIMES_PER_ITEM - 1]] if item in by_item else [time]
    return result
