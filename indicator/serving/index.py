"""What the pipeline needs from a folder or from Solr."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from indicator.core.arrays import Floats
from indicator.data.properties import Kind
from indicator.model.manifest import Generation
from indicator.serving.query import Query
from indicator.serving.rules import Order


class Index(Protocol):
    """One generation, ready for queries. It only multiplies, adds, filters and sorts."""

    @property
    def generation(self) -> Generation: ...

    @property
    def kinds(self) -> Mapping[str, Kind]:
        """The catalogue's properties."""

    def search(self, query: Query, count: int) -> list[tuple[str, float]]:
        """The best available items that a term matches, by score down and then id up."""

    def backfill(self, query: Query, order: Order, count: int) -> list[str]:
        """The first available items of all clusters that pass the query's rules and exclusions."""

    def weights(self, query: Query, items: Sequence[str]) -> Floats:
        """W, with these items down and the query's terms across."""

    def routes(self, query: Query) -> Floats:
        """The model's routes, with the query's terms down."""
