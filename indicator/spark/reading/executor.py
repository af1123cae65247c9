"""Turn the lines or Parquet rows of one Spark task into events and reports."""

import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Ints
from indicator.errors import IndicatorError
from indicator.reading.delimited import Layout, parse, spans_lines
from indicator.reading.header import Purpose
from indicator.reading.ids import split_zeros
from indicator.reading.plan import Tally
from indicator.reading.records import columns_of, parse_line
from indicator.reading.rows import read_rows
from indicator.reading.sheet import Columns
from indicator.reading.text import explained
from indicator.spark.reading.planning import LogFile, path_of_uri, unsupported

OUTPUT = pa.schema(
    {
        "file": pa.int32(),
        "user": pa.string(),
        "item": pa.string(),
        "action": pa.string(),
        "time": pa.int64(),
        "month_first": pa.int64(),
        "user_zeros": pa.int16(),
        "item_zeros": pa.int16(),
        "report": pa.binary(),
    }
)
"""A row is an event or, if `report` is set, a pickled Report on a part of the file."""

_CHUNK_ROWS = 200_000
_POSITIONS = 2**50


@dataclass
class Report:
    """What one task saw in one file."""

    tally: Tally = field(default_factory=Tally)
    zeros: dict[str, set[int]] = field(default_factory=dict)
    """For users and items, with how many zeros after a point the file spells whole numbers."""
    error: str | None = None


def read_task(
    files: Mapping[int, LogFile], file_count: int, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Each batch holds a path, a position (a text block's first byte, or a Parquet row) and the data."""
    numbers = {_path_of(file.location): number for number, file in files.items()}
    reports: dict[int, Report] = defaultdict(Report)
    lines_read: dict[tuple[int, int], int] = defaultdict(int)
    for path, run in _runs(batches, by_block=next(iter(files.values())).stored is None):
        number = numbers[path_of_uri(path)] if len(files) > 1 else next(iter(files))
        file, report = files[number], reports[number]
        try:
            with explained(file.plan.shape.name, file.plan.settings.encoding):
                if file.stored is None:
                    start = run.column(1)[0].as_py()
                    columns = _from_lines(run.column(2), file, start, lines_read[number, start], report.tally)
                    # A block has no more lines than bytes, so these stay below the next block's.
                    positions: Ints = start + lines_read[number, start] + np.arange(len(columns[0]))
                    lines_read[number, start] += len(run)
                else:
                    columns = list(map(_as_local, run.columns[2:], file.types))
                    positions = run.column(1).to_numpy().astype(np.int64)
                if len(positions):
                    file_start = number * (_POSITIONS // file_count)
                    yield _events(number, file, columns, file_start + positions, report)
        except IndicatorError as error:
            # Raised here, it would reach the driver as a Java stack trace, after three retries.
            report.error = str(error)
            break
    for number, report in reports.items():
        yield _output(1, file=pa.array([number]), report=pa.array([pickle.dumps(report)]))


def _path_of(location: str) -> str:
    """A Hadoop path, which is not escaped, as `path_of_uri` gives it."""
    return location.split(":", 1)[1].removeprefix("//")


def _runs(batches: Iterable[pa.RecordBatch], *, by_block: bool) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Rows of one file and one text block, in chunks. Spark's batches are too small for the rules."""
    waiting: list[pa.RecordBatch] = []
    current = ("", 0)
    count = 0
    for batch in batches:
        keys = batch.columns[: 2 if by_block else 1]
        ends = sorted({end for key in keys for end in pc.run_end_encode(key).run_ends.to_pylist()})
        for start, end in zip([0, *ends], ends, strict=False):
            source = keys[0][start].as_py(), keys[1][start].as_py() if by_block else 0
            if waiting and (source != current or count >= _CHUNK_ROWS):
                yield current[0], pa.concat_batches(waiting)
                waiting, count = [], 0
            waiting.append(batch.slice(start, end - start))
            current = source
            count += end - start
    if waiting:
        yield current[0], pa.concat_batches(waiting)


def _as_local(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Spark has no nanoseconds, so it reads such times as whole numbers."""
    return cells.cast(kind) if pa.types.is_timestamp(kind) and kind.unit == "ns" else cells


def _from_lines(lines: pa.Array, file: LogFile, start: int, lines_before: int, tally: Tally) -> Columns:
    plan = file.plan
    if file.layout is None:
        texts = (line.decode(plan.settings.encoding) for line in lines.to_pylist())
        records = [parse_line(text, plan.shape.name) for text in texts if text.strip()]
        return columns_of(records, plan.shape, plan.positions, Purpose(plan.settings))
    if start == 0 and lines_before == 0:
        tally.left_out["above the header"] += file.layout.above
    top = max(0, file.layout.skip - lines_before) if start == 0 else 0
    rows = _parse_csv(lines.slice(top), file.layout, tally)
    return [rows.column(position) for position in plan.positions]


def _parse_csv(lines: pa.Array, layout: Layout, tally: Tally) -> pa.RecordBatch:
    # One more row shows whether the last line left a quote open.
    closing = layout.separator.join("~" * len(layout.shape.columns)).encode()
    lines = pa.concat_arrays([lines.cast(pa.large_binary()), pa.array([closing], pa.large_binary())])
    one_list = pa.LargeListArray.from_arrays([0, len(lines)], lines)
    text = pc.binary_join(one_list, pa.scalar(b"\n", lines.type))[0].as_buffer()
    broken = unsupported(layout.shape.name, "cells with line breaks or unclosed quotes")
    try:
        batches = list(parse(pa.BufferReader(text), layout, 0, tally.left_out))
    except IndicatorError:
        # Where Spark cut such a cell in two, each half looks like a ragged row.
        quotes = pc.count_substring(lines, '"').to_numpy()
        if np.any(quotes % 2):
            raise broken from None
        raise
    if any(map(spans_lines, batches)):
        raise broken
    rows = pa.concat_batches(batches)
    return rows.slice(0, len(rows) - 1)


def _events(number: int, file: LogFile, columns: Columns, positions: Ints, report: Report) -> pa.RecordBatch:
    rows = read_rows(columns, file.plan)
    report.tally.add(rows.tally)
    output = {"action": rows.action, "user": rows.user, "item": rows.item}
    if not file.plan.shape.exact:
        for role in ("user", "item"):
            whole, zeros = split_zeros(output[role])
            output[role], output[f"{role}_zeros"] = whole, zeros
            report.zeros.setdefault(role, set()).update(zeros.drop_null().unique().to_pylist())
    output["time"] = rows.time.first if rows.time else pa.array(positions).filter(rows.kept)
    if rows.time and "either" in rows.time.clues:
        output["month_first"] = rows.time.second
    count = rows.tally.kept
    return _output(count, file=pa.repeat(number, count), **output)


def _output(count: int, **columns: pa.Array) -> pa.RecordBatch:
    arrays = [columns.get(column.name, pa.nulls(count)).cast(column.type) for column in OUTPUT]
    return pa.record_batch(arrays, schema=OUTPUT)
