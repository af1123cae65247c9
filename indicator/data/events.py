"""The validated log."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Floats, Ints, Mask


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

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"<Events: {len(self):,} events, {len(self.users):,} users, {len(self.items):,} items>"

    def with_sorted_users(self) -> Self:
        """The same events. A seeded sample of these users does not depend on the order of the rows."""
        order = pc.sort_indices(self.users).to_numpy()
        return replace(self, users=self.users.take(order), user=np.argsort(order).astype(np.int32)[self.user])

    def where(self, keep: Mask) -> Self:
        """The chosen events. Ids keep their positions, so some may have no event left."""
        return replace(
            self,
            user=self.user[keep],
            item=self.item[keep],
            action=self.action[keep],
            time=self.time[keep],
            value=None if self.value is None else self.value[keep],
        )
