"""Read a log into Events, in one pass that keeps only numbers and distinct ids."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from indicator.data.events import Events
from indicator.reading.cells import TEXT, is_text
from indicator.reading.cleaning import MISSING, clean, renumber
from indicator.reading.header import Purpose
from indicator.reading.numbering import Numbering
from indicator.reading.options import InputSettings
from indicator.reading.plan import Plan
from indicator.reading.rows import STATUSES, Cells, Tally, read_rows, start_reading, valid_ids
from indicator.reading.sources import TableSource, open_sheets

Source = TableSource | Events
"""A path, folder or glob, a pandas, Polars or Arrow table, a list of these, or Events."""

_Batch = tuple[Cells, Tally]
_THREADS = 3
"""One thread parses the file, and it cannot feed more than these."""
_EMPTY: dict[str, np.number[Any]] = {
    **dict.fromkeys(("user", "item"), np.int32(-1)),
    **dict.fromkeys(("action", "cancelled"), np.int8(-1)),
    **{"time": np.int64(MISSING), "value": np.float64(1), "order": np.int64(0)},
}
"""Each column's type, and what stands in for an empty cell."""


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
        reader = _Reader(plans, start_reading(plans))
        while not all(map(reader.read, plans)):
            reader = _Reader(plans, reader.tally.fresh())
        reader.tally.check(plans)
        return clean(*reader.finish(), plans, reader.tally)


class _Reader:
    """Gathers the columns of all sheets, with ids as numbers."""

    def __init__(self, plans: Sequence[Plan], tally: Tally) -> None:
        self.tally = tally
        self._numberings = {role: Numbering(bytearray()) for role in ("user", "item")}
        self._counts = dict.fromkeys(self._numberings, 0)
        self._actions: dict[str, int] = {}
        roles = {role for plan in plans for role in plan.roles}
        roles |= {"action", "cancelled"} if roles.intersection(STATUSES) else {"action"}
        # A bytearray grows in place, so no column is ever in memory twice.
        self._stored = {role: bytearray() for role in _EMPTY if role in roles}

    def read(self, plan: Plan) -> bool:
        """Add a sheet. False if it shows that earlier dates or numbers were read the wrong way."""
        # The id rule runs once on the sheet's distinct ids, so the sheet has a numbering of its own.
        own = {role: Numbering(self._stored[role]) for role in self._numberings}
        first = len(self._column("user"))
        for rows, tally in _ahead(lambda cells: self._apply_rules(cells, plan), plan.batches()):
            self.tally.add(tally, plan)
            if self.tally.chose_wrongly:
                return False
            names = rows["action"].dictionary.to_pylist()
            actions = [self._actions.setdefault(name, len(self._actions)) for name in names]
            rows["action"] = pa.array(actions, pa.int8()).take(rows["action"].indices)
            for role, stored in self._stored.items():
                if role in own:
                    own[role].add(rows[role])
                else:
                    cells = rows.get(role, pa.nulls(len(rows["user"]), pa.scalar(_EMPTY[role]).type))
                    stored += cells.fill_null(_EMPTY[role]).to_numpy().data
        self.tally.left_out.update(plan.sheet.skipped)
        for role, numbering in own.items():
            with plan.blame(role):
                ids = valid_ids(numbering.finish(), role, plan)
            self._column(role)[first:] += self._counts[role]
            self._counts[role] += len(ids)
            self._numberings[role].add(ids)
        return True

    def finish(self) -> tuple[dict[str, NDArray[Any]], dict[str, pa.Array]]:
        """The columns, and the text of each number in user, item and action."""
        ids = {role: numbering.finish() for role, numbering in self._numberings.items()}
        for role, numbering in self._numberings.items():
            renumber(np.frombuffer(numbering.numbers, np.int32), self._column(role))
        pa.default_memory_pool().release_unused()
        columns = {role: np.frombuffer(stored, _EMPTY[role].dtype) for role, stored in self._stored.items()}
        self._stored.clear()
        return columns, ids | {"action": pa.array(self._actions, TEXT)}

    def _column(self, role: str) -> NDArray[np.int32]:
        return np.frombuffer(self._stored[role], np.int32)

    def _apply_rules(self, cells: Cells, plan: Plan) -> _Batch:
        tally = self.tally.fresh()
        rows = read_rows(cells, plan, tally)
        return rows | {role: _as_numbers(rows[role]) for role in self._numberings}, tally


def _as_numbers(ids: pa.Array) -> pa.Array:
    """Ids as whole numbers, which are far quicker to hash than text, if that loses nothing."""
    with suppress(pa.ArrowInvalid):
        if is_text(ids) and pc.ascii_is_decimal(ids).false_count == 0:
            zeros = pc.and_(pc.starts_with(ids, "0"), pc.greater(pc.binary_length(ids), 1))
            return ids if zeros.true_count else ids.cast(pa.int64())
    return ids


def _ahead(work: Callable[[Cells], _Batch], batches: Iterator[Cells]) -> Iterator[_Batch]:
    """`map`, with one thread that reads and others that work a few batches ahead."""
    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(min(pa.cpu_count(), _THREADS)) as workers:

        def start_next() -> Future[_Batch] | None:
            batch = next(batches, None)
            return None if batch is None else workers.submit(work, batch)

        waiting = deque(reader.submit(start_next) for _ in range(_THREADS))
        while working := waiting.popleft().result():
            waiting.append(reader.submit(start_next))
            yield working.result()
