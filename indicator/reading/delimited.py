"""CSV and its relatives. Arrow parses the rows; Python's csv finds the header, and the line of a fault."""

import csv
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from indicator.errors import IndicatorError
from indicator.reading.columns import Purpose, Row, column_names, find_header, find_table, is_data, width
from indicator.reading.files import BATCH_ROWS, MAX_ROW, Columns, EmptyError, File, Sheet
from indicator.reading.rules import TEXT, may_hold

HEAD_LINES = 300
WHOLE_LINES = "\x1f"
"""The separator of a file that a query splits."""
_OPEN_QUOTE = 'a quote opens a cell and does not close it. Quote the cell, and write each quote in it as "".'


@dataclass(frozen=True, kw_only=True)
class Delimited(Sheet):
    skip: int = 0
    """Lines before the first row of data."""
    spaced_quotes: bool = False
    optional_value: bool = False

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        self.skipped["empty"] = self.skipped["comment"] = 0
        has_line_breaks = False
        for batch in self._parse() if next(self._rows(), None) else ():
            has_line_breaks |= any(may_hold(column, b"\n", b"\r") for column in batch.columns)
            if self.headerless and may_hold(batch[0], b"#"):
                comments = pc.starts_with(pc.ascii_ltrim_whitespace(batch[0]), "#")
                self.skipped["comment"] += comments.true_count
                batch = batch.filter(pc.invert(comments))
            yield batch.select(positions).columns
        if has_line_breaks:
            # A stray quote swallows the rows after it, and only a strict reader tells that from a long cell.
            all(self._rows(strict=True))

    def cells(self, column: int) -> Iterator[tuple[str, object]]:
        return ((self.file.place(line), row[column]) for line, row in self._rows())

    def _parse(self) -> Iterator[pa.RecordBatch]:
        def on_other_width(row: pyarrow.csv.InvalidRow) -> str:
            if reason := self._reason_to_skip(row.text):
                self.skipped[reason] += 1
            return "skip" if reason else "error"

        names = [str(position) for position in range(len(self.columns))]
        reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=MAX_ROW, column_names=names)
        parsing = pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=True)
        parsing.invalid_row_handler = on_other_width
        converting = pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT))
        with self.file.explained(), ExitStack() as stack:
            if self.spaced_quotes or self.optional_value:
                stream = stack.enter_context(tempfile.TemporaryFile())
                stream.writelines(line.encode() for line in self._lines())
                stream.seek(0)
            else:
                stream = stack.enter_context(self.file.open())
                reading.skip_rows, reading.encoding = self.skip, self.file.encoding
            try:
                yield from pyarrow.csv.open_csv(stream, reading, parsing, converting)
            except pa.ArrowInvalid:
                all(self._rows())  # Arrow counts rows, but a message needs the line.
                raise

    def _lines(self) -> Iterator[str]:
        """The lines of data, in the form that Arrow reads."""
        for line in islice(self.file.lines(), self.skip, None):
            if self.spaced_quotes:
                line = re.sub(f'(^|[{self.separator}]) +"(?!"[^"{self.separator}\r\n])', r'\1"', line)
            if self.optional_value and len(_split(line, self.separator)) == 2:
                line = line.rstrip("\r\n") + self.separator + "\n"
            yield line if line.endswith(("\n", "\r")) else line + "\n"

    def _rows(self, *, strict: bool = False) -> Iterator[tuple[int, Row]]:
        """Each row with the number of its first line. The first fault is raised."""
        reader = csv.reader(self._lines(), delimiter=self.separator, strict=strict)
        line, wanted = self.skip + 1, len(self.columns)
        try:
            for row in reader:
                is_cut = len(row) != wanted and not self._reason_to_skip(self.separator.join(row))
                if (is_cut and re.search("[\r\n]", row[-1])) or (strict and any(map(self._holds_rows, row))):
                    raise self.file.error(_OPEN_QUOTE, line)
                if is_cut:
                    advice = f"Complete or remove it, or put quotes around a cell with {self.separator!r}."
                    raise self.file.error(f"the row has {len(row)} cells, not {wanted}. {advice}", line)
                if len(row) == wanted:
                    yield line, row
                line = self.skip + reader.line_num + 1
        except csv.Error as error:
            too_long = f"a cell is over the limit of {csv.field_size_limit():,} characters, or "
            raise self.file.error(too_long * ("limit" in str(error)) + _OPEN_QUOTE, line) from None

    def _holds_rows(self, cell: str) -> bool:
        """Whether a cell is whole rows of the table, caught between two quotes that were meant as text."""
        counts = [line.count(self.separator) for line in cell.splitlines() if line]
        per_row = len(self.columns) - 1
        return len(counts) > 2 and per_row > 0 and {counts[0] + counts[-1], *counts[1:-1]} == {per_row}

    def _reason_to_skip(self, text: str) -> str | None:
        """Why a row of another width holds no data. Under a header, an id may start with #."""
        if text.lstrip().startswith("#" if self.headerless else "# "):
            return "comment"
        return None if text.replace(self.separator, "").strip() else "empty"


