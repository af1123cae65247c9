"""`max_per`: how many hits of one list may share a value."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from indicator.core.vocabulary import Value
from indicator.data.properties import Kind, each
from indicator.serving.rules import Rules, condition

Lookup = Callable[[Sequence[str]], Mapping[str, Mapping[str, Value]]]
"""Ids -> their properties."""


class Caps:
    """Counts the values of one list as it grows."""

    def __init__(self, limits: Mapping[str, int], lookup: Lookup, taken: Sequence[str] = ()) -> None:
        """`taken` are items that the list has already."""
        self._limits = limits
        self._lookup = lookup
        self._taken: dict[str, Counter[Value]] = {name: Counter() for name in limits}
        if taken:
            self.admitted(taken)

    def admitted(self, ids: Sequence[str]) -> list[int]:
        """The places of the items that still fit, which then count."""
        properties = self._lookup(ids)
        places = []
        for place, item in enumerate(ids):
            values = {name: set(each(properties[item].get(name, []))) for name in self._limits}
            if all(
                self._taken[name][value] < self._limits[name] for name in values for value in values[name]
            ):
                places.append(place)
                for name, own in values.items():
                    self._taken[name].update(own)
        return places

    def tightened(self, rules: Rules, kinds: Mapping[str, Kind]) -> Rules:
        """The rules, with every value that is full forbidden."""
        full = (
            condition(kinds, name, [value for value, hits in self._taken[name].items() if hits >= limit])
            for name, limit in self._limits.items()
        )
        return rules._replace(forbidden=(*rules.forbidden, *full))
