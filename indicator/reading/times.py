"""The time rule: any cell that holds a time becomes microseconds since 1970 UTC."""

import re
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, SECOND
from indicator.reading.cells import (
    TEXT,
    CellError,
    Clue,
    Clues,
    Reading,
    filled,
    is_number,
    is_text,
    only,
    refuse,
    shown,
    verdict,
)
from indicator.reading.dates import from_wall_clock, read_dates, read_pattern
from indicator.reading.options import DATE_ORDERS, NUMBER_FORMATS, InputSettings

_UNITS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}
_UNIT_ENDS = 10**11
"""This many seconds is the year 5138 and this many milliseconds is 1973, so size tells the unit."""
_SPREADSHEET_EPOCH = 25_569
_YEAR_10000 = 2_932_897 * DAY
_LOOKALIKES = {
    "spreadsheet": (30_000 * SECOND, 60_000 * SECOND),
    "%Y%m%d": (1970_01_01 * SECOND, 2100_01_01 * SECOND),
    "%Y%m%d%H%M": (1970_01_01_0000 * 1000, 2100_01_01_0000 * 1000),
    "%Y%m%d%H%M%S": (1970_01_01_000000 * 1000, 2100_01_01_000000 * 1000),
}
"""Where dates written as plain numbers land when taken for epoch times."""

_MIDNIGHT = r"[T ]00:00(:00(\.0+)?)?$"
_BARE_CLOCK = "could be a time of day or a count. Write it as 09:54, or choose one column with --time-column."
_UNREADABLE = "is not a time. Correct it, or pass --time-format with a format such as '%d/%m/%Y %H:%M'."


def read_times(cells: pa.Array, settings: InputSettings) -> Reading:
    """Cells as int64, first with the day before the month and second with it after. Null where empty."""
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return Reading.certain(_from_stamps(cells, settings.time_zone))
    if "%" not in (settings.time_format or ""):
        cells = _cast_if_uniform(cells) if is_text(cells) else cells
        if pa.types.is_timestamp(cells.type):
            return Reading.certain(_from_stamps(cells, settings.time_zone))
        if is_number(cells):
            return Reading.certain(_from_numbers(cells, settings))
    if not (is_text(cells) or is_number(cells)):
        raise CellError(cells[0].as_py(), "is not a time. Name another column with --time-column.")
    coded = cells.cast(TEXT).dictionary_encode()
    return _from_text(coded.dictionary, settings).take(coded.indices)


def with_days(times: pa.Array, days: pa.Array) -> pa.Array:
    """Put each day before its time of day. A time that has its own date stays as it is."""
    if pa.types.is_timestamp(times.type):
        return times
    text = filled(times.cast(TEXT))
    refuse(times, pc.match_substring_regex(text, r"^\d{1,6}$"), _BARE_CLOCK)
    day = pc.replace_substring_regex(filled(days.cast(TEXT)), _MIDNIGHT, "")
    joined = pc.binary_join_element_wise(day, text, pa.scalar(" ", TEXT))
    return pc.coalesce(pc.if_else(pc.match_substring_regex(text, r"^\d\d?:\d\d"), joined, text), day)


def settle_date_order(clues: Clues) -> Clue:
    """Which reading of the dates holds."""
    reading = verdict(clues)
    if reading != "either":
        return reading
    problem = "could be day-first or month-first"
    if "first" in clues:
        problem += f", as both {shown(clues['first'])} and {shown(clues['second'])} occur"
    advice = "Pass --time-format day-first, --time-format month-first, or a format such as '%d/%m/%Y %H:%M'."
    raise CellError(clues["either"], f"{problem}. {advice}")


def check_span(earliest: int, latest: int, settings: InputSettings) -> None:
    """Refuse a column whose numbers, such as 45352 or 20240301, all look like dates and not epoch times."""
    if settings.time_format is not None:
        return
    for time_format, (low, high) in _LOOKALIKES.items():
        if low <= earliest and latest <= high:
            raise CellError(
                None,
                "the numbers could be dates or times since 1970. For dates, pass "
                f"--time-format {time_format!r}; otherwise --time-format seconds or milliseconds.",
            )


