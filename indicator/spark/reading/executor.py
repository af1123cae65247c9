"""What Spark's tasks do: plan each text file from its first lines, and apply the local reader's rules."""

import pickle
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.errors import IndicatorError
from indicator.reading.cleaning import NOBODY
from indicator.reading.columns import Purpose
from indicator.reading.delimited import Delimited, open_delimited
from indicator.reading.files import File, format_of, partition_of
from indicator.reading.formats import KEYS_WITHIN, InMemory, Records, open_records
from indicator.reading.rows import STATUSES, Cells, SheetPlan, Tally, read_rows, valid_ids
from indicator.reading.rules import composed, may_hold
from indicator.settings import InputSettings
from indicator.spark.reading.files import Found, unsupported

OUTPUT = pa.schema(
    dict.fromkeys(("user", "item", "action", "user_as_written", "item_as_written"), pa.string())
    | {"time": pa.int64(), "value": pa.float64(), "order": pa.int64(), "cancelled": pa.int8()}
    | {"file": pa.int32(), "report": pa.binary()}
)
"""A row of the log or, if `report` is set, a pickled Report on a part of the file."""

_CHUNK_ROWS = 200_000
_POSITIONS = 2**50


@dataclass
class Report:
    """What one task saw in one file."""

    tally: Tally
    findings: Counter[str] = field(default_factory=Counter)
    """Counts that tell the driver which of its slower steps the log needs."""
    usual_forms: dict[str, str] = field(default_factory=dict)
    error: IndicatorError | None = None


