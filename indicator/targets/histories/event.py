"""An event as a caller gives it, and as the log keeps it."""

import math
from datetime import datetime
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

from indicator.core.arguments import Id, as_id
from indicator.core.vocabulary import DAY, SECOND, microseconds_of, normal_name
from indicator.errors import IndicatorError
from indicator.targets.histories.times import now


class Event(NamedTuple):
    """Something a user did. The action defaults to the model's primary one, and the time to now."""

    user: Id
    item: Id
    action: str | None = None
    time: datetime | float | None = None
    """A datetime (UTC if it has no zone), or epoch seconds."""
    value: float | None = None
    """What the event was worth, such as the price paid."""
    order: Id | None = None
    """Events with the same order were bought together."""


class Row(NamedTuple):
    """One of a user's recorded events."""

    item: str
    action: str
    time: int
    value: float | None
    order: str | None


def row_of(event: Event, primary: str, default_time: int) -> Row:
    action = primary if event.action is None else normal_name(as_id(event.action, "action"))
    if not action:
        raise IndicatorError("An event's action must not be blank.")
    return Row(
        as_id(event.item, "item"),
        action,
        default_time if event.time is None else _past(event.time),
        None if event.value is None else _value(event.value),
        None if event.order is None else as_id(event.order, "order"),
    )


def as_microseconds(time: Any, what: str) -> int:
    if isinstance(time, datetime) and time == time:  # pandas' NaT is not equal to itself
        return microseconds_of(time)
    if isinstance(time, Real) and abs(float(time)) < 1e11:
        return round(float(time) * SECOND)
    raise IndicatorError(f"{what} must be a datetime or epoch seconds, not {time!r:.80}.")


def _past(time: Any) -> int:
    stamp = as_microseconds(time, "An event's time")
    # Such an event would stay the user's latest, whatever they did next.
    if stamp > now() + DAY:
        raise IndicatorError(f"The event's time, {time!r:.80}, is more than a day in the future.")
    return stamp


def _value(given: Any) -> float:
    is_number = isinstance(given, Real | Decimal) and not isinstance(given, bool)
    try:
        value = float(given) if is_number else math.nan
    except OverflowError:
        value = math.inf
    if not 0 <= value < math.inf:
        raise IndicatorError(
            f"An event's value must be a number from 0, not {given!r:.80}. For a return, use retract."
        )
    return value
