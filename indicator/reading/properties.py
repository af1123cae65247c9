"""The one type of a catalogue column: text, list of text, number, boolean or datetime."""

import unicodedata
from collections.abc import Sequence
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, EPOCH, Value
from indicator.reading.cells import (
    TEXT,
    CellError,
    any_of,
    column_of,
    filled,
    is_number,
    is_text,
    only,
    refuse,
)
from indicator.reading.numbers import read_numbers, settle_decimal_mark
from indicator.reading.options import InputSettings
from indicator.reading.times import check_span, read_times, settle_date_order

Values = Sequence[Value | None]

_YES_NO = {"true": True, "yes": True, "false": False, "no": False}
_AVAILABLE = _YES_NO | {"y": True, "t": True, "in stock": True, "n": False, "f": False, "out of stock": False}
_STOCK_COUNT = r"^\d{1,4}(\.0+)?$"
_CODE = r"^(0\d|\+\d{7}|-?\d{16})"
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|.*[A-Za-z]{3}.*\d{4})"
_FIRST, _LAST = -719_161 * DAY, 2_932_896 * DAY
"""A day inside the years 1 to 9999, so that "never" can be shown in any zone."""


def read_property(name: str, cells: pa.Array, settings: InputSettings, *, semicolons: bool) -> Values:
    """Each cell's value, or None where it is empty."""
    if pa.types.is_floating(cells.type):
        cells = only(cells, pc.invert(pc.is_nan(cells)))
    if name in ("available", "expires"):
        flags = _availability(cells) if name == "available" else None
        return flags or _datetimes(cells, settings)
    if name != "title" and (pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)):
        return _datetimes(cells, settings)
    typed_number = is_number(cells)
    cells = cells if is_text(cells) else column_of(cells.to_pylist())
    if not is_text(cells):
        lists = [_list(parts or []) for parts in cells.to_pylist()]
        return [", ".join(parts or []) or None for parts in lists] if name == "title" else lists
    if name == "title":
        return _texts(cells)
    decimal_mark = "point" if typed_number else settings.decimal_mark
    return (
        _booleans(cells, _YES_NO)
        or _numbers(name, cells, decimal_mark, semicolons=semicolons)
        or _dates_if_all(cells, settings)
        or _lists_if_any(cells)
        or _texts(cells)
    )


def _clean(text: str | None) -> str | None:
    """A filter for "café bar" must find it with the accent of macOS and the no-break space of a web page."""
    spaced = (text or "").replace("\N{NO-BREAK SPACE}", " ")
    return unicodedata.normalize("NFC", spaced.strip()) or None


def _texts(cells: pa.Array) -> Values:
    return [_clean(cell) for cell in cells.to_pylist()]


def _list(parts: Sequence[str | None]) -> list[str] | None:
    return [part for part in map(_clean, parts) if part] or None


def _lists_if_any(cells: pa.Array) -> Values | None:
    if not any_of(pc.match_substring(cells, "|")):
        return None
    return [_list((cell or "").split("|")) for cell in cells.to_pylist()]


def _all_match(text: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text, pattern)).as_py())


def _booleans(cells: pa.Array, spellings: dict[str, bool]) -> Values | None:
    words = pc.ascii_lower(filled(cells))
    if not pc.all(pc.is_in(words.drop_null(), pa.array(list(spellings)))).as_py():
        return None
    return [spellings.get(word) for word in words.to_pylist()]


def _availability(cells: pa.Array) -> Values | None:
    """`available` as yes or no, which shops also write as 0 and 1 or as the number in stock."""
    text = filled(column_of(cells.to_pylist()).cast(TEXT))
    if _all_match(text, _STOCK_COUNT):
        return list(pc.greater(text.cast(pa.float64()), 0).to_pylist())
    return _booleans(text, _AVAILABLE)


def _numbers(name: str, cells: pa.Array, decimal_mark: str | None, *, semicolons: bool) -> Values | None:
    text = filled(cells)
    is_price = name.endswith("price")
    if not any_of(pc.match_substring_regex(text, r"\d")):
        return None
    if not is_price and any_of(pc.match_substring_regex(text, _CODE)):
        return None
    reading = read_numbers(cells)
    others = pc.and_(text.is_valid(), reading.first.is_null())
    if is_price:
        # As text, the column would match no price filter.
        refuse(cells, others, "is not a number. Correct it or leave it empty.")
    if any_of(others):
        return None
    way = settle_decimal_mark(reading.clues, decimal_mark, semicolons=semicolons)
    numbers = reading.way(way)
    whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    return list((numbers.cast(pa.int64()) if pc.all(whole).as_py() else numbers).to_pylist())


def _dates_if_all(cells: pa.Array, settings: InputSettings) -> Values | None:
    if not _all_match(filled(cells), _DATE):
        return None
    try:
        read_times(cells, settings)
    except CellError:
        return None
    return _datetimes(cells, settings)


def _datetimes(cells: pa.Array, settings: InputSettings) -> Values:
    reading = read_times(cells, settings)
    micros = reading.way(settle_date_order(reading.clues)).to_pylist()
    if known := [time for time in micros if time is not None]:
        check_span(min(known), max(known), settings)
    return [None if time is None else _datetime(time) for time in micros]


def _datetime(micros: int) -> datetime:
    return EPOCH + timedelta(microseconds=min(max(micros, _FIRST), _LAST))
