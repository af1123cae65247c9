"""A generation, searched in Solr through the target's alias."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from indicator.core.arrays import NOTHING, Floats, Ints, Ragged
from indicator.data.properties import Kind
from indicator.errors import StaleError
from indicator.model.manifest import Generation
from indicator.model.network import TRAIT_UNIT, Network
from indicator.serving.index import Candidates, Lists, Offers, Queries, Terms
from indicator.serving.rules import Order, Rules
from indicator.targets import catalogue
from indicator.targets.solr import fields, select
from indicator.targets.solr.cache import RankerCache
from indicator.targets.solr.http import Solr, all_from_hex, from_hex
from indicator.targets.solr.manifest import read_generation
from indicator.targets.store import Store

SPARE_HITS = 5


class SolrIndex:
    """Every document names its generation, so that the one search also tells if the alias has moved.

    The client does not have the model's list of items, so it numbers ids as a batch meets them.
    """

    def __init__(self, solr: Solr, alias: str, generation: Generation, data: Store, items: Store) -> None:
        self.generation = generation
        self._solr = solr
        self._alias = alias
        self._data = data
        self._catalogue = items
        self._ranker = cache(partial(RankerCache, data))
        self._key = "product" if generation.manifest.training.group_by else "id"
        self._kinds: dict[str, Kind] | None = None
        self._numbers: dict[str, int] = {}
        self._last_described: tuple[Ints, NDArray[np.void]] | None = None

    @property
    def kinds(self) -> dict[str, Kind]:
        kinds = self._kinds
        if kinds is None:
            kinds = self._kinds = catalogue.kinds(self._catalogue, self.generation.name)
        return kinds

    def forget_kinds(self) -> None:
        self._kinds = None

    def for_batch(self) -> SolrIndex:
        index = object.__new__(SolrIndex)
        index.__dict__ |= self.__dict__ | {"_kinds": self.kinds, "_numbers": {}, "_last_described": None}
        return index

    def numbers(self, ids: Sequence[str]) -> Ints:
        numbers = self._numbers
        return np.array([numbers.setdefault(item, len(numbers)) for item in ids], np.int32)

    def ids(self, items: Ints) -> list[str]:
        every = list(self._numbers)
        return [every[item] for item in items.tolist()]

    def search(self, queries: Queries, depth: int) -> Lists:
        """Solr sorts much faster by score alone, so it sorts by id only if a tie reaches past the page."""
        lists = Lists.empty(queries.size, depth)
        for row, parameters in self._sums(queries):
            page = self._first(queries, row, parameters, depth + SPARE_HITS)
            if len(page) == depth + SPARE_HITS and page[-1][1]["score"] == page[depth - 1][1]["score"]:
                page = self._first(queries, row, parameters | {"sort": f"score desc,{self._key} asc"}, depth)
            best = sorted((-found["score"], item) for item, found in page)[:depth]
            lists.items[row, : len(best)] = self.numbers([item for _, item in best])
            lists.scores[row, : len(best)] = [-score * self.generation.manifest.unit for score, _ in best]
        return lists

    def backfill(self, queries: Queries, order: Order, depth: int) -> Ints:
        firsts = np.full((queries.size, depth), NOTHING, np.int32)
        parameters = select.by_order(order, queries.rules, self._key) | {"fl": f"{self._key},generation"}
        for row in range(queries.size):
            page = self._first(queries, row, parameters, depth)
            firsts[row, : len(page)] = self.numbers([item for item, _ in page])
        return firsts

    def offers(self, items: Ints, rules: Rules) -> Offers:
        ids = self.ids(items)
        allowed: dict[str, Any] = {}
        for key in dict.fromkeys((self._key, "id")):
            if rest := set(ids) - allowed.keys():
                documents = self._select(select.offered(rest, rules, key))
                allowed |= {from_hex(found[key]): found for found in documents if self._key in found}
        shown = [from_hex(allowed[item]["id"]) if item in allowed else item for item in ids]
        boosts = [allowed[item].get("boost", 1.0) if item in allowed else 0.0 for item in ids]
        return Offers(self.numbers(shown), np.array(boosts, np.float32))

    def products(self, items: Ints) -> Ints:
        if self._key == "id" or not len(items):
            return items
        ids = self.ids(items)
        documents = self._select({"q": fields.any_of(ids), "fl": "id,product,generation", "rows": len(ids)})
        named = {from_hex(found["id"]): from_hex(found.get("product", found["id"])) for found in documents}
        return self.numbers([named.get(item, item) for item in ids])

    def variants(self, products: Ints) -> Ragged:
        rows: dict[str, list[str]] = {product: [] for product in self.ids(products)}
        if rows and self._key != "id":
            query = fields.any_of(rows, self._key)
            for found in self._solr.scan(self._alias, query, "id,product"):
                rows[from_hex(found["product"])].append(from_hex(found["id"]))
        return Ragged.of([self.numbers(sorted(rows[product])).tolist() for product in self.ids(products)])

    def sums(self, terms: Terms, items: Ints) -> Floats:
        ids = self.ids(items)
        documents = []
        if ids and len(terms.item):
            parameters = select.by_sum(self._names(terms), terms.weight.tolist(), Rules())
            parameters |= {
                "fq": fields.any_of(ids, cached=False),
                "fl": "id,score,generation",
                "rows": len(ids),
            }
            documents = self._select(parameters)
        scores = {from_hex(found["id"]): found["score"] for found in documents}
        return np.array([scores.get(item, 0.0) * self.generation.manifest.unit for item in ids])

    def lacks(self, items: Ints) -> bool:
        query = fields.any_of(self.ids(items))
        return not self._select({"q": query, "fq": fields.IN_MODEL, "fl": "generation", "rows": 1})

    def nearest_titles(self, words: Collection[int], depth: int) -> tuple[Ints, Floats]:
        parameters = select.by_sum(list(map(fields.word, words)), [1.0] * len(words), Rules())
        parameters |= {"fq": fields.IN_MODEL, "sort": "score desc,id asc", "fl": "id,score,generation"}
        best = self._select(parameters | {"rows": depth})
        items = self.numbers([from_hex(found["id"]) for found in best])
        return items, np.array([found["score"] for found in best])

    def weights(self, terms: Terms, items: Ints) -> Floats:
        ids = self.ids(items)
        parameters = {"q": fields.any_of(ids), "fl": "id,indicators,generation", "rows": len(ids)}
        stored = {from_hex(found["id"]): found.get("indicators", "") for found in self._select(parameters)}
        names = self._names(terms)
        columns = (dict(token.split("|") for token in stored.get(item, "").split()) for item in ids)
        return np.array([[float(column.get(name, 0)) for name in names] for column in columns])

    def routes(self, terms: Terms) -> Floats:
        keys = [fields.ROUTE + name for name in self._names(terms)]
        stored = self._data.get(keys)
        routes = np.zeros((len(keys), self.generation.manifest.clusters), np.float32)
        for row, key in enumerate(keys):
            routes[row] = stored.get(key, {}).get("squares", 0)
        return routes

    @property
    def network(self) -> Network:
        return self._ranker().network

    def candidates(self, queries: Queries, wanted: Ragged, depth: int) -> Candidates:
        rows: list[list[int]] = [[] for _ in range(queries.size)]
        boosts: list[float] = []
        next_best, best_sellers = np.zeros(queries.size), self._ranker().best_sellers
        for row, parameters in self._sums(queries):
            asked = list(dict.fromkeys(self.ids(wanted.row(row))))
            usual = best_sellers if asked[: len(best_sellers)] == best_sellers else []
            excluded = set(self.ids(queries.excluded.row(row)))
            own = [item for item in asked[len(usual) :] if item not in excluded]
            named = [item for item in usual if item not in excluded] + own
            if queries.rules.boosts:
                parameters["fl"] += ",boost:product($boost,1)"
            led = select.led_by(parameters, own, self._key, best_sellers=bool(usual))
            page = dict(self._first(queries, row, led, len(named) + depth + 1))
            shown = [item for item in named if item in page]
            matches = sorted([(-found["score"], item) for item, found in page.items()][len(shown) :])
            if len(matches) > depth:
                next_best[row] = -matches[depth][0] * self.generation.manifest.unit
                matches = matches[: bisect_left(matches, matches[depth][:1])]
            shown += [item for _, item in matches]
            rows[row] = self.numbers(shown).tolist()
            boosts += [page[item].get("boost", 1.0) for item in shown]
        return Candidates(Ragged.of(rows), np.array(boosts, np.float32), next_best)

    def link_sums(self, terms: Terms, weights: Floats, items: Ragged) -> Floats:
        term, links = self._ranker().links(self._names(terms))
        linked = Ragged(term.searchsorted(terms.offsets), links["item"])
        found, place = linked.places_in(Ragged(items.offsets, self._described(items.values)["item"]))
        worth = weights.T[:, term[found]]
        weighed = worth * (links["weight"][found] * self.generation.manifest.unit)
        sums = [np.bincount(place, one, len(items.values)) for one in (*worth, *weighed)]
        return np.array(sums, np.float64).reshape(2, len(worth), len(items.values)).T

    def traits(self, items: Ints) -> Floats:
        traits: Floats = self._described(items)["traits"] * TRAIT_UNIT
        return traits

    def best_sellers(self) -> Ints:
        return self.numbers(self._ranker().best_sellers)

    def _described(self, items: Ints) -> NDArray[np.void]:
        """Links and traits ask in turn for the same items."""
        if self._last_described is None or self._last_described[0] is not items:
            self._last_described = items, self._ranker().described(self.ids(items))
        return self._last_described[1]

    def _names(self, terms: Terms) -> list[str]:
        return list(map(fields.term, terms.block.tolist(), self.ids(terms.item), strict=True))

    def _sums(self, queries: Queries) -> Iterator[tuple[int, select.Parameters]]:
        """The search for each query that has terms."""
        names, weights = self._names(queries.terms), queries.terms.weight.tolist()
        for row, (start, stop) in enumerate(pairwise(queries.terms.offsets.tolist())):
            if start < stop:
                parameters = select.by_sum(names[start:stop], weights[start:stop], queries.rules)
                if queries.clusters is not None:
                    parameters["shards"] = ",".join(
                        map(fields.shard, queries.clusters[row].nonzero()[0].tolist())
                    )
                yield row, parameters | {"fl": f"{self._key},score,generation"}

    def _first(
        self, queries: Queries, row: int, parameters: select.Parameters, count: int
    ) -> list[tuple[str, Any]]:
        """The first documents that pass a query's rules and exclusions."""
        excluded = set(self.ids(queries.excluded.row(row)))
        documents = self._select(select.filtered(parameters, queries.rules, excluded, count, self._key))
        found: dict[str, Any] = {}
        for item, document in zip(
            all_from_hex([one[self._key] for one in documents]), documents, strict=True
        ):
            # A variant that moves to another product keeps its shard, and shards collapse apart.
            if item not in excluded and item not in found:
                found[item] = document
        return list(found.items())[:count]

    def _select(self, parameters: dict[str, Any]) -> list[Any]:
        documents: list[Any] = self._solr.read(f"{self._alias}/select", parameters)["response"]["docs"]
        if documents:
            answered = documents[0].get("generation")
        else:
            serving = read_generation(self._solr, self._alias)
            answered = serving and serving.name
        if not str(answered).startswith(self.generation.name):
            raise StaleError(f"The generation behind {self._alias!r} kept changing during the request.")
        return documents
