"""Read a log into Events, in one pass that keeps only numbers and distinct ids."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa

from indicator.data.events import Events
from indicator.reading.cleaning import MISSING, Arrays, clean, renumber
from indicator.reading.columns import Purpose
from indicator.reading.numbering import Numbering
from indicator.reading.rows import STATUSES, Cells, SheetPlan, Tally, read_rows, start_reading, valid_ids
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
        plans = [SheetPlan.of(sheet, settings) for sheet in sheets]
        tally = start_reading(plans)
        while (gathered := _gather(plans, tally)) is None:
            tally = tally.fresh()
        tally.check(plans)
        pa.default_memory_pool().release_unused()
        return clean(*gathered, plans, tally)


def _gather(plans: Sequence[SheetPlan], tally: Tally) -> tuple[Arrays, dict[str, pa.Array]] | None:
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


def _read_ahead(plan: SheetPlan, empty: Tally) -> Iterator[tuple[Cells, Tally]]:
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
