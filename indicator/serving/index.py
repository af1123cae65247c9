"""What the pipeline needs from a folder or from Solr."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints, Mask, Ragged, taken
from indicator.data.properties import Kind
from indicator.model.manifest import Generation
from indicator.model.network import Network
from indicator.serving.rules import Order, Rules


class Terms(NamedTuple):
    """Ragged rows of q. A term is a row of W: an item in one of its blocks."""

    offsets: Ints
    block: Ints
    item: Ints
    weight: Floats
    """float32, as in Solr."""

    def take(self, rows: Ints) -> Terms:
        offsets, places = taken(self.offsets, rows)
        return Terms(offsets, self.block[places], self.item[places], self.weight[places])


class Queries(NamedTuple):
    terms: Terms
    excluded: Ragged
    rules: Rules = Rules()
    clusters: Mask | None = None
    """Queries down, clusters across: where to search. None for everywhere."""

    @property
    def size(self) -> int:
        return len(self.terms.offsets) - 1

    def take(self, rows: Ints) -> Queries:
        clusters = None if self.clusters is None else self.clusters[rows]
        return Queries(self.terms.take(rows), self.excluded.take(rows), self.rules, clusters)

    def without(self, items: Ragged) -> Queries:
        return self._replace(excluded=self.excluded.beside(items))


class Lists(NamedTuple):
    """A row per query, best first. Backfill has the score 0, and an empty place the item NOTHING."""

    items: Ints
    scores: Floats

    @classmethod
    def empty(cls, queries: int, depth: int) -> Lists:
        return cls(np.full((queries, depth), NOTHING, np.int32), np.zeros((queries, depth)))


class Candidates(NamedTuple):
    """The items that the ranker orders for each query."""

    items: Ragged
    boosts: Floats
    """For each item."""
    next_best: Floats
    """For each query: the score of the best match that is not among them, or 0."""


class Offers(NamedTuple):
    """What may be shown for each of some items."""

    items: Ints
    """The item itself or, for a product, its variant with the highest boost and then the lowest id."""
    boosts: Floats
    """0 for an item that is unknown, unavailable or against the rules."""


class Index(Protocol):
    """One generation, ready for queries. It only multiplies, adds, filters and sorts.

    Items are numbers that hold for this one object. Every search leaves out the items that are
    unavailable, excluded, or against the rules.
    """

    @property
    def generation(self) -> Generation: ...

    @property
    def kinds(self) -> Mapping[str, Kind]:
        """The catalogue's properties."""

    def for_batch(self) -> Index:
        """The index to use for one batch. Call this first: it keeps Solr's numbering from growing."""

    def numbers(self, ids: Sequence[str]) -> Ints:
        """An id that the index does not have may get NOTHING."""

    def ids(self, items: Ints) -> list[str]: ...

    def search(self, queries: Queries, depth: int) -> Lists:
        """The best items that a term matches, by score down and then id up."""

    def backfill(self, queries: Queries, order: Order, depth: int) -> Ints:
        """Queries down: the first items of all clusters."""

    def offers(self, items: Ints, rules: Rules) -> Offers: ...

    def products(self, items: Ints) -> Ints:
        """Each variant's product, and any other item itself. Terms, exclusions and searches use products."""

    def variants(self, products: Ints) -> Ragged:
        """Each product's variants, available or not, by id."""

    def sums(self, terms: Terms, items: Ints) -> Floats:
        """One query's score for each of these items, before any rule."""

    def lacks(self, items: Ints) -> bool:
        """Whether all of these items came to the catalogue after training, or are not in it at all."""

    def nearest_titles(self, words: Collection[int], depth: int) -> tuple[Ints, Floats]:
        """The model's items that have most of these words, by weight down and then id up."""

    def weights(self, terms: Terms, items: Ints) -> Floats:
        """W, with these items down and the terms across."""

    def routes(self, terms: Terms) -> Floats:
        """The model's routes, with the terms down."""

    @property
    def network(self) -> Network:
        """This and the methods below are for a model that has a ranker."""

    def candidates(self, queries: Queries, wanted: Ragged, depth: int) -> Candidates:
        """The wanted items, and then those other matches that score more than the one after `depth`."""

    def link_sums(self, terms: Terms, weights: Floats, items: Ragged) -> Floats:
        """Items x ways x 2: the links from a query's terms to its items, counted and then added up by W.

        `weights` has the terms down, and the ways to weigh them across.
        """

    def traits(self, items: Ints) -> Floats:
        """The model's traits, with these items down. They are 0 for an item that it does not have."""

    def best_sellers(self) -> Ints:
        """The items that sell most now, best first."""
