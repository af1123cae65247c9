"""A generation, searched in Solr through the target's alias."""

import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from indicator.core.arrays import Floats
from indicator.data.properties import Kind
from indicator.errors import StaleError
from indicator.model.manifest import Generation
from indicator.serving.query import Query
from indicator.serving.rules import Order, Rules, unavailable
from indicator.targets import catalogue
from indicator.targets.solr import fields
from indicator.targets.solr.http import Solr, batched, from_hex
from indicator.targets.store import Store

TERMS_PER_QUERY = 800
"""Solr allows 1,024 clauses in a query."""
SPARE_HITS = 5
MOST_OVERFETCHED = 50
"""Up to this many excluded items, fetching more hits costs less than a filter."""


def read_generation(solr: Solr, collection: str) -> Generation | None:
    """The generation in a collection or behind an alias, unless it is incomplete."""
    parameters = {"q": f"id:{fields.MANIFEST}", "fl": "json", "shards": fields.shard(0)}
    documents = solr.read(f"{collection}/select", parameters)["response"]["docs"]
    return Generation.parse(documents[0]["json"]) if documents else None


class SolrIndex:
    """Every document names its generation, so that the one search also tells if the alias has moved."""

    def __init__(self, solr: Solr, alias: str, generation: Generation, data: Store, items: Store) -> None:
        self.generation = generation
        self._solr = solr
        self._alias = alias
        self._data = data
        self._catalogue = items

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return catalogue.kinds(self._catalogue)

    def search(self, query: Query, count: int) -> list[tuple[str, float]]:
        """Solr sorts much faster by score alone, so it sorts by id only if a tie reaches past the page."""
        parameters = _scoring(query) | {"fl": "id,score,generation"}
        if query.clusters is not None:
            parameters["shards"] = ",".join(map(fields.shard, query.clusters))
        wanted = count + SPARE_HITS
        page = self._first(query, parameters, wanted)
        if len(page) == wanted and page[-1][1]["score"] == page[count - 1][1]["score"]:
            page = self._first(query, parameters | {"sort": "score desc,id asc"}, count)
        hits = [(item, found["score"]) for item, found in page]
        return sorted(hits, key=lambda hit: (-hit[1], hit[0]))[:count]

    def backfill(self, query: Query, order: Order, count: int) -> list[str]:
        boosted = bool(query.rules.boosts)
        if order.is_property:
            sort = f"{fields.number_field(order.by)} {'desc' if order.descending else 'asc'}"
            sort = f"product($boost,1) desc,{sort}" if boosted else sort
        else:
            sort = f"product({order.by},$boost) desc" if boosted else f"{order.by} desc"
        parameters = _boosts(query.rules) | {"q": "*:*", "sort": f"{sort},id asc", "fl": "id,generation"}
        return [item for item, _ in self._first(query, parameters, count)]

    def weights(self, query: Query, items: Sequence[str]) -> Floats:
        parameters = {"q": fields.any_of(items), "fl": "id,indicators,generation", "rows": len(items)}
        stored = {from_hex(found["id"]): found["indicators"] for found in self._select(parameters)}
        terms = _terms(query)
        columns = (dict(token.split("|") for token in stored[item].split()) for item in items)
        return np.array([[float(column.get(term, 0)) for term in terms] for column in columns])

    def routes(self, query: Query) -> Floats:
        keys = [fields.ROUTE + term for term in _terms(query)]
        stored = self._data.get(keys)
        nowhere = [0.0] * self.generation.manifest.clusters
        return np.array([stored[key]["squares"] if key in stored else nowhere for key in keys], np.float32)

    def _first(self, query: Query, parameters: dict[str, Any], count: int) -> list[tuple[str, Any]]:
        """The first documents that pass the query's rules and exclusions."""
        filters = [
            *map(fields.clause, query.rules.required),
            *(f"-{fields.clause(condition)}" for condition in query.rules.forbidden),
        ]
        unwanted = {"unavailable": f"filter({' '.join(map(fields.clause, unavailable(int(time.time()))))})"}
        rows = count + len(query.excluded)
        if len(query.excluded) > MOST_OVERFETCHED:
            unwanted["excluded"], rows = fields.any_of(query.excluded), count
        # Under an `fq`, Lucene cannot add up whole posting lists at a time, which is a fifth faster.
        text = "{!bool must=$wanted " + " ".join(f"must_not=${name}" for name in unwanted) + "}"
        search = {"q": text, "wanted": parameters["q"], **unwanted, "fq": filters, "rows": rows}
        documents = self._select(parameters | search)
        found = ((from_hex(document["id"]), document) for document in documents)
        return [(item, document) for item, document in found if item not in query.excluded][:count]

    def _select(self, parameters: dict[str, Any]) -> list[Any]:
        documents: list[Any] = self._solr.read(f"{self._alias}/select", parameters)["response"]["docs"]
        if documents:
            answered = documents[0].get("generation")
        else:
            serving = read_generation(self._solr, self._alias)
            answered = serving and serving.name
        if answered != self.generation.name:
            raise StaleError(f"The generation behind {self._alias!r} kept changing during the request.")
        return documents


def _terms(query: Query) -> list[str]:
    return [fields.term(terms.action, item) for terms in query.terms for item in terms.items]


def _scoring(query: Query) -> dict[str, Any]:
    """Parameters under which a matched item scores the sum of its terms, times its boosts."""
    weights = [weight for terms in query.terms for weight in terms.weights.tolist()]
    # Fixed point, because the parser does not read an exponent.
    clauses = [f"{term}^{weight:.14f}" for term, weight in zip(_terms(query), weights, strict=True)]
    parameters = {}
    if len(clauses) <= TERMS_PER_QUERY:
        history = " ".join(clauses)
    else:
        parts = batched(clauses, TERMS_PER_QUERY)
        parameters = {f"part{number}": " ".join(part) for number, part in enumerate(parts)}
        # Without def(), frange passes over an item that one of the parts does not match.
        totals = (f"def(query(${name}),0)" for name in parameters)
        parameters["total"] = f"sum({','.join(totals)})"
        history = "({!func v=$total} +filter({!frange l=0 incl=false cache=false v=$total}))"
    if not query.rules.boosts:
        return parameters | {"q": history}
    return parameters | _boosts(query.rules) | {"q": "{!boost b=$boost v=$unboosted}", "unboosted": history}


def _boosts(rules: Rules) -> dict[str, str]:
    parameters, factors = {}, []
    for number, (condition, factor) in enumerate(rules.boosts):
        # As a filter, a long list of values counts as one clause.
        parameters[f"boosted{number}"] = f"+filter({fields.clause(condition)})"
        factors.append(f"if(exists(query($boosted{number})),{factor:.14f},1)")
    return parameters | {"boost": f"product({','.join(factors)})"} if factors else {}
