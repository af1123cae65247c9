"""CSV and its relatives."""

import csv
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from indicator.errors import IndicatorError
from indicator.reading.cells import any_of, may_hold, shown
from indicator.reading.header import (
    Purpose,
    Row,
    find_header,
    first_of_table,
    is_comment,
    is_headerless,
    without_comments,
)
from indicator.reading.sheet import Columns, Shape, Sheet
from indicator.reading.text import empty, open_bytes, open_text

HEAD_LINES = 300
_SEPARATORS = ["\t", ";", ",", "|"]
_BLOCK_BYTES = 4 << 20
_BATCH_ROWS = 50_000


@dataclass(frozen=True)
class Layout:
    """How the lines of a file become rows."""

    shape: Shape
    separator: str
    encoding: str
    skip: int
    """Lines before the first row of data."""
    above: int
    """Lines of text above the header."""
    regular: bool
    """False if rows may omit the value, or quotes follow spaces. Arrow reads neither."""


def open_delimited(path: Path, name: str, purpose: Purpose) -> Sheet:
    with open_text(path, purpose.settings.encoding) as text:
        layout = find_layout(list(islice(text, HEAD_LINES)), name, purpose)
    skipped = Counter({"above the header": layout.above})
    return Sheet(
        layout.shape, partial(_read, path, layout, skipped), partial(_numbered, path, layout), skipped
    )


def find_layout(lines: Sequence[str], name: str, purpose: Purpose) -> Layout:
    """The layout of a file that starts with these lines."""
    if not any(line.strip() for line in lines):
        raise empty(name)
    if "\0" in lines[0]:
        raise UnicodeError("line 1 holds a NUL byte")
    # Titles above the header have separators of their own, or none.
    start = find_header([_cells(line, _separator([line])) for line in lines], purpose)
    if start is not None:
        return _layout(lines, start, _separator([lines[start]]), name, purpose, headerless=False)
    separator = _separator([line for line in lines if line.strip() and not is_comment(line)])
    rows = [_cells(line, separator) for line in lines]
    start = first_of_table(rows)
    headerless = is_headerless(rows[start:], purpose, name)
    return _layout(lines, start, separator, name, purpose, headerless=headerless)


def _layout(
    lines: Sequence[str], start: int, separator: str, name: str, purpose: Purpose, *, headerless: bool
) -> Layout:
    """The layout of a table whose header or first row is at `start`."""
    regular = not _spaces_before_quotes(lines[start:], separator)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    if headerless:
        widths = [len(row) for row in without_comments(reader)]
        # The first row may omit the value that others have.
        width = 3 if widths[0] == 2 and 3 in widths else widths[0]
        columns = [str(number) for number in range(1, width + 1)]
        regular = regular and len(set(widths)) == 1
        skip = start
    else:
        columns = [cell.strip() for cell in next(reader)]
        skip = start + reader.line_num
    shape = Shape(name, columns, exact=False, headerless=headerless, semicolons=separator == ";")
    above = sum(bool(line.strip()) for line in lines[:start])
    return Layout(shape, separator, purpose.settings.encoding, skip, above, regular)


def parse(
    stream: pa.NativeFile, layout: Layout, skip: int, skipped: Counter[str]
) -> Iterator[pa.RecordBatch]:
    """The rows of a regular file as text, without comments and repeated headers."""
    ragged: list[pyarrow.csv.InvalidRow] = []

    def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
        if reason := _reason_to_skip(row.text, layout):
            skipped[reason] += 1
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(len(layout.shape.columns))]
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=_BLOCK_BYTES,
        skip_rows=skip,
        column_names=names,
        encoding=layout.encoding,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=layout.separator, newlines_in_values=True, invalid_row_handler=on_other_width
    )
    converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        for batch in pyarrow.csv.open_csv(stream, reading, parsing, converting):
            yield _data_rows(batch, layout, skipped)
    except pa.ArrowInvalid as error:
        if ragged:
            raise _ragged(layout, f"at {shown(ragged[0].text)}", ragged[0].actual_columns) from None
        if "UTF8" in str(error):
            raise UnicodeError(str(error)) from None
        raise


def spans_lines(batch: pa.RecordBatch) -> bool:
    """Whether a cell holds a line break."""
    return any(may_hold(column, b"\n", b"\r") for column in batch.columns)


def _read(path: Path, layout: Layout, skipped: Counter[str], positions: Sequence[int]) -> Iterator[Columns]:
    multiline = False
    for batch in _batches(path, layout, skipped):
        multiline = multiline or spans_lines(batch)
        yield batch.select(positions).columns
    if multiline:
        # A stray quote swallows the rows after it, and only a strict reader tells that from a long cell.
        _check(path, layout, strict=True)


