"""Times written with a calendar date, such as 31/01/2024 14:05 or Jan 31, 2024 2:05 PM +01:00."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, EPOCH, SECOND, microseconds_of
from indicator.reading.cells import only

_PARTS = (
    r"(?is)^(?P<day>.*?)"
    r"(?:(?:T|,?\s+(?:at\s+)?)(?P<clock>\d{1,2}:\d\d(?::\d\d)?)(?:[.,](?P<fraction>\d+))?"
    r"[\s\x{202f}]*(?P<half>[AP]M)?\s*(?P<offset>Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?(?:\s+UTC)?)?$"
)
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+")
_WORDS = re.compile(r"[0-9]+(?:st|nd|rd|th)?|[^\W\d]+")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, len(name))
}


def read_dates(text: pa.Array, zone: str, orders: tuple[str, ...]) -> list[pa.Array]:
    """Microseconds since 1970 UTC under each order of day and month; null where a cell does not fit."""
    parts = pc.extract_regex(text, _PARTS)
    day, clock, fraction, half, offset = parts.flatten()
    clock = pc.binary_join_element_wise(clock, half, pa.scalar(" ", clock.type))
    fraction = pc.utf8_slice_codeunits(pc.utf8_rpad(fraction, 6, "0"), 0, 6).cast(pa.int64())
    since_midnight = pc.add(_each_distinct(clock, _clock), fraction)
    ahead = _each_distinct(offset, _offset)
    readings = []
    for order in orders:
        wall = pc.add(_each_distinct(day, _day, order), since_midnight)
        readings.append(pc.coalesce(pc.subtract(wall, ahead), from_wall_clock(wall, zone)))
    return readings


def read_pattern(text: pa.Array, pattern: str, zone: str) -> pa.Array:
    """Microseconds since 1970 UTC by a strptime format; null where a cell does not fit."""
    if "%z" in pattern:
        return _each_distinct(text, _strptime, pattern)
    # Arrow is far faster than Python, but takes 31 February for 2 March and 01/02/24 for the year 24.
    stamps = pc.strptime(text, pattern, "us", error_is_null=True)
    sound = pc.and_(pc.greater(pc.day(stamps), 3), pc.greater(pc.year(stamps), 1000))
    quick = only(stamps.cast(pa.int64()), sound)
    rest = _each_distinct(only(text, quick.is_null()), _strptime, pattern)
    return from_wall_clock(pc.coalesce(quick, rest), zone)


def from_wall_clock(micros: pa.Array, zone: str) -> pa.Array:
    """Local times as UTC. Of an hour that happens twice the first is taken."""
    if zone == "UTC":
        return micros
    wall = micros.cast(pa.timestamp("us"))
    return pc.assume_timezone(wall, zone, ambiguous="earliest", nonexistent="latest").cast(pa.int64())


def _each_distinct(text: pa.Array, rule: Callable[..., int | None], *arguments: str) -> pa.Array:
    """Apply a rule in Python, once for each distinct cell. A log has few distinct days and clock times."""
    coded = text.dictionary_encode()
    numbers = [rule(cell, *arguments) for cell in coded.dictionary.to_pylist()]
    return pa.array(numbers, pa.int64()).take(coded.indices)


def _strptime(text: str, pattern: str) -> int | None:
    try:
        moment = datetime.strptime(text, pattern)
    except (ValueError, re.error):
        return None
    return microseconds_of(moment)


def _day(text: str, order: str) -> int | None:
    text = _WEEKDAY.sub("", text.lower())
    words = [word.rstrip("stndrh") if word[0].isdigit() else word for word in _WORDS.findall(text)]
    if len(words) != 3 or ":" in text:
        return None
    first, second, third = words
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, third
    elif first in _MONTHS:
        month, day, year = words
    elif second in _MONTHS:
        day, month, year = words
    elif len(third) == 2 and "-" in text:
        return None  # 24-03-05 starts with the year as often as it ends with it.
    elif order == "day-first":
        day, month, year = words
    elif order == "month-first":
        month, day, year = words
    else:
        return None
    with suppress(ValueError, OverflowError):
        found = date(_year(year), _MONTHS.get(month) or int(month), int(day))
        return (found - EPOCH.date()).days * DAY
    return None


def _year(digits: str) -> int:
    if len(digits) == 4:
        return int(digits)
    if len(digits) != 2:
        raise ValueError(digits)
    return int(digits) + (2000 if int(digits) < 69 else 1900)


def _clock(text: str) -> int | None:
    clock, half = text.lower().split(" ")
    if not clock:
        return 0
    hour, minute, second, *_ = map(int, f"{clock}:0".split(":"))
    if hour > (12 if half else 23) or minute > 59 or second > 60:
        return None
    if half:
        hour = hour % 12 + (12 if half == "pm" else 0)
    return (hour * 3600 + minute * 60 + second) * SECOND


def _offset(text: str) -> int | None:
    if not text:
        return None
    digits = re.sub(r"\D", "", text).ljust(4, "0")
    ahead = (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * SECOND
    return -ahead if "-" in text else ahead