def _cast_if_uniform(text: pa.Array) -> pa.Array:
    """Most logs hold only ISO times or only whole numbers, which Arrow converts at full speed."""
    # A cast that fails is slow, so one cell chooses the type to try.
    sample = (text[0].as_py() if len(text) else None) or ""
    if re.fullmatch(r"[0-9]+", sample):
        kind = pa.int64()
    elif re.fullmatch(r"\d{4}-\d\d-\d\d([T ][\d:]{5,8}(\.\d{1,6})?)?", sample):
        kind = pa.timestamp("us")
    elif re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:]{5,8}(\.\d{1,6})?(Z|[+-][\d:]+)", sample):
        kind = pa.timestamp("us", "UTC")
    else:
        return text
    with suppress(pa.ArrowInvalid):
        return text.cast(kind)
    return text


def _from_stamps(stamps: pa.Array, zone: str) -> pa.Array:
    own_zone = getattr(stamps.type, "tz", None)
    micros = stamps.cast(pa.timestamp("us", own_zone), safe=False).cast(pa.int64())
    return micros if own_zone else from_wall_clock(micros, zone)


def _from_numbers(cells: pa.Array, settings: InputSettings) -> pa.Array:
    numbers = cells.cast(pa.float64(), safe=False)
    numbers = only(numbers, pc.invert(pc.is_nan(numbers)))
    if settings.time_format == "spreadsheet":
        # A count of days is too coarse for anything below a second.
        seconds = pc.round(pc.multiply(pc.subtract(numbers, _SPREADSHEET_EPOCH), DAY / SECOND))
        micros = pc.multiply(seconds, SECOND)
    else:
        micros = pc.multiply(numbers, _UNITS.get(settings.time_format or "") or _units_by_size(numbers))
    refuse(cells, pc.greater_equal(pc.abs(micros), float(_YEAR_10000)), _UNREADABLE)
    micros = pc.round(micros).cast(pa.int64())
    return from_wall_clock(micros, settings.time_zone) if settings.time_format == "spreadsheet" else micros


def _units_by_size(numbers: pa.Array) -> pa.Array | float:
    sizes = pc.abs(numbers)
    seconds, *finer = _UNITS.values()
    units = seconds
    for step, unit in enumerate(finer):
        beyond = pc.greater_equal(sizes, float(_UNIT_ENDS * 1000**step))
        if not beyond.true_count:
            break
        units = pc.if_else(beyond, unit, units)
    return units


def _from_text(cells: pa.Array, settings: InputSettings) -> Reading:
    text = filled(cells)
    time_format = settings.time_format or ""
    if "%" in time_format:
        known = read_pattern(text, time_format, settings.time_zone)
    else:
        numeric = only(text, pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?([eE]\+?\d+)?$"))
        known = _from_numbers(pc.replace_substring(numeric, ",", "."), settings)
    dates = read_dates(only(text, known.is_null()), settings.time_zone, _orders(time_format))
    reading = Reading.weigh(cells, pc.coalesce(known, dates[0]), pc.coalesce(known, dates[-1]))
    problem = f"does not fit --time-format {time_format!r}." if time_format else _UNREADABLE
    refuse(cells, pc.and_(text.is_valid(), reading.first.is_null()), problem)
    return reading


def _orders(time_format: str) -> tuple[str, ...]:
    """The orders of day and month that a date may have. One format serves a log and its catalogue."""
    if not time_format or time_format in NUMBER_FORMATS:
        return DATE_ORDERS
    if time_format.startswith(("day", "%d", "%-d")):
        return ("day-first",)
    if time_format.startswith(("month", "%m", "%-m")):
        return ("month-first",)
    return ("year-first",)
