"""The validated log."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from indicator.core.arrays import Floats, Ints, Mask, offsets_of, rows_of
from indicator.errors import IndicatorError
from indicator.limits import MAX_ACTIONS


@dataclass(frozen=True, eq=False, repr=False)
class Events:
    """A log as parallel arrays, one entry per event, in the order read.

    `user`, `item` and `action` are positions in `users`, `items` and `actions`. Those are distinct,
    and `items` and `actions` are sorted by code point, so comparing positions compares ids. All
    actions share `items`.
    """

    users: pa.LargeStringArray
    items: pa.LargeStringArray
    actions: tuple[str, ...]
    user: Ints
    """int32."""
    item: Ints
    """int32."""
    action: Ints
    """int8."""
    time: Ints
    """int64: microseconds since 1970 UTC or, in a log with no times, a number that rises with the row."""
    value: Floats | None
    timed: bool
    left_out: Mapping[str, int] = field(default_factory=dict)
    """How many rows were left out, by reason."""
    order: Ints | None = None
    """int64: `hash_orders` of each event's order id, so 0 for none. None if the log has no orders."""
    guests: Events | None = None
    """The rows that have an order and no user, with the order as their user, and these items and actions.

    They count as left out. Only what is bought together learns from them.
    """

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"<Events: {len(self):,} events, {len(self.users):,} users, {len(self.items):,} items>"

    def with_sorted_users(self) -> Self:
        """The same events. A seeded sample of these users does not depend on the order of the rows."""
        order = pc.sort_indices(self.users).to_numpy()
        return replace(self, users=self.users.take(order), user=np.argsort(order).astype(np.int32)[self.user])

    def where(self, keep: Mask) -> Self:
        """The chosen events. Ids keep their positions, so some may have no event left. Guests stay."""
        return replace(
            self,
            user=self.user[keep],
            item=self.item[keep],
            action=self.action[keep],
            time=self.time[keep],
            value=None if self.value is None else self.value[keep],
            order=None if self.order is None else self.order[keep],
        )


def hash_orders(ids: pa.Array) -> Ints:
    """A 64-bit number for each order id, which depends on its text alone. An empty id gets 0.

    So files, Spark's shares and recorded events agree on orders without a common numbering.

    >>> one, same, none = hash_orders(pa.array(["o-17", "o-17", None]))
    >>> bool(one == same), int(none)
    (True, 0)
    """
    coded = ids.cast(pa.large_string()).fill_null("").dictionary_encode()
    offsets = offsets_of(pc.binary_length(coded.dictionary).to_numpy())
    text = np.frombuffer(coded.dictionary.buffers()[2] or b"", np.uint8, offsets[-1])
    places = np.arange(len(text)) - offsets[rows_of(offsets)]
    # An id's hash is the sum of a random-looking number for each of its bytes at its place.
    sums = np.zeros(len(text) + 1, np.uint64)
    np.cumsum(_splitmix(((places + 1) * 256 + text).astype(np.uint64)), out=sums[1:])
    return np.diff(sums[offsets]).view(np.int64).take(np.asarray(coded.indices))


def _splitmix(numbers: NDArray[np.uint64]) -> NDArray[np.uint64]:
    for factor, shift in (0x9E3779B97F4A7C15, 30), (0xBF58476D1CE4E5B9, 27), (0x94D049BB133111EB, 31):
        numbers = numbers * np.uint64(factor)
        numbers ^= numbers >> np.uint64(shift)
    return numbers


def concatenate(first: Events, second: Events) -> Events:
    """Both logs in one numbering. The first's events and users keep their positions.

    Where only one has values, the other's count as 1. Unless both have times, the second's events
    follow the first's, and the result has none.
    """
    items = pc.unique(pa.concat_arrays([first.items, second.items])).sort()
    actions = tuple(sorted({*first.actions, *second.actions}))
    if len(actions) > MAX_ACTIONS:
        raise IndicatorError(f"The logs have {len(actions)} actions together. The limit is {MAX_ACTIONS}.")
    timed = first.timed and second.timed
    if not timed:
        ranks = np.unique(second.time, return_inverse=True)[1]
        second = replace(second, time=first.time.max(initial=-1) + 1 + ranks)
    guests = [log.guests for log in (first, second) if log.guests is not None]
    return replace(
        _end_to_end([first, second], items, actions, timed),
        left_out=dict(Counter(first.left_out) + Counter(second.left_out)),
        guests=_end_to_end(guests, items, actions, timed) if guests else None,
    )


def _end_to_end(logs: Sequence[Events], items: pa.Array, actions: tuple[str, ...], timed: bool) -> Events:
    users = pc.unique(pa.concat_arrays([log.users for log in logs]))
    user, item, action = [], [], []
    for log in logs:
        user.append(pc.index_in(log.users, users).to_numpy()[log.user])
        item.append(pc.index_in(log.items, items).to_numpy()[log.item])
        action.append(np.array([actions.index(name) for name in log.actions], np.int8)[log.action])
    values = [np.ones(len(log)) if log.value is None else log.value for log in logs]
    orders = [np.zeros(len(log), np.int64) if log.order is None else log.order for log in logs]
    return Events(
        users=users,
        items=items,
        actions=actions,
        user=np.concatenate(user),
        item=np.concatenate(item),
        action=np.concatenate(action),
        time=np.concatenate([log.time for log in logs]),
        value=np.concatenate(values) if any(log.value is not None for log in logs) else None,
        timed=timed,
        order=np.concatenate(orders) if any(log.order is not None for log in logs) else None,
    )