def _batches(path: Path, layout: Layout, skipped: Counter[str]) -> Iterator[pa.RecordBatch]:
    if not layout.regular:
        rows = (row for _, row in _rows(path, layout, skipped))
        while batch := list(islice(rows, _BATCH_ROWS)):
            columns = [pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)]
            yield _data_rows(pa.record_batch(columns, names=layout.shape.columns), layout, skipped)
    elif next(_rows(path, layout, Counter()), None):
        try:
            with open_bytes(path) as stream:
                yield from parse(stream, layout, layout.skip, skipped)
        except (IndicatorError, pa.ArrowInvalid):
            _check(path, layout, strict=False)  # Arrow counts rows, but a message needs the line.
            raise


def _rows(
    path: Path, layout: Layout, skipped: Counter[str], *, strict: bool = False
) -> Iterator[tuple[int, Row]]:
    """Each row with the number of its first line."""
    width = len(layout.shape.columns)
    may_omit_value = layout.shape.headerless and width == 3 and not layout.regular
    with open_text(path, layout.encoding) as text:
        lines = islice(text, layout.skip, None)
        reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=strict)
        line = layout.skip + 1
        try:
            for row in reader:
                if may_omit_value and len(row) == 2:
                    row.append("")
                if strict and any(_holds_rows(cell, layout) for cell in row):
                    raise csv.Error
                if len(row) == width:
                    yield line, row
                elif reason := _reason_to_skip(layout.separator.join(row), layout):
                    skipped[reason] += bool(row)
                else:
                    raise _ragged(layout, f"line {line}", len(row))
                line = layout.skip + reader.line_num + 1
        except csv.Error:
            raise IndicatorError(
                f"{layout.shape.name}, line {line}: a quote opens a cell and does not close it. "
                'Put the cell in quotes and write each quote inside it as "".'
            ) from None


def _holds_rows(cell: str, layout: Layout) -> bool:
    """Whether a cell is whole rows of the table, caught between two quotes that were meant as text."""
    counts = [line.count(layout.separator) for line in cell.splitlines() if line]
    per_row = len(layout.shape.columns) - 1
    return len(counts) > 2 and per_row > 0 and {counts[0] + counts[-1], *counts[1:-1]} == {per_row}


def _check(path: Path, layout: Layout, *, strict: bool) -> None:
    for _ in _rows(path, layout, Counter(), strict=strict):
        pass


def _numbered(path: Path, layout: Layout, column: int) -> Iterator[tuple[str, object]]:
    for line, row in _rows(path, layout, Counter()):
        yield f"line {line}", row[column]


def _data_rows(batch: pa.RecordBatch, layout: Layout, skipped: Counter[str]) -> pa.RecordBatch:
    if layout.shape.headerless:
        reason, drop = "comment", pc.starts_with(pc.ascii_ltrim_whitespace(batch.column(0)), "#")
    else:
        # Files joined end to end repeat their header. Its byte-order mark then keeps the first name's quotes.
        is_possible = may_hold(batch.column(0), layout.shape.columns[0].encode())
        reason, drop = "repeated header", pa.repeat(is_possible, len(batch))
        for column, name in zip(batch.columns, layout.shape.columns, strict=True):
            if any_of(drop):
                drop = pc.and_(drop, pc.equal(pc.utf8_trim(column, ' "\ufeff'), name))
    skipped[reason] += drop.true_count
    return batch.filter(pc.invert(drop)) if drop.true_count else batch


def _reason_to_skip(text: str, layout: Layout) -> str | None:
    """Why a row of another width holds no data. Under a header, an id may start with #."""
    if not text.replace(layout.separator, "").strip():
        return "empty"
    if is_comment(text) and (layout.shape.headerless or text.startswith("# ")):
        return "comment"
    return None


def _ragged(layout: Layout, place: str, width: int) -> IndicatorError:
    return IndicatorError(
        f"{layout.shape.name}, {place}: the row has {width} cells, not {len(layout.shape.columns)}. "
        f"Complete or remove it, or put quotes around a cell that holds {layout.separator!r}."
    )


def _spaces_before_quotes(lines: Sequence[str], separator: str) -> bool:
    cells = (cell for line in lines for cell in _cells(line, separator, skip_spaces=False))
    return any(cell.startswith(' "') for cell in cells)


def _separator(lines: Sequence[str]) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = _SEPARATORS
    sample = "\n".join(line.strip("\r\n")[:1000] for line in lines)
    with suppress(csv.Error):
        return sniffer.sniff(sample, "".join(_SEPARATORS)).delimiter
    # The sniffer gives up on rows of different widths, and on a single column.
    return _separator(lines[:1]) if len(lines) > 1 else ","


def _cells(line: str, separator: str, *, skip_spaces: bool = True) -> Row:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=skip_spaces), [])