def open_delimited(file: File, purpose: Purpose) -> Delimited:
    lines = list(islice(file.lines(), HEAD_LINES))
    if not any(map(str.strip, lines)):
        raise EmptyError(file.name)
    if "\0" in lines[0]:
        with file.explained():
            raise UnicodeError
    tables = {separator: [_split(line, separator) for line in lines] for separator in "\t;,|"}
    scores = {separator: _fit(rows, purpose) for separator, rows in tables.items()}
    separator = max(scores, key=scores.__getitem__)
    rows, (header_width, even_rows) = tables[separator], scores[separator]
    odd = ["::", "||", "\x01"] if even_rows else ["::", "\x01", "~", "^", " ", ":"]
    odd = [one for one in odd if not header_width and all(one in line for line in lines if is_data([line]))]
    if odd and purpose.query:
        return Delimited(file=file, columns=["line"], exact=False, separator=WHOLE_LINES)
    if odd:
        names = enumerate(["item", "title"] if purpose.catalogue else ["user", "item", "value", "time"], 1)
        literal = "chr(1)" if odd[0] == "\x01" else f"'{odd[0]}'"
        parts = ", ".join(f"split_part(line, {literal}, {place}) AS {name}" for place, name in names)
        advice = f'Split each `line` with {purpose.option} "SELECT {parts} FROM {purpose.table}".'
        raise IndicatorError(f"{file.name} has cells separated by {odd[0]!r}. {advice}")
    start, headerless = find_table(rows, purpose, file.name)
    reader = csv.reader(lines[start:], delimiter=separator, skipinitialspace=True)
    optional_value = headerless and {len(row) for row in rows[start:] if is_data(row)} == {2, 3}
    cells = (cell for line in lines[start:] for cell in _split(line, separator, skip_spaces=False))
    return Delimited(
        file=file,
        columns=["1", "2", "3"] if optional_value else column_names(next(reader), headerless),
        exact=False,
        headerless=headerless,
        separator=separator,
        skipped=Counter({"above the header": sum(bool(line.strip()) for line in lines[:start])}),
        skip=start if headerless else start + reader.line_num,
        spaced_quotes=any(re.match(' +"', cell) for cell in cells),
        optional_value=optional_value,
    )


def _fit(rows: Sequence[Row], purpose: Purpose) -> tuple[int, int]:
    """How well a separator fits: the width of a known header or, failing that, the rows of one width."""
    if (start := find_header(rows, purpose)) is not None:
        return width(rows[start]), 0
    return 0, max(Counter(len(row) for row in rows if is_data(row) and len(row) > 1).values(), default=0)


def _split(line: str, separator: str, *, skip_spaces: bool = True) -> Row:
    return next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=skip_spaces), [])
