"""Names and units that logs, models and requests share."""

import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache

DEFAULT_ACTION = "purchase"
"""The action of every event in a log that has no action column."""

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SECOND = 1_000_000
DAY = 86_400 * SECOND
"""Times are whole microseconds since 1970 UTC."""

Value = str | list[str] | int | float | bool | datetime
"""One property of a catalogue item. A datetime carries its time zone."""

Items = dict[str, dict[str, Value]]
"""A catalogue: item id -> property name -> value. An empty cell has no entry."""


def microseconds_of(moment: datetime) -> int:
    """A datetime with no zone is in UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)


def normal_name(name: str) -> str:
    """The one spelling of an action or property name."""
    return name.strip().lower()


@lru_cache(maxsize=10_000)
def key(name: str) -> str:
    """A column name or word without case, spaces, punctuation or RecBole's type suffix."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", name[:200].strip().casefold())
