"""Give each distinct id a number that lasts from one batch to the next.

Arrow's dictionaries cannot be added to, and rebuilding one for every batch takes a third of a large job.
"""

import numpy as np
import pyarrow as pa

from indicator.core.arrays import Ints
from indicator.core.compiled import compiled, prefetch

SHORT = 7
"""An id of up to this many bytes is its own key. A longer one is hashed, and then compared."""
LOOK_AHEAD = 16
GOLDEN_RATIO, FNV_PRIME = np.uint64(0x9E3779B97F4A7C15), np.uint64(0x100000001B3)


class Numbering:
    """An open-addressed hash table, kept at most two thirds full. A slot is a key and its id's number + 1."""

    def __init__(self) -> None:
        self._slots: Ints = np.zeros(32, np.uint64)
        self._offsets: Ints = np.zeros(1, np.int64)
        self._text: Ints = np.zeros(0, np.uint8)
        self._size = 0

    @property
    def ids(self) -> pa.LargeStringArray:
        offsets = self._offsets[: self._size + 1].copy()
        text = self._text[: offsets[-1]].copy()
        return pa.LargeStringArray.from_buffers(self._size, pa.py_buffer(offsets), pa.py_buffer(text))

    def numbers(self, ids: pa.LargeStringArray) -> Ints:
        """The number of each id. A null counts as the empty text."""
        ids = ids.fill_null("")
        _, offset_bytes, text_bytes = ids.buffers()
        offsets = np.frombuffer(offset_bytes, np.int64, len(ids) + 1, 8 * ids.offset)
        most = self._size + len(ids)
        self._offsets = _with_room(self._offsets, most + 1)
        self._text = _with_room(self._text, self._offsets[self._size] + offsets[-1] - offsets[0])
        if len(self._slots) < 3 * most:
            self._slots = _rehashed(self._slots, 1 << (3 * most).bit_length())
        text = np.frombuffer(text_bytes, np.uint8)
        numbers, self._size = _number(offsets, text, self._slots, self._offsets, self._text, self._size)
        return numbers


def _with_room(array: Ints, size: int) -> Ints:
    return array if len(array) >= size else np.pad(array, (0, max(size, 2 * len(array)) - len(array)))


@compiled
def _home(key: np.uint64, slots: Ints) -> int:
    mixed = (key ^ key >> np.uint64(29)) * GOLDEN_RATIO
    return int(np.int64(mixed >> np.uint64(31))) & len(slots) - 2


@compiled
def _rehashed(slots: Ints, size: int) -> Ints:
    larger = np.zeros(size, np.uint64)
    for old in range(0, len(slots), 2):
        if slots[old + 1]:
            slot = _home(slots[old], larger)
            while larger[slot + 1]:
                slot = slot + 2 & size - 1
            larger[slot], larger[slot + 1] = slots[old], slots[old + 1]
    return larger


@compiled
def _keys(offsets: Ints, text: Ints) -> Ints:
    keys = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(keys)):
        length = offsets[row + 1] - offsets[row]
        key, factor = np.uint64(length), np.uint64(256) if length <= SHORT else FNV_PRIME
        for byte in text[offsets[row] : offsets[row + 1]]:
            key = key * factor ^ np.uint64(byte)
        keys[row] = key if length <= SHORT else key | np.uint64(1 << 63)
    return keys


@compiled
def _number(
    offsets: Ints, text: Ints, slots: Ints, known_offsets: Ints, known_text: Ints, size: int
) -> tuple[Ints, int]:
    keys = _keys(offsets, text)
    numbers = np.empty(len(keys), np.int32)
    for row, key in enumerate(keys):
        prefetch(slots, _home(keys[min(row + LOOK_AHEAD, len(keys) - 1)], slots))
        start, length = offsets[row], offsets[row + 1] - offsets[row]
        slot = _home(key, slots)
        while slots[slot + 1]:
            known = np.int64(slots[slot + 1]) - 1
            if slots[slot] == key and (
                length <= SHORT
                or _equal(
                    text[start : start + length], known_text[known_offsets[known] : known_offsets[known + 1]]
                )
            ):
                break
            slot = slot + 2 & len(slots) - 1
        if not slots[slot + 1]:
            for place in range(length):
                known_text[known_offsets[size] + place] = text[start + place]
            known_offsets[size + 1] = known_offsets[size] + length
            size += 1
            slots[slot], slots[slot + 1] = key, size
        numbers[row] = np.int64(slots[slot + 1]) - 1
    return numbers, size


@compiled
def _equal(one: Ints, other: Ints) -> bool:
    differences = len(one) ^ len(other)
    for place in range(min(len(one), len(other))):
        differences |= one[place] ^ other[place]
    return differences == 0
