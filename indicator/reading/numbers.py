"""Numbers, with a decimal point or a decimal comma."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from indicator.reading.cells import Ambiguity, CellError, filled, only

_CURRENCY = r"^[$€£¥₹]\s*|[\s\x{a0}]*[$€£¥₹]$"
_SPACERS = r" '\x{a0}\x{202f}\x{2019}"


def read_numbers(cells: pa.Array, marks: Ambiguity) -> pa.Array:
    """Text as float64, null if no number. The first reading has a decimal point, the second a comma."""
    text = pc.replace_substring_regex(filled(cells), _CURRENCY, "")
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    return marks.choose(cells, _parse(text, mark=".", thousands=","), _parse(text, mark=",", thousands="."))


def _parse(text: pa.Array, *, mark: str, thousands: str) -> pa.Array:
    spacer = f"[{thousands}{_SPACERS}]"
    point = re.escape(mark)
    whole = rf"(\d+|[1-9]\d{{0,2}}({spacer}\d{{3}})+)"
    pattern = rf"^[+-]?({whole}({point}\d*)?|{point}\d+)([eE][+-]?\d{{1,2}})?$"
    digits = pc.replace_substring_regex(only(text, pc.match_substring_regex(text, pattern)), spacer, "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64())


def check_decimal_mark(marks: Ambiguity, decimal_mark: str | None, *, semicolons: bool) -> None:
    """Refuse a number that is still in doubt. Only semicolons between cells put 1.234 in doubt."""
    if marks.is_open and not decimal_mark:
        cell = marks.examples["either"]
        if semicolons or "," in cell or "second" in marks.examples:
            advice = "Pass --decimal-mark point or --decimal-mark comma."
            raise CellError(cell, f"could have decimals or thousands. {advice}")
