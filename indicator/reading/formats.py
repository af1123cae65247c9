"""JSON, Parquet, workbooks and tables in memory."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from python_calamine import CalamineWorkbook

from indicator.errors import IndicatorError, shown
from indicator.reading.columns import ROLES, Purpose, candidates, column_names, find_header, find_table
from indicator.reading.files import BATCH_ROWS, Columns, EmptyError, File, Sheet
from indicator.reading.rules import TEXT, column_of, only, text_of

KEYS_WITHIN = 1_000
"""Records at the top of a log whose keys are its columns."""
MAX_ARRAY = 500 << 20
_HEAD_ROWS = 100
_UTC = pa.timestamp("us", "UTC")


@dataclass(frozen=True, kw_only=True)
class Records(Sheet):
    purpose: Purpose

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        names = [self.columns[position] for position in positions]
        records = (record for _, record in _records(self.file))
        while batch := list(islice(records, rows // 2)):
            keys, settings = list(set().union(*batch)), self.purpose.settings
            for role in ROLES:
                if candidates(role, keys, settings) and not candidates(role, self.columns, settings):
                    problem = f"the key for the {role} is missing from the first {KEYS_WITHIN:,} records."
                    raise self.file.error(f"{problem} Add it to the first, or pass --{role}-column none.")
            with self.file.explained():
                yield [column_of([record.get(name) for record in batch]) for name in names]

    def cells(self, column: int) -> Iterator[tuple[str, object]]:
        return ((place, text_of(record.get(self.columns[column]))) for place, record in _records(self.file))


def open_records(file: File, purpose: Purpose) -> Records:
    head = [record for _, record in islice(_records(file), None if purpose.catalogue else KEYS_WITHIN)]
    keys = list(dict.fromkeys(chain.from_iterable(head)))
    if not keys:
        raise EmptyError(file.name)
    nested = [key for key in keys if any(isinstance(record.get(key), list | dict) for record in head)]
    return Records(columns=keys, nested=nested, file=file, purpose=purpose)


def _records(file: File) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each object with its place. Unlike faster parsers, Python's keeps long numbers and mixed types."""
    with file.explained(), file.text() as text:
        start = text.read(4096)
        array = start + text.read(MAX_ARRAY) if start.lstrip().startswith("[") else ""
    if len(array) > MAX_ARRAY:
        raise file.error(f"the array is over the limit of {MAX_ARRAY >> 20} MB. Use JSON Lines.")
    advice = 'Write an object such as {"user": "a", "item": "b"} on each line, or one array of them.'
    number = 0
    try:
        for number, content in enumerate(json.loads(array) if array else file.lines(), 1):
            if array or content.strip():
                place = f", record {number}" if array else file.place(number)
                if not isinstance(record := content if array else json.loads(content), dict):
                    raise IndicatorError(f"{file.name}{place}: {shown(record)} is not an object. {advice}")
                yield place, record
    except (ValueError, RecursionError) as error:
        raise file.error(f"this is not whole JSON. {advice}", number or getattr(error, "lineno", 1)) from None


@dataclass(frozen=True, kw_only=True)
class Parquet(Sheet):
    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        names = [self.columns[position] for position in positions]
        options = {"pre_buffer": False, "buffer_size": 1 << 20, "coerce_int96_timestamp_unit": "us"}
        with self.file.explained(), pq.ParquetFile(self.file.content, **options) as file:
            # Spark writes times as INT96, which are UTC although Arrow gives them no zone.
            instants = {column.path for column in file.schema if column.physical_type == "INT96"}
            for batch in file.iter_batches(rows, columns=names, use_threads=False):
                yield [batch[name].cast(_UTC) if name in instants else _plain(batch[name]) for name in names]


@dataclass(frozen=True, kw_only=True)
class InMemory(Sheet):
    table: Any
    """Of Arrow or pandas. Only the columns in use are converted: others may hold what Arrow refuses."""

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        for start in range(0, len(self.table), rows):
            with self.file.explained():
                yield [_plain(self._slice(position, slice(start, start + rows))) for position in positions]

    def _slice(self, position: int, rows: slice) -> pa.Array:
        if isinstance(self.table, pa.Table):
            return self.table[position][rows]
        series = self.table.iloc[rows, position]
        try:
            return pa.array(series, from_pandas=True)
        except pa.ArrowException, OverflowError:
            return column_of(series.astype(object).where(series.notna(), None).tolist())


def open_parquet(file: File, _: Purpose) -> Parquet:
    with file.explained():
        schema = pq.read_schema(file.content)
    return Parquet(columns=schema.names, nested=_nested_in(schema), file=file)


def open_table(source: Any, name: str = "The table") -> InMemory:
    """A pandas, Polars or Arrow table."""
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        indexes = [index for index in source.index.names if index is not None and index not in source.columns]
        frame = source.reset_index(indexes) if indexes else source
        return InMemory(file=File(name), columns=list(map(str, frame.columns)), table=frame)
    try:
        table = pa.table(source)
    except TypeError, ValueError:
        advice = "Pass a path, a list of paths, or a pandas, Polars or Arrow table."
        raise IndicatorError(f"A {type(source).__name__} cannot be read. {advice}") from None
    return InMemory(file=File(name), columns=table.column_names, nested=_nested_in(table.schema), table=table)


def open_workbook(file: File, purpose: Purpose) -> Iterator[InMemory]:
    """Each worksheet with a known header or, if none has one, the first that is not empty."""
    tables: dict[str, list[list[str]]] = {}
    with file.explained(), file.open() as stream, CalamineWorkbook.from_filelike(stream) as workbook:
        for title in workbook.sheet_names:
            if cells := workbook.get_sheet_by_name(title, load_merged_cells=False).to_python(False):
                name = f"{file.name}, sheet {shown(title)}"
                tables[name] = [[text_of(cell) or "" for cell in row] for row in cells]
    known = [name for name, rows in tables.items() if find_header(rows[:_HEAD_ROWS], purpose) is not None]
    chosen = {name: tables.pop(name) for name in known or list(tables)[:1]}
    skipped = Counter({"on another sheet": sum(map(len, tables.values()))})
    for name, rows in chosen.items():
        start, headerless = find_table(rows[:_HEAD_ROWS], purpose, name)
        header, skip = column_names(rows[start], headerless), start if headerless else start + 1
        table = pa.table([pa.array(cells[1:], TEXT) for cells in zip_longest(header, *rows[skip:])], header)
        skipped["above the header"] = sum(map(any, rows[:start]))
        sheet = InMemory(file=File(name), columns=header, table=table, skipped=skipped, first_row=skip + 1)
        yield replace(sheet, exact=False, headerless=headerless)
        skipped = Counter()


def _nested_in(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if pa.types.is_nested(field.type)]


def _plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, with one type for text, null for NaN, and none of the encodings of Polars and pandas."""
    is_coded = pa.types.is_dictionary(cells.type)
    kind = cells.type.value_type if is_coded else cells.type
    kind = TEXT if kind in (pa.string(), pa.string_view(), pa.null()) else kind
    cells = (cells.cast(pa.dictionary(cells.type.index_type, kind)) if is_coded else cells).cast(kind)
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return only(cells, pc.invert(pc.is_nan(cells))) if pa.types.is_floating(kind) else cells
