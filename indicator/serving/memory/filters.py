"""The catalogue in memory, arranged for filtering."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from indicator.core.arrays import Floats, Ints, Mask
from indicator.core.forking import fork_safe_lock
from indicator.data.properties import AVAILABLE, EXPIRES, Facets
from indicator.model.model import Model
from indicator.serving.rules import Condition, Order, Rules, unavailable

CACHED_RULES = 32


class Filters:
    """The items on offer: the model's, in its order, and after them those that only the catalogue has."""

    def __init__(self, model: Model) -> None:
        self.items = list(model.items)
        self.row = {item: row for row, item in enumerate(self.items)}
        self._model = model
        self._facets: dict[int, Facets] = {}
        self._tagged: defaultdict[str, set[int]] = defaultdict(set)
        self._numbers: dict[str, Floats] = {}
        self._offered = model.offered.copy()
        self._by_id: Ints = np.arange(len(self.items))
        self._lock = fork_safe_lock()
        self._factors: Callable[[Rules, int], Floats] = lru_cache(CACHED_RULES)(self._find_factors)
        self._ordered: Callable[[Rules, int, Order], Ints] = lru_cache(CACHED_RULES)(self._find_order)

    def update(self, changed: Mapping[str, Facets]) -> None:
        with self._lock:
            self._add([item for item in changed if item not in self.row])
            for item, facets in changed.items():
                self._set(self.row[item], facets)
            self._factors = lru_cache(CACHED_RULES)(self._find_factors)
            self._ordered = lru_cache(CACHED_RULES)(self._find_order)

    def factors(self, rules: Rules) -> Floats:
        """Each item's float32 boost, or 0 if it may not be recommended now."""
        return self._factors(rules, self._second())

    def ordered(self, rules: Rules, order: Order) -> Ints:
        """The rows that may be recommended now, in an order of backfill."""
        return self._ordered(rules, self._second(), order)

    def _second(self) -> int:
        """The clock, held still while no item has dates, so that the caches last."""
        return int(time.time()) if AVAILABLE in self._numbers or EXPIRES in self._numbers else 0

    def _add(self, items: list[str]) -> None:
        if not items:
            return
        self.row |= {item: row for row, item in enumerate(items, len(self.items))}
        self.items += items
        self._offered = np.pad(self._offered, (0, len(items)))
        for name, column in self._numbers.items():
            self._numbers[name] = np.pad(column, (0, len(items)), constant_values=np.nan)
        self._by_id = np.array(sorted(range(len(self.items)), key=self.items.__getitem__))

    def _set(self, row: int, facets: Facets) -> None:
        if earlier := self._facets.get(row):
            for tag in earlier.tags:
                self._tagged[tag].discard(row)
            for name in earlier.numbers:
                self._numbers[name][row] = np.nan
        self._facets[row] = facets
        for tag in facets.tags:
            self._tagged[tag].add(row)
        for name, number in facets.numbers.items():
            if name not in self._numbers:
                self._numbers[name] = np.full(len(self.items), np.nan)
            self._numbers[name][row] = number
        self._offered[row] = facets.offered or (row < len(self._model.items) and self._model.offered[row])

    def _holds(self, condition: Condition) -> Mask:
        holds = np.zeros(len(self.items), bool)
        for tag in condition.tags:
            holds[list(self._tagged.get(tag, ()))] = True
        if (column := self._numbers.get(condition.name)) is not None:
            for low, high in condition.ranges:
                holds |= (low <= column) & (column <= high)
        return holds

    def _find_factors(self, rules: Rules, second: int) -> Floats:
        with self._lock:
            factors = self._offered.astype(np.float32)
            for condition in rules.required:
                factors *= self._holds(condition)
            for condition in rules.forbidden + unavailable(second):
                factors *= ~self._holds(condition)
            for condition, factor in rules.boosts:
                factors[self._holds(condition)] *= np.float32(factor)
            return factors

    def _find_order(self, rules: Rules, second: int, order: Order) -> Ints:
        with self._lock:
            factors = self._find_factors(rules, second)
            rows = self._by_id[factors[self._by_id] > 0]
            if order.is_property:
                values = self._numbers.get(order.by, np.full(len(self.items), np.nan))[rows]
                return rows[np.lexsort((-values if order.descending else values, -factors[rows]))]
            unsold = len(self.items) - len(self._model.items)
            counts = np.pad(getattr(self._model, order.by), (0, unsold), constant_values=1)
            return rows[np.argsort(-counts[rows] * factors[rows], kind="stable")]
