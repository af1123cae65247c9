"""Read a log into Events, in one pass that keeps only numbers and distinct ids."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from indicator.core.arrays import Ints
from indicator.data.events import Events
from indicator.reading.cells import Clue, Reading
from indicator.reading.coding import Coder, joined
from indicator.reading.header import Purpose
from indicator.reading.ids import without_zeros
from indicator.reading.numbering import Numbering
from indicator.reading.options import InputSettings
from indicator.reading.plan import Plan, Tally, is_timed, settle_times, settle_values, total_of
from indicator.reading.rows import Rows, read_rows
from indicator.reading.sheet import Sheet
from indicator.reading.sources import TableSource, read_sheets

Source = TableSource | Events
"""A path, folder or glob, a pandas, Polars or Arrow table, a list of these, or Events."""

_CODED = ("user", "item", "action")
_MAX_THREADS = 4
"""One thread parses the file, and it cannot feed more than these."""


@dataclass(frozen=True)
class _Part:
    """One sheet's events, with both readings of what other cells or files may settle."""

    sheet: Sheet
    plan: Plan
    tally: Tally
    times: list[Reading]
    values: list[Reading]


def read_events(source: Source, **options: Any) -> Events:
    """Read and validate a log. The options are those of `InputSettings`."""
    return read_log(source, InputSettings(**options))


def read_log(source: Source, settings: InputSettings) -> Events:
    if isinstance(source, Events):
        return source
    coders = {role: Coder() for role in _CODED}
    parts = list(read_sheets(source, Purpose(settings), partial(_read_sheet, settings, coders)))
    plans = [part.plan for part in parts]
    total = total_of(plans, [part.tally for part in parts])
    timed = is_timed(plans)
    times = _times(parts, total) if timed else np.arange(total.kept, dtype=np.int64)
    values = _values(parts) if any("value" in plan.roles for plan in plans) else None
    pa.default_memory_pool().release_unused()
    users, user_codes = coders["user"].finish(np.int32, in_order=False)
    items, item_codes = coders["item"].finish(np.int32, in_order=True)
    actions, action_codes = coders["action"].finish(np.int8, in_order=True)
    return Events(
        users=users,
        items=items,
        actions=tuple(actions.to_pylist()),
        user=user_codes,
        item=item_codes,
        action=action_codes,
        time=times,
        value=values,
        timed=timed,
        left_out=dict(total.left_out),
    )


def _read_sheet(settings: InputSettings, coders: dict[str, Coder], sheet: Sheet) -> _Part:
    plan = Plan.of(sheet.shape, settings)
    part = _Part(sheet, plan, Tally(), [], [])
    numberings = {role: Numbering() for role in _CODED}
    codes: dict[str, list[Ints]] = {role: [] for role in _CODED}

    def keep(rows: Rows) -> None:
        part.tally.add(rows.tally)
        codes["user"].append(numberings["user"].numbers(rows.user))
        codes["item"].append(numberings["item"].numbers(rows.item))
        used = rows.action.indices.dictionary_encode()
        actions = numberings["action"].numbers(rows.action.dictionary.take(used.dictionary))
        codes["action"].append(actions.astype(np.int8).take(used.indices))
        if rows.time:
            part.times.append(rows.time)
        if rows.value:
            part.values.append(rows.value)

    _each_batch(sheet, plan, keep)
    part.tally.left_out.update(sheet.skipped)
    for role in _CODED:
        ids = numberings.pop(role).ids
        if role != "action" and not sheet.shape.exact:
            # The rule for 17850.0 needs all the ids of one file.
            with plan.blame(role, sheet):
                ids = without_zeros(ids)
        coders[role].add(ids, codes[role])
    return part


def _each_batch(sheet: Sheet, plan: Plan, keep: Callable[[Rows], None]) -> None:
    """This thread reads, others apply the rules, and one more keeps the rows in order. Few wait at once."""
    threads = min(pa.cpu_count(), _MAX_THREADS)
    with ThreadPoolExecutor(threads) as rules, ThreadPoolExecutor(1) as keeper:
        running: deque[Future[None]] = deque()
        for batch in sheet.read(plan.positions):
            if len(batch[0]):
                rows = rules.submit(read_rows, batch, plan, sheet)
                running.append(keeper.submit(lambda done: keep(done.result()), rows))
            if len(running) > threads + 1:
                running.popleft().result()
        for kept in running:
            kept.result()


def _times(parts: list[_Part], total: Tally) -> Ints:
    arrays = []
    for part in parts:
        arrays += _take(part.times, settle_times(part.plan, part.tally, total, part.sheet))
    return joined(arrays, np.int64)


def _values(parts: list[_Part]) -> NDArray[np.float64]:
    arrays = []
    for part in parts:
        if "value" in part.plan.roles:
            arrays += _take(part.values, settle_values(part.plan, part.tally, part.sheet))
        else:
            arrays.append(np.ones(part.tally.kept))
    return joined(arrays, np.float64)


def _take(readings: list[Reading], way: Clue) -> list[NDArray[Any]]:
    """One way of each reading. The list is emptied, to free the other."""
    arrays = [reading.way(way).to_numpy() for reading in readings]
    readings.clear()
    return arrays
