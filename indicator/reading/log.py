"""Read a log into Events, in one pass that keeps only numbers and distinct ids."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from indicator.core.arrays import Ints
from indicator.core.compiled import compiled, prefetch
from indicator.data.events import Events
from indicator.reading.cleaning import MISSING, Arrays, clean, renumber
from indicator.reading.columns import Purpose
from indicator.reading.rows import STATUSES, Cells, Plan, Tally, read_rows, start_reading, valid_ids
from indicator.reading.sources import TableSource, open_sheets
from indicator.settings import InputSettings

Source = TableSource | Events
"""A path, folder or glob, a pandas, Polars or Arrow table, a list of these, or Events."""

_THREADS = 3
"""One thread parses the file, and it cannot feed more than these."""
_EMPTY: dict[str, np.number[Any]] = {
    **dict.fromkeys(("user", "item"), np.int32(-1)),
    **dict.fromkeys(("action", "cancelled"), np.int8(-1)),
    **{"time": np.int64(MISSING), "value": np.float64(1), "order": np.int64(0)},
}
"""Each column's type, and what stands in for an empty cell."""
_SHORT = 7
"""An id of up to this many bytes is its own key. A longer one has a negative key, which others may share."""


def read_events(source: Source, **options: Any) -> Events:
    """Read and validate a log. The options are those of `InputSettings`, such as `user`, `order` and `sql`.

    >>> read_events(pa.table({"customer_id": [7, 7, None], "sku": ["mug", "tea", "mug"]}))
    <Events: 2 events, 1 users, 2 items>
    """
    return read_log(source, InputSettings(**options))


def read_log(source: Source, settings: InputSettings) -> Events:
    if isinstance(source, Events):
        return source
    with open_sheets(source, Purpose(settings)) as sheets:
        plans = [Plan.of(sheet, settings) for sheet in sheets]
        tally = start_reading(plans)
        while (gathered := _gather(plans, tally)) is None:
            tally = tally.fresh()
        tally.check(plans)
        pa.default_memory_pool().release_unused()
        return clean(*gathered, plans, tally)


def _gather(plans: Sequence[Plan], tally: Tally) -> tuple[Arrays, dict[str, pa.Array]] | None:
    """The columns of all sheets, and the text of each number in user, item and action.

    None if a cell shows that earlier dates or numbers were read the wrong way.
    """
    roles = {"action"} | {"cancelled" if role in STATUSES else role for plan in plans for role in plan.roles}
    # A bytearray grows in place, so no column is ever in memory twice.
    stored = {role: bytearray() for role in _EMPTY if role in roles}
    numberings = {role: Numbering() for role in ("user", "item", "action")}
    for plan in plans:
        # The id rule runs once on the sheet's distinct ids, so the sheet has a numbering of its own.
        own, start = {"user": Numbering(), "item": Numbering()}, len(stored["user"])
        for rows, seen in _read_ahead(plan, tally.fresh()):
            tally.add(seen, plan)
            if tally.chose_wrongly:
                return None
            actions = numberings["action"].numbers(rows["action"].dictionary)
            rows["action"] = pa.array(actions, pa.int8()).take(rows["action"].indices)
            for role, column in stored.items():
                if role in own:
                    column += own[role].numbers(rows[role]).data
                elif role in rows:
                    cells = rows[role].fill_null(_EMPTY[role]) if rows[role].null_count else rows[role]
                    column += cells.to_numpy().data
                else:
                    column += np.full(len(rows["user"]), _EMPTY[role]).data
        tally.left_out.update(plan.sheet.skipped)
        for role in "user", "item":
            with plan.blame(role):
                ids = valid_ids(own.pop(role).ids, role, plan)
            renumber(numberings[role].numbers(ids), np.frombuffer(stored[role], np.int32, offset=start))
    columns = {role: np.frombuffer(column, _EMPTY[role].dtype) for role, column in stored.items()}
    return columns, {role: numbering.ids for role, numbering in numberings.items()}


def _read_ahead(plan: Plan, empty: Tally) -> Iterator[tuple[Cells, Tally]]:
    """Each batch's rows and tally. One thread parses the file, and others apply the rules."""
    batches = plan.batches()
    with ThreadPoolExecutor(1) as parser, ThreadPoolExecutor(min(pa.cpu_count(), _THREADS)) as workers:

        def start_next() -> tuple[Future[Cells], Tally] | None:
            cells, tally = next(batches, None), empty.fresh()
            return None if cells is None else (workers.submit(read_rows, cells, plan, tally), tally)

        waiting = deque(parser.submit(start_next) for _ in range(_THREADS))
        while started := waiting.popleft().result():
            waiting.append(parser.submit(start_next))
            yield started[0].result(), started[1]


class Numbering:
    """A hash table that numbers ids from 0 as they are first seen. A slot holds a number, or -1."""

    def __init__(self) -> None:
        self._clear(rows=0, size=0)

    def _clear(self, *, rows: int, size: int) -> None:
        """Start empty, with room for this many ids and bytes."""
        self.ids = pa.array([], pa.large_string())
        self._slots, self._keys = np.full(2 << rows.bit_length(), -1, np.int32), np.zeros(rows, np.int64)
        self._known = np.zeros(rows + 1, np.int64), np.zeros(size, np.uint8)

    def numbers(self, ids: pa.Array) -> Ints:
        """The number of each large_string, as int32. A null counts as the empty text."""
        ids, known = ids.fill_null(""), self.ids
        rows, size = len(known) + len(ids), known.nbytes + ids.nbytes
        if rows > len(self._keys) or size > len(self._known[1]):
            self._clear(rows=2 * rows, size=2 * size)
            self.numbers(known)
        ends = np.frombuffer(ids.buffers()[1], np.int64, len(ids) + 1, 8 * ids.offset)
        text = np.frombuffer(ids.buffers()[2], np.uint8)
        numbers, count = _number(ends, text, self._slots, self._keys, *self._known, len(known))
        self.ids = pa.LargeStringArray.from_buffers(count, *map(pa.py_buffer, self._known))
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
