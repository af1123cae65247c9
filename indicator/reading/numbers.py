"""Numbers, with a decimal point or a decimal comma."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from indicator.reading.cells import CellError, Clue, Clues, Reading, filled, only, verdict

_CURRENCY = r"^[$€£¥₹]\s*|[\s\x{a0}]*[$€£¥₹]$"
_SPACERS = r" '\x{a0}\x{202f}\x{2019}"


def read_numbers(cells: pa.Array) -> Reading:
    """Text as float64, first with a decimal point and second with a decimal comma. Null if no number."""
    text = pc.replace_substring_regex(filled(cells), _CURRENCY, "")
    text = pc.replace_substring(text, "\N{MINUS SIGN}", "-")
    with_point = _parse(text, mark=".", thousands=",")
    with_comma = _parse(text, mark=",", thousands=".")
    return Reading.weigh(cells, with_point, with_comma)


def _parse(text: pa.Array, *, mark: str, thousands: str) -> pa.Array:
    """Trimmed text as float64, null where it is not a number with this decimal mark."""
    spacer = f"[{thousands}{_SPACERS}]"
    point = re.escape(mark)
    whole = rf"(\d+|[1-9]\d{{0,2}}({spacer}\d{{3}})+)"
    pattern = rf"^[+-]?({whole}({point}\d*)?|{point}\d+)([eE][+-]?\d{{1,2}})?$"
    numbers = only(text, pc.match_substring_regex(text, pattern))
    digits = pc.replace_substring_regex(numbers, spacer, "")
    return pc.replace_substring(digits, mark, ".").cast(pa.float64())


def settle_decimal_mark(clues: Clues, decimal_mark: str | None, *, semicolons: bool) -> Clue:
    """Which reading of a file's numbers holds. Semicolons between cells are a sign of decimal commas."""
    reading = verdict(clues)
    if reading != "either":
        return reading
    if decimal_mark:
        return "first" if decimal_mark == "point" else "second"
    cell = clues["either"]
    if not semicolons and "," not in cell and "second" not in clues:
        return "first"
    problem = "could have decimals or thousands. Pass --decimal-mark point or --decimal-mark comma."
    raise CellError(cell, problem)
