"""A SolrCloud URL as a target. For the name `shop`:

shop                alias of the serving generation's items
shop__NAME          a generation's items and, written last, its manifest
shop__NAME_data     its snapshot of histories, its routes and its archived model
shop__live          recorded events, erasures and the publisher's lock
shop__catalogue     the catalogue
"""

import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from indicator.errors import BusyError, IndicatorError, NoModelError, StaleError
from indicator.model.manifest import GENERATION_NAME, Generation
from indicator.settings import SolrSettings
from indicator.targets.solr.admin import Admin
from indicator.targets.solr.http import PASSWORD, SLOW_WORK_TIMEOUT, USER, RefusedError, Solr, batched
from indicator.targets.solr.index import SolrIndex, read_generation
from indicator.targets.solr.items import ItemCollection
from indicator.targets.solr.lease import leased
from indicator.targets.solr.store import ReplayCheckedStore, SolrStore
from indicator.targets.store import Store

if TYPE_CHECKING:
    from indicator.model.model import Model

URL = re.compile(r"(https?://[\w.\-:\[\]]+(?:/[\w.\-]+)+)/([A-Za-z0-9][\w.\-]*)/?", re.ASCII | re.IGNORECASE)
NOT_FOUND = (404, 405)


class SolrTarget:
    def __init__(self, url: str, timeout: float, shape: SolrSettings) -> None:
        # Neither message repeats the URL, which may hold a password.
        if "@" in url:
            raise IndicatorError(f"Keep credentials out of the URL: set {USER} and {PASSWORD}.")
        parts = URL.fullmatch(url)
        if not parts or "__" in parts[2]:
            raise IndicatorError(
                "A Solr target looks like http://localhost:8983/solr/shop. Its name has letters, digits, "
                "'.', '-' and single '_'."
            )
        self._url, self._alias = url, parts[2]
        self._solr = Solr(parts[1], timeout)
        self._admin = Admin(self._solr)
        self._shape = shape
        self.live = ReplayCheckedStore(self._solr, self._named("live"))
        self.catalogue = ReplayCheckedStore(self._solr, self._named("catalogue"))
        self._index: SolrIndex | None = None
        self._written: dict[str, ItemCollection] = {}

    def snapshot(self, generation: str) -> SolrStore:
        return SolrStore(self._solr, self._named(f"{generation}_data"))

    def index(self, *, fresh: bool = False) -> SolrIndex:
        if self._index is None or fresh:
            try:
                generation = read_generation(self._solr, self._alias)
            except RefusedError as error:
                if self._index is not None or error.status not in (400, *NOT_FOUND):
                    raise
                self.check()
                raise NoModelError(self._url) from None
            if generation is None:
                raise StaleError(
                    f"{self._url} holds no model. Solr may be starting, or the name is another's."
                )
            data = self.snapshot(generation.name)
            self._index = SolrIndex(self._solr, self._alias, generation, data, self.catalogue)
        return self._index

    def items_changed(self, items: Sequence[str]) -> None:
        """If the alias moves after this has read it, the publisher's second catch-up brings the change."""
        collection = self._items(self.index(fresh=True).generation)
        for batch in batched(items, 1_000):
            collection.copy(batch)

    def serving(self) -> str | None:
        collection = self._admin.aliases().get(self._alias)
        return collection and self._generation_of(collection)

    def generations(self) -> list[Generation]:
        found = []
        for collection in sorted(self._ours()):
            if self._generation_of(collection) and not collection.endswith("_data"):
                # One that is being created or deleted cannot answer.
                with suppress(RefusedError):
                    found.append(read_generation(self._solr, collection))
        return [generation for generation in found if generation]

    def load(self, generation: Generation) -> "Model":
        from indicator.targets.solr.documents import read_archive

        patient = Solr(self._solr.url, SLOW_WORK_TIMEOUT)
        return read_archive(
            SolrStore(patient, self.snapshot(generation.name).collection), generation.manifest
        )

    def check(self) -> None:
        self._admin.check_server()
        collections, aliases = self._admin.collections(), self._admin.aliases()
        behind = aliases.get(self._alias)
        taken = {
            self._alias: self._alias in collections
            or (behind is not None and not self._generation_of(behind)),
            **{
                name: name in aliases or not collections.get(name, True)
                for name in (self.live.collection, self.catalogue.collection)
            },
        }
        for name, is_taken in taken.items():
            if is_taken:
                raise IndicatorError(
                    f"Solr already has a collection or alias {name!r} that indicator did not create. "
                    "Choose another name for the target."
                )

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        self.check()
        self._create_lasting(self.live.collection)
        with leased(self.live, self._url) as renew:
            self._create_lasting(self.catalogue.collection)
            yield renew

    def write(self, generation: Generation, model: "Model", fill: Callable[[Store], None]) -> None:
        from indicator.targets.solr.documents import data_rows, item_batches

        items, data = self._items(generation), self.snapshot(generation.name)
        shards = model.manifest.clusters if model.manifest.clusters > 1 else self._shape.shards

        def write_items() -> None:
            self._admin.create(self._named(generation.name), "items", shards, self._shape.replicas)
            items.load(item_batches(model, shards))

        with ThreadPoolExecutor(1) as pool:
            items_written = pool.submit(write_items)
            self._admin.create(data.collection, "store", self._shape.shards, self._shape.replicas)
            data.fill(data_rows(model))
            fill(data)
            data.commit()
            items_written.result()
        items.seal()
        self._written = {generation.name: items}

    def serve(self, generation: Generation) -> None:
        items = self._written.pop(generation.name, None) or self._items(generation)
        items.catch_up()
        self._admin.point(self._alias, self._named(generation.name))
        items.catch_up()

    def remove_all_but(self, generations: Sequence[str]) -> None:
        stale = [name for name in self._ours() if self._generation_of(name) not in (None, *generations)]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self._admin.delete, stale))

    def destroy(self) -> None:
        """Remove the whole target."""
        if self.serving():
            self._admin.delete_alias(self._alias)
        self.remove_all_but([])
        for collection in {self.live.collection, self.catalogue.collection} & set(self._ours()):
            self._admin.delete(collection)

    def _named(self, part: str) -> str:
        return f"{self._alias}__{part}"

    def _ours(self) -> list[str]:
        return [name for name, ours in self._admin.collections().items() if ours]

    def _generation_of(self, collection: str) -> str | None:
        name = collection.removeprefix(self._named("")).removesuffix("_data")
        return name if collection.startswith(self._named("")) and GENERATION_NAME.fullmatch(name) else None

    def _items(self, generation: Generation) -> ItemCollection:
        return ItemCollection(self._solr, self._named(generation.name), generation, self.catalogue)

    def _create_lasting(self, collection: str) -> None:
        if collection not in self._admin.collections():
            try:
                self._admin.create(collection, "store", self._shape.shards, self._shape.replicas)
            except RefusedError as error:
                if "already exists" in str(error):
                    raise BusyError(self._url) from None
                raise
