"""Excel and OpenDocument workbooks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook

from indicator.reading.cells import TEXT, shown, text_of
from indicator.reading.header import HEADER_WITHIN, Purpose, Row, find_header, first_of_table, is_headerless
from indicator.reading.sheet import Columns, Shape, Sheet
from indicator.reading.text import empty, unreadable


def open_workbook(path: Path, name: str, purpose: Purpose) -> list[Sheet]:
    """Each worksheet with a known header or, if none has one, the first that is not empty."""
    tables = {f"{name}, sheet {shown(title)}": rows for title, rows in _worksheets(path, name) if rows}
    if not tables:
        raise empty(name)
    starts = {where: find_header(rows[:HEADER_WITHIN], purpose) for where, rows in tables.items()}
    sheets = [_sheet(where, tables[where], start) for where, start in starts.items() if start is not None]
    if not sheets:
        where, rows = next(iter(tables.items()))
        start = first_of_table(rows)
        headerless = is_headerless(rows[start : start + HEADER_WITHIN], purpose, where)
        sheets = [_sheet(where, rows, start, headerless=headerless)]
    read = {sheet.shape.name for sheet in sheets}
    unread = [rows for where, rows in tables.items() if where not in read]
    sheets[0].skipped["on another sheet"] = sum(map(len, unread))
    return sheets


def _worksheets(path: Path, name: str) -> Iterator[tuple[str, list[Row]]]:
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            for title in workbook.sheet_names:
                worksheet = workbook.get_sheet_by_name(title, load_merged_cells=False)
                values = worksheet.to_python(skip_empty_area=False)
                yield title, [[text_of(value) or "" for value in row] for row in values]
    except CalamineError as error:
        raise unreadable(name, error) from None


def _sheet(name: str, rows: Sequence[Row], start: int, *, headerless: bool = False) -> Sheet:
    header = [str(number) if headerless else cell.strip() for number, cell in enumerate(rows[start], 1)]
    skip = start if headerless else start + 1

    def read(positions: Sequence[int]) -> Iterator[Columns]:
        yield [pa.array([row[position] for row in rows[skip:]], TEXT) for position in positions]

    def numbered(column: int) -> Iterator[tuple[str, object]]:
        for number, row in enumerate(rows[skip:], skip + 1):
            yield f"row {number}", row[column]

    skipped = Counter({"above the header": sum(map(any, rows[:start]))})
    return Sheet(Shape(name, header, exact=False, headerless=headerless), read, numbered, skipped)
