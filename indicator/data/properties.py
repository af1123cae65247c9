"""The values of item properties: their kinds, and the form in which an index filters on them."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from hashlib import sha256
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np

from indicator.core.vocabulary import Value
from indicator.errors import IndicatorError

Kind = Literal["text", "number", "boolean", "date"]
"""A list of text has the kind "text"."""

HIDDEN = "hidden"
AVAILABLE, EXPIRES = "available", "expires"
LONGEST_TAG_BYTES = 16_383
SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Facets:
    """An item as an index sees it: tags to match, and numbers (dates in epoch seconds) to compare."""

    tags: frozenset[str]
    numbers: Mapping[str, float]
    offered: bool
    """Whether the catalogue alone makes this an item. Hiding an unknown id does not."""

    @classmethod
    def of(cls, values: Mapping[str, Value], *, hidden: bool, offered: bool) -> Self:
        tags = {HIDDEN} if hidden or values.get(AVAILABLE) is False else set()
        numbers = {}
        for name, value in values.items():
            if isinstance(value, str | bool | list):
                tags.update(tag(name, one) for one in each(value))
            else:
                numbers[name] = as_number(value)
        return cls(frozenset(tags), numbers, offered)


def tag(name: str, value: Value) -> str:
    """A value that is too long for a term in Solr is matched by its hash."""
    text = f"{name}\0{value}"
    return text if len(text.encode()) <= LONGEST_TAG_BYTES else sha256(text.encode()).hexdigest()


def each(value: Value) -> Sequence[Value]:
    return value if isinstance(value, list) else [value]


def as_number(value: float | datetime) -> float:
    return value.timestamp() if isinstance(value, datetime) else float(value)


def kind_of(value: Value) -> Kind:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, datetime):
        return "date"
    return "text" if isinstance(value, str | list) else "number"


def as_property(name: str, given: Any, kind: Kind | None) -> Value:
    """A value to store. As in a catalogue file, a bar separates a list's members, except in a title.

    >>> as_property("regions", "uk|de", None)
    ['uk', 'de']
    """
    if name == AVAILABLE and isinstance(given, Integral | np.bool_):
        return as_value(name, given, None)  # a boolean or a count in stock, whatever the other items have
    value = as_value(name, given, "date" if name in (AVAILABLE, EXPIRES) else kind)
    if isinstance(value, str) and "|" in value and name != "title":
        return [member.strip() for member in value.split("|") if member.strip()]
    return value


def as_value(name: str, given: Any, kind: Kind | None) -> Value:
    """A caller's value for a property, which must be of the property's kind if it has one."""
    value = _plain(_respelled(given, kind))
    if value is None:
        raise IndicatorError(f"{name!r} takes text, a list of text, a number, a boolean or a date.")
    if kind not in (None, kind_of(value)):
        example = " Write dates as 2027-03-31." if kind == "date" else ""
        raise IndicatorError(f"The property {name!r} holds {kind} values, not {given!r:.80}.{example}")
    return value


def _respelled(given: Any, kind: Kind | None) -> Any:
    """Web forms and the command line pass everything as text, and codes that are text come as numbers."""
    if kind == "text" and isinstance(given, Integral | float) and not isinstance(given, bool):
        return str(given) if math.isfinite(given) else given
    if isinstance(given, str):
        with suppress(ValueError, KeyError):
            if kind == "date":
                return datetime.fromisoformat(given)
            if kind == "number":
                return float(given)
            if kind == "boolean":
                return {"true": True, "false": False}[given.lower()]
    return given


def _plain(given: Any) -> Value | None:
    """The value in one of Python's own types, or None if it has no such form."""
    if isinstance(given, np.generic):
        given = given.item()
    if isinstance(given, bool):
        return given
    if isinstance(given, date) and given == given:  # pandas' NaT is a date that is not equal to itself
        moment = given if isinstance(given, datetime) else datetime.combine(given, time())
        return moment.replace(tzinfo=moment.tzinfo or UTC)
    if isinstance(given, int) and abs(given) < 2**63:
        return given
    if isinstance(given, float | Decimal):
        return float(given) if math.isfinite(given) else None
    texts = list(given) if isinstance(given, list | tuple | set | frozenset) else [given]
    if all(isinstance(text, str) and not SURROGATE.search(text) for text in texts):
        return given if isinstance(given, str) else texts
    return None
