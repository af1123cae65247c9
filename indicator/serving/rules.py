"""A request's rules on properties, checked and reduced to conditions that any index can apply."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

from indicator.core.vocabulary import normal_name
from indicator.data.properties import AVAILABLE, EXPIRES, HIDDEN, Kind, as_number, as_value, tag
from indicator.errors import IndicatorError, UnknownNameError
from indicator.limits import MAX_REQUEST_IDS, MAX_RULES

MAX_BOOST = 1e6
MAX_TOTAL_BOOST = 1e12
"""An item's boosts together stay within this and its inverse, so that its score fits a float32."""


class Condition(NamedTuple):
    """Holds for an item that has any of the tags, or whose number `name` is in any of the closed ranges."""

    tags: tuple[str, ...] = ()
    name: str = ""
    ranges: tuple[tuple[float, float], ...] = ()


class Rules(NamedTuple):
    required: tuple[Condition, ...] = ()
    forbidden: tuple[Condition, ...] = ()
    boosts: tuple[tuple[Condition, float], ...] = ()


class Order(NamedTuple):
    """An order of backfill. Items without the property come last."""

    by: str
    is_property: bool = False
    descending: bool = True


def unavailable(second: int) -> tuple[Condition, ...]:
    """What is never recommended at this epoch second."""
    return (
        Condition(tags=(HIDDEN,)),
        Condition(name=AVAILABLE, ranges=((second + 1, math.inf),)),
        Condition(name=EXPIRES, ranges=((-math.inf, second),)),
    )


def rules_of(kinds: Mapping[str, Kind], where: Any, where_not: Any, boost: Any) -> Rules:
    required = [condition(kinds, name, wanted) for name, wanted in pairs(where, "where")]
    forbidden = [condition(kinds, name, wanted) for name, wanted in pairs(where_not, "where_not")]
    boosts = [
        (condition(kinds, name, value), _factor(factor))
        for name, factors in pairs(boost, "boost")
        for value, factor in pairs(factors, f"boost[{name!r}]")
    ]
    conditions = [*required, *forbidden, *(boosted for boosted, _ in boosts)]
    if sum(max(1, len(one.ranges)) for one in conditions) > MAX_RULES:
        raise IndicatorError(f"A request may have {MAX_RULES} rules; each number or date listed is one.")
    if sum(len(one.tags) for one in conditions) > MAX_REQUEST_IDS:
        raise IndicatorError(f"The rules of a request may list {MAX_REQUEST_IDS:,} values.")
    return Rules(tuple(required), tuple(forbidden), tuple(boosts))


def condition(kinds: Mapping[str, Kind], given_name: str, wanted: Any) -> Condition:
    """`wanted` is a value, a list of values, or a range such as {"min": 5, "max": 20}."""
    name = known_property(kinds, given_name)
    kind = kinds[name]

    def number(given: Any) -> float:
        value: Any = as_value(name, given, kind)
        return as_number(value)

    if isinstance(wanted, Mapping):
        if kind not in ("number", "date") or not wanted or not wanted.keys() <= {"min", "max"}:
            raise IndicatorError(
                f"A range has 'min', 'max' or both, on a number or date; {name!r} is {kind}."
            )
        low = -math.inf if wanted.get("min") is None else number(wanted["min"])
        high = math.inf if wanted.get("max") is None else number(wanted["max"])
        if low > high:
            raise IndicatorError(f"The range of {name!r} has its 'min' above its 'max', so it holds nothing.")
        return Condition(name=name, ranges=((low, high),))
    values = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    if kind in ("number", "date"):
        return Condition(name=name, ranges=tuple((number(value), number(value)) for value in values))
    return Condition(tags=tuple(tag(name, as_value(name, value, kind)) for value in values))


def order_of(kinds: Mapping[str, Kind], backfill: str) -> Order | None:
    if backfill == "none":
        return None
    if backfill in ("popular", "trending"):
        return Order(backfill)
    name = known_property(kinds, backfill.removeprefix("-"))
    if kinds[name] not in ("number", "date"):
        raise IndicatorError(f"Backfill can be ordered by a number or a date, and {name!r} is {kinds[name]}.")
    return Order(name, is_property=True, descending=backfill.startswith("-"))


def known_property(kinds: Mapping[str, Kind], given: Any) -> str:
    name = normal_name(str(given))
    if name not in kinds:
        known = ", ".join(map(repr, sorted(kinds))) or "none; load a catalogue with --items"
        raise UnknownNameError(f"Unknown property {given!r:.80}. Known properties: {known}.")
    return name


def pairs(given: Any, option: str) -> Iterable[tuple[Any, Any]]:
    if given is None:
        return ()
    if not isinstance(given, Mapping):
        raise IndicatorError(f"{option} must be a mapping, not {given!r:.80}.")
    return given.items()


def _factor(given: Any) -> float:
    if not isinstance(given, Real) or not 1 / MAX_BOOST <= float(given) <= MAX_BOOST:
        raise IndicatorError(
            f"A boost is a multiplier from {1 / MAX_BOOST:f} to {MAX_BOOST:,.0f}, not {given!r:.80}. "
            "To exclude by value, use where_not."
        )
    return float(given)
