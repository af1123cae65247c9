"""The catalogue in memory, arranged for filtering."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints, Mask
from indicator.core.forking import fork_safe_lock
from indicator.data.inheritance import inherited
from indicator.data.properties import AVAILABLE, EXPIRES, Facets
from indicator.data.variants import product_in
from indicator.model.model import Model
from indicator.serving.index import Offers
from indicator.serving.rules import MAX_TOTAL_BOOST, Condition, Order, Rules, unavailable

CACHED_RULES = 32


class Filters:
    """The items on offer: the model's, in its order, and after them those that only the catalogue has."""

    def __init__(self, model: Model) -> None:
        self.items = list(model.items)
        self.row = {item: row for row, item in enumerate(self.items)}
        self.product: Ints = np.full(len(self.items), NOTHING, np.int32)
        """Each variant's product."""
        self._variants: defaultdict[int, set[int]] = defaultdict(set)
        self._group_by = model.manifest.training.group_by
        self._model = model
        self._facets: dict[int, Facets] = {}
        self._own: dict[int, Facets] = {}
        """Under `group_by`, the facets before variants inherit any."""
        self._tagged: defaultdict[str, set[int]] = defaultdict(set)
        self._numbers: dict[str, Floats] = {}
        self._offered = model.offered.copy()
        self._rows: Ints = np.arange(len(self.items), dtype=np.int32)
        self._by_id = self._rows
        self._lock = fork_safe_lock()
        self._forget()

    def update(self, changed: Mapping[str, Facets]) -> None:
        with self._lock:
            named = {}
            if self._group_by:
                named = {item: product_in(facets, self._group_by) for item, facets in changed.items()}
            self._add(
                [item for item in dict.fromkeys([*changed, *named.values()]) if item and item not in self.row]
            )
            for item, facets in changed.items():
                self._set(self.row[item], facets)
            for item, product in named.items():
                self._set_product(self.row[item], self.row[product] if product else NOTHING)
            if self._group_by:
                self._inherit({self.row[item]: facets for item, facets in changed.items()}, self._group_by)
            self._forget()

    def factors(self, rules: Rules) -> Floats:
        """Each item's float32 boost, or 0 if it may not be shown now. Variants count for their product."""
        return self._allowed(rules, self._second())[0]

    def offers(self, rules: Rules) -> Offers:
        """For every item."""
        return self._allowed(rules, self._second())[1]

    def variants(self, product: int) -> list[int]:
        with self._lock:
            return sorted(self._variants.get(product, ()), key=self.items.__getitem__)

    def ordered(self, rules: Rules, order: Order) -> Ints:
        """The rows that may be recommended now, in an order of backfill."""
        return self._ordered(rules, self._second(), order)

    def _forget(self) -> None:
        self._allowed: Callable[[Rules, int], tuple[Floats, Offers]] = lru_cache(CACHED_RULES)(self._allow)
        self._ordered: Callable[[Rules, int, Order], Ints] = lru_cache(CACHED_RULES)(self._find_order)

    def _second(self) -> int:
        """The clock, held still while no item has dates, so that the caches last."""
        return int(time.time()) if AVAILABLE in self._numbers or EXPIRES in self._numbers else 0

    def _add(self, items: list[str]) -> None:
        if not items:
            return
        self.row |= {item: row for row, item in enumerate(items, len(self.items))}
        self.items += items
        self._offered = np.pad(self._offered, (0, len(items)))
        self.product = np.pad(self.product, (0, len(items)), constant_values=NOTHING)
        self._rows = np.arange(len(self.items), dtype=np.int32)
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

    def _set_product(self, row: int, product: int) -> None:
        self._variants[int(self.product[row])].discard(row)
        self.product[row] = product
        if product != NOTHING:
            self._variants[product].add(row)

    def _inherit(self, changed: dict[int, Facets], group_by: str) -> None:
        self._own |= changed
        for row in set(changed).union(*(self._variants.get(row, ()) for row in changed)):
            if product := self._own.get(int(self.product[row])):
                self._set(row, inherited(self._own[row], product, group_by))

    def _holds(self, condition: Condition) -> Mask:
        holds = np.zeros(len(self.items), bool)
        for tag in condition.tags:
            holds[list(self._tagged.get(tag, ()))] = True
        if (column := self._numbers.get(condition.name)) is not None:
            for low, high in condition.ranges:
                holds |= (low <= column) & (column <= high)
        return holds

    def _allow(self, rules: Rules, second: int) -> tuple[Floats, Offers]:
        with self._lock:
            factors = np.ones(len(self._offered), np.float32)
            with np.errstate(over="ignore"):
                for condition, factor in rules.boosts:
                    factors[self._holds(condition)] *= np.float32(factor)
            factors = factors.clip(1 / MAX_TOTAL_BOOST, MAX_TOTAL_BOOST) * self._offered
            for condition in rules.required:
                factors *= self._holds(condition)
            for condition in rules.forbidden + unavailable(second):
                factors *= ~self._holds(condition)
            return self._by_product(factors) if self._group_by else (factors, Offers(self._rows, factors))

    def _by_product(self, own: Floats) -> tuple[Floats, Offers]:
        is_variant = self.product != NOTHING
        variants = self._by_id[is_variant[self._by_id]]
        variants = variants[np.argsort(-own[variants], kind="stable")]
        products, firsts = np.unique(self.product[variants], return_index=True)
        factors, shown = own * ~is_variant, self._rows.copy()
        factors[products], shown[products] = own[variants[firsts]], variants[firsts]
        # An id that names both a product and one of its variants stands for the product.
        boosts = own.copy()
        boosts[products] = factors[products]
        return factors, Offers(shown, boosts)

    def _find_order(self, rules: Rules, second: int, order: Order) -> Ints:
        with self._lock:
            factors, offers = self._allowed(rules, second)
            rows = self._by_id[factors[self._by_id] > 0]
            if order.is_property:
                values = self._numbers.get(order.by, np.full(len(self.items), np.nan))[offers.items[rows]]
                return rows[np.lexsort((-values if order.descending else values, -factors[rows]))]
            unsold = len(self.items) - len(self._model.items)
            counts = np.pad(getattr(self._model, order.by), (0, unsold), constant_values=1)
            return rows[np.argsort(-counts[rows] * factors[rows], kind="stable")]
