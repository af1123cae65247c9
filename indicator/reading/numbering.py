"""Number ids as they are first seen, batch by batch."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Ints
from indicator.core.compiled import compiled, prefetch

_SHORT = 7
"""An id of up to this many bytes is its own key. A longer one has a negative key, which others may share."""


class Numbering:
    """A hash table whose numbers start at 0. A slot holds a number, or -1."""

    def __init__(self) -> None:
        self._clear(rows=0, size=0)
        self._integers: pa.DataType | None = None

    def _clear(self, *, rows: int, size: int) -> None:
        """Start empty, with room for this many ids and bytes."""
        self._ids = pa.array([], pa.large_string())
        self._slots, self._keys = np.full(2 << rows.bit_length(), -1, np.int32), np.zeros(rows, np.int64)
        self._known = np.zeros(rows + 1, np.int64), np.zeros(size, np.uint8)

    @property
    def ids(self) -> pa.Array:
        """The text of each number."""
        if self._integers is None:
            return self._ids
        packed = pc.if_else(pc.equal(self._ids, ""), None, self._ids).cast(
            pa.binary(self._integers.byte_width)
        )
        return packed.view(self._integers).cast(pa.large_string()).fill_null("")

    def numbers(self, ids: pa.Array) -> Ints:
        """Of large_strings, or always of one type of integer. A null counts as the empty text."""
        if pa.types.is_integer(ids.type):  # Their bytes serve, so that only the distinct ones become text.
            self._integers = ids.type
            ids = ids.view(pa.binary(ids.type.byte_width)).cast(pa.large_binary()).view(pa.large_string())
        ids, known = ids.fill_null("") if ids.null_count else ids, self._ids
        rows, size = len(known) + len(ids), known.nbytes + ids.nbytes
        if rows > len(self._keys) or size > len(self._known[1]):
            self._clear(rows=2 * rows, size=2 * size)
            self.numbers(known)
        ends = np.frombuffer(ids.buffers()[1], np.int64, len(ids) + 1, 8 * ids.offset)
        text = np.frombuffer(ids.buffers()[2], np.uint8)
        numbers, count = _number(ends, text, self._slots, self._keys, *self._known, len(known))
        self._ids = pa.LargeStringArray.from_buffers(count, *map(pa.py_buffer, self._known))
        return numbers


@compiled
def _number(
    ends: Ints, text: Ints, slots: Ints, known_keys: Ints, known_ends: Ints, known: Ints, count: int
) -> tuple[Ints, int]:
    """Each id's number, and the new count of known ids. Unsigned places spare numba a test of the sign."""
    rows, last_slot = len(ends) - 1, len(slots) - 1
    numbers, keys, homes = np.empty(rows, np.int32), np.empty(rows, np.int64), np.zeros(rows + 24, np.int64)
    for row in range(rows):
        key = 1
        for place in range(ends[row], ends[row + 1]):
            key = key * 257 + text[np.uint64(place)]
        keys[row] = key if ends[row + 1] - ends[row] <= _SHORT else key | (-1 << 63)
        homes[row] = ((key ^ (key >> 29)) * 0x5851F42D4C957F2D >> 32) & last_slot
    for row in range(rows):
        # A lookup is a chain of reads from memory, so each link is started some rows ahead.
        prefetch(slots, homes[row + 24])
        prefetch(known_keys, slots[homes[row + 16]])
        if keys[row] < 0:
            prefetch(known_ends, slots[homes[row + 16]])
            prefetch(known, known_ends[max(slots[homes[row + 8]], 0)])
        slot, start, length = homes[row], ends[row], ends[row + 1] - ends[row]
        while slots[slot] >= 0:
            number = slots[slot]
            differences = known_keys[number] ^ keys[row]
            if keys[row] < 0 and not differences:
                known_start = known_ends[number]
                differences = length ^ (known_ends[number + 1] - known_start)
                for place in range(0 if differences else length):
                    differences |= text[np.uint64(start + place)] ^ known[np.uint64(known_start + place)]
            if not differences:
                break
            slot = (slot + 1) & last_slot
        if slots[slot] < 0:
            for place in range(length):
                known[known_ends[count] + place] = text[start + place]
            known_keys[count], known_ends[count + 1] = keys[row], known_ends[count] + length
            slots[slot], count = count, count + 1
        numbers[row] = slots[slot]
    return numbers, count
