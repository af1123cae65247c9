"""A model, searched in this process."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from indicator.core.arrays import NOTHING, Floats, Ints, Mask, Ragged
from indicator.data.properties import Facets, Kind
from indicator.model.manifest import Generation
from indicator.model.model import Model
from indicator.model.network import TRAIT_UNIT, Network
from indicator.serving.index import Candidates, Lists, Offers, Queries, Terms
from indicator.serving.memory import candidates, scoring
from indicator.serving.memory.filters import Filters
from indicator.serving.rules import Order, Rules

EVERYWHERE = np.empty((0, 0), bool)


class MemoryIndex:
    """An item's number is its place in the model. Those that only the catalogue has come after."""

    def __init__(self, model: Model, generation: Generation | None = None) -> None:
        self.generation = generation or Generation.new(model.manifest, previous=None)
        self.model = model
        self.filters = Filters(model)
        self.kinds: dict[str, Kind] = {}
        weights = model.weights
        self._matrix = weights.indptr, weights.indices, weights.data, model.cluster, model.manifest.unit
        self._best_sellers = model.best_sellers()
        self._idle: list[scoring.Scratch] = []

    def update(self, changed: Mapping[str, Facets], kinds: Mapping[str, Kind]) -> None:
        """Take in the catalogue's changes."""
        self.filters.update(changed)
        self.kinds = dict(kinds)

    def for_batch(self) -> MemoryIndex:
        return self

    def numbers(self, ids: Sequence[str]) -> Ints:
        number = self.filters.row.get
        return np.array([number(item, NOTHING) for item in ids], np.int32)

    def ids(self, items: Ints) -> list[str]:
        every = self.filters.items
        return [every[item] for item in items.tolist()]

    def search(self, queries: Queries, depth: int) -> Lists:
        terms, excluded, rules, clusters = queries
        shape = len(terms.offsets) - 1, depth
        lists = Lists(np.empty(shape, np.int32), np.empty(shape))
        searched = EVERYWHERE if clusters is None else clusters
        scratch = self._scratch()
        scoring.search(
            *self._matrix,
            self.filters.factors(rules),
            *terms,
            *excluded,
            searched,
            scratch.sums,
            scratch.matched,
            *lists,
        )
        self._idle.append(scratch)
        return lists

    def backfill(self, queries: Queries, order: Order, depth: int) -> Ints:
        ordered = self.filters.ordered(queries.rules, order)
        firsts = np.full((queries.size, depth), NOTHING, np.int32)
        scoring.first_of(ordered, *queries.excluded, np.zeros(len(self.filters.items), np.int32), firsts)
        return firsts

    def offers(self, items: Ints, rules: Rules) -> Offers:
        shown, boosts = self.filters.offers(rules)
        boosts = _picked(boosts, items)
        return Offers(np.where(boosts > 0, _picked(shown, items), items), boosts)

    def products(self, items: Ints) -> Ints:
        named = _picked(self.filters.product, items)
        return np.where((items == NOTHING) | (named == NOTHING), items, named)

    def variants(self, products: Ints) -> Ragged:
        return Ragged.of([self.filters.variants(product) for product in products.tolist()])

    def sums(self, terms: Terms, items: Ints) -> Floats:
        scratch = self._scratch()
        offsets, columns, weights, _, unit = self._matrix
        found = scoring.add_up(offsets, columns, weights, *terms[1:], scratch.sums, scratch.matched)
        sums = _picked(scratch.sums, items).astype(np.float32)
        scratch.sums[scratch.matched[:found]] = 0
        self._idle.append(scratch)
        return sums.astype(np.float64) * unit

    def lacks(self, items: Ints) -> bool:
        return not _picked(self.model.offered, items).any()

    def nearest_titles(self, words: Collection[int], depth: int) -> tuple[Ints, Floats]:
        assert self.model.titles is not None
        known, weights = self.model.titles
        wanted = np.array(list(words), known.dtype)
        # A word's two places in the sorted list differ only if the list has it.
        rows = known.searchsorted(wanted)
        sums = weights[rows[rows < known.searchsorted(wanted, side="right")]].sum(axis=0)
        matched = sums.nonzero()[0]
        best = matched[np.argsort(-sums[matched], kind="stable")[:depth]]
        return best.astype(np.int32), sums[best].astype(np.float64)

    def weights(self, terms: Terms, items: Ints) -> Floats:
        rows, is_term = self._rows(terms)
        is_item = (items >= 0) & (items < len(self.model.items))
        weights = np.zeros((len(items), len(rows)))
        weights[np.ix_(is_item, is_term)] = self.model.weights[rows[is_term]][:, items[is_item]].toarray().T
        return weights

    def routes(self, terms: Terms) -> Floats:
        rows, is_term = self._rows(terms)
        routes: Floats = self.model.routes[rows * is_term] * is_term[:, None]
        return routes

    @property
    def network(self) -> Network:
        assert self.model.network is not None
        return self.model.network

    def candidates(self, queries: Queries, wanted: Ragged, depth: int) -> Candidates:
        factors = self.filters.factors(queries.rules)
        searched = EVERYWHERE if queries.clusters is None else queries.clusters
        scratch = self._scratch()
        shown = Ragged(
            *candidates.allowed(
                *wanted, *queries.excluded, factors, self.model.cluster, searched, scratch.sums
            )
        )
        self._idle.append(scratch)
        best = self.search(queries.without(shown), depth + 1)
        items = Ragged(*candidates.joined(*shown, *best))
        return Candidates(items, factors[items.values], best.scores[:, -1])

    def link_sums(self, terms: Terms, weights: Floats, items: Ragged) -> Floats:
        offsets, columns, whole, _, unit = self._matrix
        sums = np.zeros((len(items.values), weights.shape[1], 2))
        scratch = self._scratch()
        links = offsets, columns, whole, unit
        candidates.link_sums(
            *links, terms.offsets, terms.block, terms.item, weights, *items, scratch.places, sums
        )
        self._idle.append(scratch)
        return sums

    def traits(self, items: Ints) -> Floats:
        traits: Floats = self.model.traits.take(items, axis=0, mode="clip") * TRAIT_UNIT
        if (is_unknown := items.astype(np.uint32) >= len(self.model.items)).any():  # NOTHING wraps round
            traits[is_unknown] = 0
        return traits

    def best_sellers(self) -> Ints:
        return self._best_sellers

    def _rows(self, terms: Terms) -> tuple[Ints, Mask]:
        """The terms' rows of W, and which of them the model has."""
        size = len(self.model.items)
        return terms.block.astype(np.int64) * size + terms.item, (terms.item >= 0) & (terms.item < size)

    def _scratch(self) -> scoring.Scratch:
        try:
            return self._idle.pop()
        except IndexError:
            return scoring.Scratch.of(len(self.model.items))


def _picked(values: NDArray[Any], items: Ints) -> NDArray[Any]:
    """The items' values, and 0 for those that have none."""
    has_value = (items >= 0) & (items < len(values))
    picked = np.zeros(len(items), values.dtype)
    picked[has_value] = values[items[has_value]]
    return picked
