"""JSON, Parquet, workbooks and tables in memory."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from indicator.errors import IndicatorError, shown
from indicator.reading.cells import TEXT, column_of, text_of
from indicator.reading.columns import (
    HEADER_WITHIN,
    SPELLINGS,
    Purpose,
    Row,
    candidates,
    find_header,
    find_table,
)
from indicator.reading.files import BATCH_ROWS, Columns, EmptyError, File, Sheet, unreadable

KEYS_WITHIN = 1_000
"""Records at the top of a log whose keys are its columns."""
MAX_ARRAY = 500 << 20


@dataclass(frozen=True, kw_only=True)
class Records(Sheet):
    file: File
    purpose: Purpose

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        names = [self.columns[position] for position in positions]
        records = (record for _, record in _records(self.file))
        while batch := list(islice(records, rows // 2)):
            keys, settings = list(set().union(*batch)), self.purpose.settings
            for role in SPELLINGS:
                if candidates(role, keys, settings) and not candidates(role, self.columns, settings):
                    raise IndicatorError(
                        f"{self.name}: the key for the {role} is missing from the first {KEYS_WITHIN:,} "
                        f"records. Add it to the first, or pass --{role}-column none."
                    )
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
    return Records(name=file.name, columns=keys, nested=nested, file=file, purpose=purpose)


def _records(file: File) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, value in _values(file):
        if not isinstance(value, dict):
            example = '{"user": "a", "item": "b"}'
            raise IndicatorError(f"{file.name}{place}: {shown(value)} is not an object such as {example}.")
        yield place, value


def _values(file: File) -> Iterator[tuple[str, object]]:
    """Unlike faster parsers, Python's keeps whole numbers of any length and columns of mixed types."""
    with file.explained(), file.text() as text:
        start = text.read(4096)
        array = start + text.read(MAX_ARRAY) if start.lstrip().startswith("[") else ""
    if len(array) > MAX_ARRAY:
        raise file.error(1, f"the array is over the limit of {MAX_ARRAY >> 20} MB. Use JSON Lines.")
    line = 0
    try:
        if array:
            yield from ((f", record {number}", value) for number, value in enumerate(json.loads(array), 1))
        for line, content in enumerate(() if array else file.lines(), 1):
            if content.strip():
                yield file.place(line), json.loads(content)
    except (ValueError, RecursionError) as error:
        problem = "this is not whole JSON. Write one object on each line, or one array of objects."
        raise file.error(line or getattr(error, "lineno", 1), problem) from None


_UTC = pa.timestamp("us", "UTC")


@dataclass(frozen=True, kw_only=True)
class Parquet(Sheet):
    file: File

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        names = [self.columns[position] for position in positions]
        options = {"pre_buffer": False, "buffer_size": 1 << 20, "coerce_int96_timestamp_unit": "us"}
        with self.file.explained(), pq.ParquetFile(self.file.content, **options) as file:
            # Spark writes times as INT96, which are UTC although Arrow gives them no zone.
            instants = {column.path for column in file.schema if column.physical_type == "INT96"}
            for batch in file.iter_batches(rows, columns=names, use_threads=False):
                yield [batch[name].cast(_UTC) if name in instants else plain(batch[name]) for name in names]


@dataclass(frozen=True, kw_only=True)
class InMemory(Sheet):
    table: Any
    """Of Arrow or pandas."""
    first_row: int | None = 1
    """None on Spark, where a task has only some of the rows."""

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        for start in range(0, len(self.table), rows):
            with File(self.name, b"").explained():
                yield [plain(self._slice(position, slice(start, start + rows))) for position in positions]

    def cells(self, column: int) -> Iterator[tuple[str, object]]:
        cells = self._slice(column, slice(None)).to_pylist() if self.first_row else []
        return ((f", row {number}", cell) for number, cell in enumerate(cells, self.first_row or 0))

    def _slice(self, position: int, rows: slice) -> pa.Array:
        """Of a data frame, only the columns in use are converted: others may hold what Arrow refuses."""
        if isinstance(self.table, pa.Table):
            return self.table[position][rows]
        series = self.table.iloc[rows, position]
        try:
            return pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            return column_of(series.astype(object).where(series.notna(), None).tolist())


def open_parquet(file: File) -> Parquet:
    with file.explained():
        schema = pq.read_schema(file.content)
    return Parquet(name=file.name, columns=schema.names, nested=_nested_in(schema), file=file)


def open_table(source: Any, name: str = "The table") -> InMemory:
    """A pandas, Polars or Arrow table."""
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        indexes = [index for index in source.index.names if index is not None and index not in source.columns]
        frame = source.reset_index(indexes) if indexes else source
        return InMemory(name=name, columns=list(map(str, frame.columns)), table=frame)
    try:
        table = pa.table(source)
    except (TypeError, ValueError):
        advice = "Pass a path, a list of paths, or a pandas, Polars or Arrow table."
        raise IndicatorError(f"A {type(source).__name__} cannot be read. {advice}") from None
    return InMemory(name=name, columns=table.column_names, nested=_nested_in(table.schema), table=table)


def open_workbook(file: File, purpose: Purpose) -> list[InMemory]:
    """Each worksheet with a known header or, if none has one, the first that is not empty."""
    from python_calamine import CalamineError, CalamineWorkbook

    tables: dict[str, Sequence[Row]] = {}
    try:
        with file.explained(), file.open() as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            for title in workbook.sheet_names:
                worksheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
                rows = [[text_of(cell) or "" for cell in row] for row in worksheet.to_python(False)]
                if rows:
                    tables[f"{file.name}, sheet {shown(title)}"] = rows
    except CalamineError as error:
        raise unreadable(file.name, error) from None
    if not tables:
        raise EmptyError(file.name)
    headers = {name: find_header(rows[:HEADER_WITHIN], purpose) for name, rows in tables.items()}
    starts = {name: (start, False) for name, start in headers.items() if start is not None}
    first = next(iter(tables))
    starts = starts or {first: find_table(tables[first][: 2 * HEADER_WITHIN], purpose, first)}
    sheets = [_worksheet(name, tables.pop(name), *start) for name, start in starts.items()]
    sheets[0].skipped["on another sheet"] = sum(map(len, tables.values()))
    return sheets


def _worksheet(name: str, rows: Sequence[Row], start: int, headerless: bool) -> InMemory:
    header = [str(number) if headerless else cell.strip() for number, cell in enumerate(rows[start], 1)]
    skip = start if headerless else start + 1
    columns = [pa.array(cells[1:], TEXT) for cells in zip_longest(header, *rows[skip:])]
    return InMemory(
        name=name,
        columns=header,
        exact=False,
        headerless=headerless,
        skipped=Counter({"above the header": sum(map(any, rows[:start]))}),
        table=pa.table(columns, header),
        first_row=skip + 1,
    )


def _nested_in(schema: pa.Schema) -> list[str]:
    return [field.name for field in schema if pa.types.is_nested(field.type)]


def plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without the encodings that Polars and pandas choose."""
    if pa.types.is_dictionary(cells.type):
        kind = TEXT if pa.types.is_string_view(cells.type.value_type) else cells.type.value_type
        cells = cells.cast(pa.dictionary(cells.type.index_type, kind)).cast(kind)
    if pa.types.is_string_view(cells.type) or pa.types.is_null(cells.type):
        cells = cells.cast(TEXT)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
