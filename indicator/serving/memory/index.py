"""A model, searched in this process."""

from collections.abc import Mapping, Sequence

import numpy as np

from indicator.core.arrays import Floats, Ints
from indicator.data.properties import Facets, Kind
from indicator.model.manifest import Generation
from indicator.model.model import Model
from indicator.serving.memory import scoring
from indicator.serving.memory.filters import Filters
from indicator.serving.query import Query
from indicator.serving.rules import Order


class MemoryIndex:
    def __init__(self, model: Model, generation: Generation | None = None) -> None:
        self.generation = generation or Generation.new(model.manifest, previous=None)
        self.model = model
        self.filters = Filters(model)
        self.kinds: dict[str, Kind] = {}
        self._row = {item: row for row, item in enumerate(model.items)}
        weights = model.weights
        self.matrix: scoring.Matrix = weights.indptr, weights.indices, weights.data, model.cluster
        self._everywhere = np.ones(model.manifest.clusters, bool)
        self._idle: list[scoring.Scratch] = []

    def update(self, changed: Mapping[str, Facets], kinds: Mapping[str, Kind]) -> None:
        """Take in the catalogue's changes."""
        self.filters.update(changed)
        self.kinds = dict(kinds)

    def search(self, query: Query, count: int) -> list[tuple[str, float]]:
        factors = self.filters.factors(query.rules)
        searched = self._everywhere
        if query.clusters is not None:
            searched = np.isin(np.arange(len(searched)), query.clusters)
        terms = query.terms
        q = terms[0].weights if len(terms) == 1 else np.concatenate([part.weights for part in terms])
        excluded = np.array([self._row.get(item, -1) for item in query.excluded], np.int64)
        best, scores = np.empty(count, np.int32), np.empty(count, np.float32)
        try:
            scratch = self._idle.pop()
        except IndexError:
            scratch = scoring.new_scratch(len(self._row))
        size = scoring.search(
            *self.matrix, factors, self._terms(query), q, excluded, searched, *scratch, best, scores
        )
        self._idle.append(scratch)
        items = self.model.items
        return list(zip([items[row] for row in best[:size].tolist()], scores.tolist(), strict=False))

    def backfill(self, query: Query, order: Order, count: int) -> list[str]:
        rows = self.filters.ordered(query.rules, order)[: count + len(query.excluded)]
        items = (self.filters.items[row] for row in rows.tolist())
        return [item for item in items if item not in query.excluded][:count]

    def weights(self, query: Query, items: Sequence[str]) -> Floats:
        terms = self._terms(query)
        found = self.model.weights[np.maximum(terms, 0)][:, [self._row[item] for item in items]]
        weights: Floats = found.toarray().T * (terms >= 0).astype(np.float64)
        return weights

    def routes(self, query: Query) -> Floats:
        terms = self._terms(query)
        routes: Floats = self.model.routes[np.maximum(terms, 0)] * (terms >= 0)[:, None]
        return routes

    def _terms(self, query: Query) -> Ints:
        """The query's rows of W, negative for items that the model does not have."""
        row, size = self._row, len(self._row)
        unknown = -size * len(self.model.manifest.actions)
        return np.array(
            [terms.action * size + row.get(item, unknown) for terms in query.terms for item in terms.items],
            np.int64,
        )
