"""The time rule: any cell that holds a time becomes microseconds since 1970 UTC."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, SECOND, microseconds_of
from indicator.reading import rules
from indicator.reading.rules import TEXT, Ambiguity, CellError, filled, only, refuse
from indicator.settings import InputSettings

_UNITS = {"seconds": 1e6, "milliseconds": 1e3, "microseconds": 1.0, "nanoseconds": 1e-3}
_SPREADSHEET_EPOCH = 25_569
_YEAR_10000 = 2_932_897 * DAY
_LOOKALIKES = {
    "spreadsheet": (30_000, 60_000),
    "%Y%m%d": (1970_01_01, 2100_01_01),
    "%Y%m%d%H%M": (1970_01_01_0000, 2100_01_01_0000),
    "%Y%m%d%H%M%S": (1970_01_01_000000, 2100_01_01_000000),
}
_PARTS = (
    r"(?is)^(?P<day>.*?)(?:(?:T|,?\s+(?:at\s+)?)"
    r"(?P<hour>[01]?\d|2[0-3]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d|60))?(?P<fraction>[.,]\d+)?"
    r"[\s\x{202f}]*(?P<half>[AP]M)?\s*(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?(?:\s+UTC)?)?$"
)
_PLAIN_DAYS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y")
_ORDERS = {"day|%-?d": "%d %m", "month|%-?m": "%m %d"}
"""How a --time-format may start, and the order of day and month that it gives."""
_DAY_FILLERS = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+|(?<=\d)(st|nd|rd|th)\b|(?<=[a-z]{3})[a-z]+"
"""The weekday, the ending of 15th, and all but three letters of the month."""
_UNREADABLE = "is not a time. Correct it, or pass --time-format with a format such as '%d/%m/%Y %H:%M'."


def read_times(cells: pa.Array, settings: InputSettings, orders: Ambiguity) -> pa.Array:
    """Cells as int64, null where empty. The first reading has the day before the month."""
    has_format = "%" in (settings.time_format or "")
    # Most logs hold only whole numbers or only ISO times, which Arrow converts at full speed.
    for kind in pa.int64(), pa.timestamp("us"), pa.timestamp("us", "UTC"):
        with suppress(pa.ArrowInvalid):
            if cells.type == TEXT and not has_format:
                cells[:1].cast(kind)  # A cast that fails is slow, so one cell tries first.
                cells = cells.cast(kind)
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        own_zone = getattr(cells.type, "tz", None)
        micros = cells.cast(pa.timestamp("us", own_zone), safe=False).cast(pa.int64())
        return micros if own_zone else _from_wall_clock(micros, settings.time_zone)
    if rules.is_number(cells) and not has_format:
        return _from_numbers(cells, settings)
    if not (cells.type == TEXT or rules.is_number(cells)):
        raise CellError(cells[0].as_py(), "is not a time. Name another column with --time-column.")
    return rules.on_distinct(cells.cast(TEXT), partial(_from_text, settings, orders))


def with_days(times: pa.Array, days: pa.Array) -> pa.Array:
    """Put each day before its time of day. A time that has its own date stays as it is."""
    if pa.types.is_timestamp(times.type):
        return times
    text = filled(times.cast(TEXT))
    problem = "could be a time of day or a count. Write it as 09:54, or choose one column with --time-column."
    refuse(times, pc.match_substring_regex(text, r"^\d{1,6}$"), problem)
    day = pc.replace_substring_regex(filled(days.cast(TEXT)), r"[T ]00:00(:00(\.0+)?)?$", "")
    joined = pc.binary_join_element_wise(day, text, pa.scalar(" ", TEXT))
    return pc.coalesce(pc.if_else(pc.match_substring_regex(text, r"^\d\d?:\d\d"), joined, text), day)


def check_times(sample: Sequence[object], settings: InputSettings, orders: Ambiguity) -> None:
    """Refuse a column that could mean other times than those read, given a sample of its cells."""
    cells = [] if settings.time_format else [str(cell).strip() for cell in sample]
    numbers = sorted(filter(None, (float(cell) for cell in cells if re.fullmatch(r"\d+(\.\d+)?", cell))))
    for time_format, (low, high) in _LOOKALIKES.items():
        if sum(low <= number <= high for number in numbers) > 0.75 * len(numbers):
            advice = f"For dates, pass --time-format {time_format!r}; otherwise seconds or milliseconds."
            middle = f"{numbers[len(numbers) // 2]:.15g}"
            raise CellError(middle, f"could be a date or a time since 1970. {advice}")
    if short := [found for cell in cells if (found := re.match(r"(\d\d)([/.])(\d\d?)\2(\d\d?)\b", cell))]:
        first, month, last = np.array([found.group(1, 3, 4) for found in short], int).T
        fits = month.max() <= 12 and first.max() <= datetime.now().year % 100
        if fits and np.ptp(last) > np.ptp(first) + 1:  # Days vary more than years do.
            year_first = short[0][2].join(["%y", "%m", "%d"])
            advice = f"Pass --time-format {year_first!r}, day-first or month-first."
            raise CellError(short[0].string, f"could start or end with the year. {advice}")
    if orders.is_open:
        both = " and ".join(repr(cell) for fit, cell in orders.examples.items() if fit != "either")
        problem = "could be day-first or month-first" + (f", as both {both} occur" if both else "")
        advice = "Pass --time-format day-first, --time-format month-first, or a format such as '%d/%m/%Y'."
        raise CellError(orders.examples["either"], f"{problem}. {advice}")


def _from_wall_clock(micros: pa.Array, zone: str) -> pa.Array:
    if zone == "UTC":
        return micros
    wall = micros.cast(pa.timestamp("us"))
    return pc.assume_timezone(wall, zone, ambiguous="earliest", nonexistent="latest").cast(pa.int64())


def _from_numbers(cells: pa.Array, settings: InputSettings) -> pa.Array:
    if cells.type == pa.int64() and not settings.time_format:
        low, high = (edge.as_py() or 0 for edge in pc.min_max(cells).values())
        if low > -1e11 and high < 1e11:  # The usual case needs no floats.
            return pc.multiply(cells, SECOND)
    numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    micros = numbers * _UNITS.get(settings.time_format or "", SECOND)
    if settings.time_format == "spreadsheet":
        # A count of days is too coarse for anything below a second.
        micros = np.round((numbers - _SPREADSHEET_EPOCH) * (DAY / SECOND)) * SECOND
    elif settings.time_format not in _UNITS and (abs(numbers) >= 1e11).any():
        # 1e11 seconds is the year 5138 and 1e11 milliseconds is 1973, so size tells the unit.
        micros = numbers * np.take([*_UNITS.values()], np.digitize(abs(numbers), [1e11, 1e14, 1e17]))
    refuse(cells, pa.array(abs(micros) >= _YEAR_10000), _UNREADABLE)
    times = pa.array(np.round(micros), mask=np.isnan(micros)).cast(pa.int64(), safe=False)
    return _from_wall_clock(times, settings.time_zone) if settings.time_format == "spreadsheet" else times


def _from_text(settings: InputSettings, orders: Ambiguity, cells: pa.Array) -> pa.Array:
    text, time_format = filled(cells), settings.time_format or ""
    if "%" in time_format:
        text = rules.without(text, "^0+$")
        known = _by_format(text, time_format, settings.time_zone)
    else:
        numeric = only(text, pc.match_substring_regex(text, r"^-?\d+([.,]\d+)?([eE]\+?\d+)?$"))
        known = _from_numbers(pc.replace_substring(numeric, ",", "."), settings)
    # One --time-format serves a log and its catalogue, so it gives the order of other dates too.
    formats = [order for start, order in _ORDERS.items() if re.match(start, time_format)]
    formats = formats or ([""] if "%" in time_format else [*_ORDERS.values()])
    dates = _from_dates(only(text, known.is_null()), settings.time_zone, formats)
    times = pc.coalesce(known, orders.choose(cells, dates[0], dates[-1]))
    problem = f"does not fit --time-format {time_format!r}." if time_format else _UNREADABLE
    refuse(cells, pc.and_(text.is_valid(), times.is_null()), problem)
    return times


def _by_format(text: pa.Array, time_format: str, zone: str) -> pa.Array:
    parse = partial(_strptime, formats=[time_format])
    if "%z" in time_format:
        return _each_distinct(text, parse)
    # Arrow is far faster than Python, but takes 31 February for 2 March and 01/02/24 for the year 24.
    stamps = pc.strptime(text, time_format, "us", error_is_null=True)
    is_sound = pc.and_(pc.greater(pc.day(stamps), 3), pc.greater(pc.year(stamps), 999))
    quick = only(stamps.cast(pa.int64()), is_sound)
    return _from_wall_clock(pc.coalesce(quick, _each_distinct(only(text, quick.is_null()), parse)), zone)


def _from_dates(text: pa.Array, zone: str, orders: Sequence[str]) -> list[pa.Array]:
    """Cells such as "Jan 31, 2024 2:05 PM +01:00" in each order of day and month, or null."""
    day, *clock, half, offset = pc.extract_regex(text, _PARTS).flatten()
    padded = (pc.utf8_lpad(pc.replace_substring(part, ",", "."), 1, "0") for part in clock)
    hour, minute, second, fraction = (part.fill_null("0").cast(pa.float64()).to_numpy() for part in padded)
    morning, afternoon = (pc.starts_with(half, name, ignore_case=True).fill_null(False) for name in "ap")
    hour = np.select([np.asarray(morning), np.asarray(afternoon)], [hour % 12, hour % 12 + 12], hour)
    since_midnight = np.round((hour * 3600 + minute * 60 + second + fraction) * SECOND).astype(np.int64)
    ahead = _each_distinct(offset, _offset)
    walls = [pc.add(_each_distinct(day, partial(_day, order)), since_midnight) for order in orders]
    return [pc.coalesce(pc.subtract(wall, ahead), _from_wall_clock(wall, zone)) for wall in walls]


def _each_distinct(text: pa.Array, rule: Callable[[str], int | None]) -> pa.Array:
    coded = text.dictionary_encode()
    return pa.array(map(rule, coded.dictionary.to_pylist()), pa.int64()).take(coded.indices)


def _strptime(text: str, formats: Sequence[str]) -> int | None:
    for time_format in formats:
        with suppress(ValueError, re.error):
            return microseconds_of(datetime.strptime(text, time_format))
    return None


@lru_cache(maxsize=20_000)
def _day(order: str, text: str) -> int | None:
    if ":" in text or re.fullmatch(r"\d\d?-\d\d?-\d\d", text):
        return None  # 24-03-05 starts with the year as often as it ends with it.
    words = re.findall(r"\d+|[^\W\d]+", re.sub(_DAY_FILLERS, "", text.lower()))
    return _strptime(" ".join(words), [*_PLAIN_DAYS, f"{order} %Y", f"{order} %y"] if order else _PLAIN_DAYS)


def _offset(text: str) -> int | None:
    digits = re.sub(r"\D", "", text).ljust(4, "0")
    ahead = (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * SECOND
    return (-ahead if "-" in text else ahead) if text else None