def plan_task(
    files: Mapping[str, Found], settings: InputSettings, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """From batches of a file's URI and a line: each file's SheetPlan or error, or None if it is Parquet."""
    for uri, runs in groupby(_runs(batches, keys=1), lambda run: run[0][0].as_py()):
        lines = (line for run in runs for line in run[1][:KEYS_WITHIN].to_pylist())
        try:
            outcome: object = _plan(files[uri], b"\n".join(islice(lines, KEYS_WITHIN)) + b"\n", settings)
        except IndicatorError as error:
            outcome = error
        yield pa.record_batch({"uri": [uri], "outcome": [pickle.dumps(outcome)]})


def _plan(found: Found, head: bytes, settings: InputSettings) -> SheetPlan | None:
    file, kind = File(found.name, head, settings.encoding), format_of(found.path, head)
    if kind == "parquet":
        return None
    if kind not in ("csv", "json") or head.lstrip().startswith(b"[") * (kind == "json"):
        raise unsupported(found.name, "a JSON array" if kind == "json" else "files of this format")
    sheet = (open_records if kind == "json" else open_delimited)(file, Purpose(settings))
    _refuse_line_breaks(sheet, pa.array(head.splitlines()))
    plan = SheetPlan.of(replace(sheet, partition=partition_of(found.path)), settings)
    assert isinstance(plan.sheet, Delimited | Records)
    return replace(plan, sheet=replace(plan.sheet, file=replace(file, content=b"")))


def filled_output(plans: Sequence[SheetPlan]) -> pa.Schema:
    """The columns of OUTPUT that these files can fill. Spark caches an empty one as slowly as any."""
    roles = {"cancelled" if role in STATUSES else role for plan in plans for role in plan.roles}
    empty = {"value", "order", "cancelled"} - roles
    if all(plan.sheet.exact for plan in plans):
        empty |= {"user_as_written", "item_as_written"}
    return pa.schema(column for column in OUTPUT if column.name not in empty)


def read_task(
    plans: Mapping[str, tuple[int, SheetPlan]],
    file_count: int,
    schema: pa.Schema,
    empty: Tally,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Each batch holds a file's URI, where its block starts, a row number, and a line or the typed cells."""
    reports: dict[int, Report] = defaultdict(lambda: Report(empty.fresh()))
    lines_read: Counter[tuple[int, int]] = Counter()
    for chunk in _chunks(batches):
        (number, plan), block = plans[chunk[0][0].as_py()], chunk[1][0].as_py()
        # A block has no more lines than bytes, so these positions stay below the next block's.
        position = block + lines_read[number, block]
        lines_read[number, block] += len(chunk)
        try:
            plan = _on_chunk(plan, chunk.columns[3:], is_first=position == 0)
            places = (
                chunk[2].to_numpy() if isinstance(plan.sheet, InMemory) else position + np.arange(len(chunk))
            )
            places = places + number * (_POSITIONS // file_count)
            for cells in plan.batches():
                rows = _read(cells, plan, reports[number])
                count = len(rows["user"])
                defaults = {"file": pa.repeat(number, count), "time": pa.array(places[:count])}
                yield _output(schema, count, **defaults | rows)
                places = places[count:]
            reports[number].tally.left_out.update(plan.sheet.skipped)
        except IndicatorError as error:
            # Raised here, it would reach the driver as a Java stack trace, after three retries.
            reports[number].error = error
            break
    for number, report in reports.items():
        yield _output(schema, 1, file=pa.array([number]), report=pa.array([pickle.dumps(report)]))


def _on_chunk(plan: SheetPlan, columns: Sequence[pa.Array], *, is_first: bool) -> SheetPlan:
    """The plan of a file, with this chunk as its sheet's content."""
    sheet = plan.sheet
    if isinstance(sheet, InMemory):
        stored = [position for position in plan.roles.values() if position < len(sheet.columns)]
        table = dict.fromkeys(range(len(sheet.columns)), pa.nulls(len(columns[0]))) | dict(
            zip(stored, columns, strict=True)
        )
        return replace(
            plan, sheet=replace(sheet, table=pa.table(list(table.values()), sheet.columns), first_row=None)
        )
    assert isinstance(sheet, Delimited | Records)
    _refuse_line_breaks(sheet, columns[0])
    file = replace(sheet.file, content=b"\n".join(columns[0].to_pylist()) + b"\n")
    sheet = replace(sheet, file=file, skipped=sheet.skipped.copy() if is_first else Counter())
    return replace(
        plan, sheet=replace(sheet, skip=0) if isinstance(sheet, Delimited) and not is_first else sheet
    )


def _refuse_line_breaks(sheet: Delimited | Records, lines: pa.Array) -> None:
    """Spark may cut a file between any two lines."""
    if isinstance(sheet, Delimited) and may_hold(lines, b'"'):
        separator = re.escape(sheet.separator)
        cell = f'("([^"]|"")*" *|[^"{separator}][^{separator}]*|)'
        if pc.match_substring_regex(lines, f'^({cell}{separator})*"([^"]|"")*$').true_count:
            raise unsupported(sheet.file.name, "cells with line breaks or unclosed quotes")


def _read(cells: Cells, plan: SheetPlan, report: Report) -> Cells:
    rows = read_rows(cells, plan, report.tally)
    report.tally.add(report.tally.fresh(), plan)  # It checks the limit on actions.
    for role in "user", "item":
        coded = rows[role].dictionary_encode()
        with plan.blame(role):
            ids = valid_ids(coded.dictionary, role, plan)
        rows[role], written = ids.take(coded.indices), pc.utf8_trim_whitespace(coded.dictionary)
        if not plan.sheet.exact and pc.not_equal(ids, written).true_count:
            rows[f"{role}_as_written"] = written.take(coded.indices)
            report.findings[f"{role} with zeros"] += 1
        is_suspect = pc.match_substring_regex(ids, NOBODY[role])
        report.findings[f"{role} like nobody"] += is_suspect.take(coded.indices).true_count
        report.findings[role] += len(coded) - rows[role].null_count
        report.usual_forms |= composed(ids)
    report.findings["gaps"] += sum(
        rows[role].null_count for role in ("user", "time", "cancelled") if role in rows
    )
    report.findings["returns"] += pc.less(rows["value"], 0).true_count if "value" in rows else 0
    return rows


def _runs(batches: Iterable[pa.RecordBatch], *, keys: int) -> Iterator[pa.RecordBatch]:
    """The batches, cut wherever one of the first columns changes."""
    for batch in batches:
        ends = sorted(
            {end for key in batch.columns[:keys] for end in pc.run_end_encode(key).run_ends.to_pylist()}
        )
        yield from (batch[start:end] for start, end in zip([0, *ends], ends, strict=False))


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Rows of one block of one file. Spark's batches are too small for the rules to be quick."""
    for _, runs in groupby(_runs(batches, keys=2), lambda run: (run[0][0].as_py(), run[1][0].as_py())):
        waiting: list[pa.RecordBatch] = []
        for run in runs:
            if sum(map(len, waiting)) >= _CHUNK_ROWS:
                yield pa.concat_batches(waiting)
                waiting = []
            waiting.append(run)
        yield pa.concat_batches(waiting)


def _output(schema: pa.Schema, count: int, **columns: pa.Array) -> pa.RecordBatch:
    arrays = [columns.get(column.name, pa.nulls(count)).cast(column.type) for column in schema]
    return pa.record_batch(arrays, schema=schema)
