"""A compiled hash table that numbers ids. Arrow's dictionaries cannot be added to."""

import numpy as np
import pyarrow as pa

from indicator.core.arrays import Ints
from indicator.core.compiled import compiled, prefetch

SHORT = 7
"""An id of up to this many bytes is its own key. A longer one is hashed, and then compared."""
LOOK_AHEAD = 16
GOLDEN_RATIO, FNV_PRIME = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x100000001B3)


class IdTable:
    """Open-addressed, and kept at most two thirds full. A slot is a key and its id's number + 1."""

    def __init__(self) -> None:
        self._slots: Ints = np.zeros((16, 2), np.uint64)
        self._offsets: Ints = np.zeros(1, np.int64)
        self._text: Ints = np.zeros(0, np.uint8)
        self._size = 0

    @property
    def ids(self) -> pa.LargeStringArray:
        return pa.LargeStringArray.from_buffers(self._size, *map(pa.py_buffer, (self._offsets, self._text)))

    def numbers(self, ids: pa.LargeStringArray) -> Ints:
        _, offset_bytes, text_bytes = ids.buffers()
        offsets = np.frombuffer(offset_bytes, np.int64, len(ids) + 1, 8 * ids.offset)
        most = self._size + len(ids)
        self._offsets = _with_room(self._offsets, most + 1)
        self._text = _with_room(self._text, self._offsets[self._size] + offsets[-1] - offsets[0])
        if len(self._slots) < 1.5 * most:
            self._slots = _rehashed(self._slots, 1 << int(1.5 * most).bit_length())
        text = np.frombuffer(text_bytes, np.uint8)
        numbers, self._size = _number(offsets, text, self._slots, self._offsets, self._text, self._size)
        return numbers


def _with_room(array: Ints, size: int) -> Ints:
    return array if len(array) >= size else np.pad(array, (0, max(size, 2 * len(array)) - len(array)))


@compiled
def _home(key: np.uint64, slots: Ints) -> int:
    mixed = (key ^ (key >> np.uint64(29))) * GOLDEN_RATIO
    return int(np.int64(mixed >> np.uint64(32))) & (len(slots) - 1)


@compiled
def _rehashed(slots: Ints, size: int) -> Ints:
    larger = np.zeros((size, 2), np.uint64)
    for old in np.flatnonzero(slots[:, 1]):
        slot = _home(slots[old, 0], larger)
        while larger[slot, 1]:
            slot = (slot + 1) & (size - 1)
        larger[slot, 0], larger[slot, 1] = slots[old, 0], slots[old, 1]
    return larger


@compiled
def _keys(offsets: Ints, text: Ints) -> Ints:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(keys)):
        length = offsets[row + 1] - offsets[row]
        key, factor = np.uint64(length), np.uint64(256) if length <= SHORT else FNV_PRIME
        for place in range(offsets[row], offsets[row + 1]):
            key = (key * factor) ^ np.uint64(text[place])
        keys[row] = key if length <= SHORT else key | np.uint64(1 << 63)
    return keys


@compiled
def _number(offsets: Ints, text: Ints, slots: Ints, starts: Ints, known: Ints, size: int) -> tuple[Ints, int]:
    """Each id's number, and the new size. Id n is `known[starts[n]:starts[n + 1]]`."""
    keys, flat_slots = _keys(offsets, text), slots.reshape(-1)
    numbers = np.empty(len(keys), np.int32)
    for row, key in enumerate(keys):
        prefetch(flat_slots, 2 * _home(keys[min(row + LOOK_AHEAD, len(keys) - 1)], slots))
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        slot = _home(key, slots)
        while slots[slot, 1]:
            number = np.int64(slots[slot, 1]) - 1
            if slots[slot, 0] == key and (
                length <= SHORT
                or _equal(text[start : start + length], known[starts[number] : starts[number + 1]])
            ):
                break
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot, 1]:
            for place in range(length):
                known[starts[size] + place] = text[start + place]
            starts[size + 1] = starts[size] + length
            size += 1
            slots[slot, 0], slots[slot, 1] = key, size
        numbers[row] = np.int64(slots[slot, 1]) - 1
    return numbers, size


@compiled
def _equal(one: Ints, other: Ints) -> bool:
    differences = len(one) ^ len(other)
    for place in range(min(len(one), len(other))):
        differences |= one[place] ^ other[place]
    return differences == 0
