"""The one type of a catalogue column: text, list of text, number, boolean or datetime."""

import re
import unicodedata
from collections.abc import Sequence
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, EPOCH, Value
from indicator.data.properties import AVAILABLE, EXPIRES
from indicator.reading.cells import Ambiguity, CellError, column_of, filled, is_number, is_text, only, refuse
from indicator.reading.columns import key
from indicator.reading.numbers import check_decimal_mark, read_numbers
from indicator.reading.options import InputSettings
from indicator.reading.stock import flag_of
from indicator.reading.times import check_times, read_times

Values = Sequence[Value | None]

_YES_NO = {"true": True, "yes": True, "false": False, "no": False, None: None}
_CODE = r"^(0\d|\+\d{7}|-?\d{16})"
_CURRENCY_CODE = r"^(?:[A-Z]{3}|[A-Z]{1,2}\$|kr\.?)\pZ*([-\d])|(\d)\pZ*(?:[A-Za-z]{3}|kr\.?|zł|Kč)$"
_LIST_NAME = "(?:categor(?:y|ie)|tag|genre|collection|keyword|label|colou?r|size)(?:id|name)?(s?)$"
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|.*[A-Za-z]{3}.*\d{4})"
_DATE_AS_NUMBER = r"(\d{8,}|4\d{4})(\.\d+)?"
_FIRST, _LAST = -719_161 * DAY, 2_932_896 * DAY
"""A day inside the years 1 to 9999, so that "never" can be shown in any zone."""


def read_property(name: str, cells: pa.Array, settings: InputSettings, *, semicolons: bool) -> Values:
    """Each cell's value, or None where it is empty."""
    if pa.types.is_floating(cells.type):
        cells = only(cells, pc.invert(pc.is_nan(cells)))
    is_dated = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    if name == EXPIRES or (is_dated and name != "title"):
        return _datetimes(cells, settings)
    decimal_mark = "point" if is_number(cells) else settings.decimal_mark
    cells = cells if is_text(cells) else column_of(cells.to_pylist())
    if not is_text(cells):
        lists = [_list(parts or []) for parts in cells.to_pylist()]
        return [", ".join(parts or []) or None for parts in lists] if name == "title" else lists
    if name == AVAILABLE:
        return _availability(cells, settings)
    texts = [_clean(cell) for cell in cells.to_pylist()]
    if name == "title":
        return texts
    words = pc.ascii_lower(filled(cells)).to_pylist()
    if any(words) and set(words) <= set(_YES_NO):
        return [_YES_NO[word] for word in words]
    numbers = _numbers(name, cells, decimal_mark, semicolons=semicolons)
    return numbers or _dates_if_all(cells, settings) or _lists_if_any(name, texts) or texts


def _clean(text: str | None) -> str | None:
    """A filter for "café bar" must find it with the accent of macOS and the no-break space of a web page."""
    return unicodedata.normalize("NFC", (text or "").replace("\N{NO-BREAK SPACE}", " ").strip()) or None


def _list(parts: Sequence[str | None]) -> list[str] | None:
    return [part for part in map(_clean, parts) if part] or None


def _lists_if_any(name: str, texts: Sequence[str | None]) -> Values | None:
    """Commas part a list only under a name such as `tags`, or `tag` if a part is a whole cell elsewhere."""
    distinct = set(filter(None, texts))
    if any("|" in text for text in distinct):
        return [_list((text or "").split("|")) for text in texts]
    parts = {part.strip() for text in distinct if "," in text for part in text.split(",")}
    found = re.search(_LIST_NAME, key(name))
    if not (found and parts and (found[1] or parts & distinct)):
        return None
    # WooCommerce writes a comma that is part of a name as \,
    return [_list([part.replace("\\,", ",") for part in re.split(r"(?<!\\),", text or "")]) for text in texts]


def _availability(cells: pa.Array, settings: InputSettings) -> Values:
    """Times if most cells are; otherwise yes or no, which shops also write as the number in stock."""
    words = filled(cells).to_pylist()
    flags = {word: flag_of(word) for word in set(words) if word}
    times = {word for word, flag in flags.items() if flag is None or re.fullmatch(_DATE_AS_NUMBER, word)}
    if 2 * sum(word in times for word in words) > sum(map(bool, words)):
        return _datetimes(cells, settings)
    for word in (word for word, flag in flags.items() if flag is None):
        raise CellError(word, "is not yes, no or a count in stock. Correct it, or map it with --items-sql.")
    return [int(word) if re.fullmatch(r"-?\d{1,9}", word or "") else flags.get(word) for word in words]


def _numbers(name: str, cells: pa.Array, decimal_mark: str | None, *, semicolons: bool) -> Values | None:
    text, is_price = filled(cells), name.endswith("price")
    if not pc.match_substring_regex(text, r"\d").true_count:
        return None
    if is_price:
        text = pc.replace_substring_regex(text, _CURRENCY_CODE, r"\1\2")
    elif pc.match_substring_regex(text, _CODE).true_count:
        return None
    marks = Ambiguity(decimal_mark == "comma")
    numbers = read_numbers(text, marks)
    others = pc.and_(text.is_valid(), numbers.is_null())
    if others.true_count and not is_price:
        return None
    # As text, the column would match no price filter.
    refuse(cells, others, "is not a number. Correct it or leave it empty.")
    check_decimal_mark(marks, decimal_mark, semicolons=semicolons)
    numbers = read_numbers(text, marks.corrected()) if marks.chose_wrongly else numbers
    whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    return list((numbers.cast(pa.int64()) if pc.all(whole).as_py() else numbers).to_pylist())


def _dates_if_all(cells: pa.Array, settings: InputSettings) -> Values | None:
    if not pc.all(pc.match_substring_regex(filled(cells), _DATE)).as_py():
        return None
    try:
        read_times(cells, settings, Ambiguity())
    except CellError:
        return None
    return _datetimes(cells, settings)


def _datetimes(cells: pa.Array, settings: InputSettings) -> Values:
    orders = Ambiguity()
    times = read_times(cells, settings, orders)
    check_times([] if pa.types.is_temporal(cells.type) else cells.to_pylist(), settings, orders)
    times = read_times(cells, settings, orders.corrected()) if orders.chose_wrongly else times
    micros = (None if time is None else min(max(time, _FIRST), _LAST) for time in times.to_pylist())
    return [None if time is None else EPOCH + timedelta(microseconds=time) for time in micros]
