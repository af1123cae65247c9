"""A SolrCloud URL as a target. For the name `shop`:

shop                alias of the serving generation's items
shop__NAME          a generation's items and, written last, its manifest
shop__NAME_data     its snapshot of histories, its routes and its archived model
shop__live          recorded events, erasures and the publisher's lock
shop__catalogue     the catalogue
"""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from indicator.errors import BusyError, DamagedError, IndicatorError, NoModelError, RejectedError, StaleError
from indicator.model.manifest import GENERATION_NAME, Generation
from indicator.settings import SolrSettings
from indicator.targets import preparing
from indicator.targets.catalogue import SERVING
from indicator.targets.solr import fields
from indicator.targets.solr.admin import Admin
from indicator.targets.solr.http import SLOW_WORK_TIMEOUT, Solr
from indicator.targets.solr.index import SolrIndex
from indicator.targets.solr.items import ItemCollection
from indicator.targets.solr.lease import leased
from indicator.targets.solr.manifest import read_generation
from indicator.targets.solr.session import NOT_FOUND, PASSWORD, USER, RefusedError
from indicator.targets.solr.store import ReplayCheckedStore, SolrStore
from indicator.targets.store import Document, Store, Stored

if TYPE_CHECKING:
    from indicator.model.model import Model

URL = re.compile(r"(https?://[\w.\-:\[\]]+((?:/[\w.\-]+)*))/([a-z0-9][\w.\-]*)/?", re.ASCII | re.IGNORECASE)


class SolrTarget:
    def __init__(self, url: str, timeout: float, shape: SolrSettings) -> None:
        # Neither message repeats the URL, which may hold a password.
        if "@" in url:
            raise IndicatorError(f"Keep credentials out of the URL: set {USER} and {PASSWORD}.")
        parts = URL.fullmatch(url)
        if not parts or "__" in parts[3] or (parts[2], parts[3]) == ("", "solr"):
            raise IndicatorError(
                "A Solr target looks like http://localhost:8983/solr/shop. Its name has letters, digits, "
                "'.', '-' and single '_'."
            )
        self.location, self._alias = url, parts[3]
        self._solr = Solr(parts[1], timeout)
        self._admin = Admin(self._solr)
        self._shape = shape
        self.live = ReplayCheckedStore(self._solr, self._named("live"))
        self.catalogue = ReplayCheckedStore(self._solr, self._named("catalogue"))
        self._index: SolrIndex | None = None
        self._written: dict[str, ItemCollection] = {}
        self._is_prepared = False
        self._confirm_lock: Callable[[], None] = lambda: None

    def snapshot(self, generation: str) -> SolrStore:
        return SolrStore(self._solr, self._named(f"{generation}_data"))

    def histories(self, generation: str) -> Iterator[Stored]:
        return self.snapshot(generation).scan_except(fields.MODEL_KEYS)

    def index(self, *, fresh: bool = False) -> SolrIndex:
        index = self._index
        if index is None or fresh:
            generation = self._serving_generation()
            if index is not None and index.generation.name == generation.name:
                index.forget_kinds()
            else:
                data = self.snapshot(generation.name)
                index = self._index = SolrIndex(self._solr, self._alias, generation, data, self.catalogue)
        return index

    def prepare(self) -> None:
        if not self._is_prepared:
            preparing.prepare(self)
            self._is_prepared = True

    def offered(self, among: Iterable[str] | None = None) -> set[str]:
        return self._items(self.index(fresh=True).generation.name).items(among)

    def items_changed(self, items: Sequence[str]) -> None:
        """A publisher that names its incoming generation only after this has looked catches up by itself."""
        incoming = self.catalogue.get([SERVING]).get(SERVING, {}).get("incoming")
        serving = self.index(fresh=True).generation.name
        for name in {serving, incoming or serving}:
            try:
                self._items(name).copy(items)
            except StaleError:
                # One that is being removed will never serve again.
                if name == self.index(fresh=True).generation.name or self._is_whole(name):
                    raise

    def serving(self) -> str | None:
        collection = self._admin.aliases().get(self._alias)
        return collection and self._generation_of(collection)

    def names(self) -> list[str]:
        return sorted({name for name in map(self._generation_of, self._ours()) if name})

    def generations(self) -> list[Generation]:
        found = []
        for name in self.names():
            # One that is being created or deleted cannot answer.
            with suppress(StaleError, RejectedError):
                found.append(read_generation(self._solr, self._named(name)))
        return [generation for generation in found if generation]

    def verified(self, name: str) -> Generation:
        generation = read_generation(self._solr, self._named(name)) if self._is_whole(name) else None
        if (
            generation is None
            or self._items(name).count() <= generation.manifest.summary.items
            or not self.snapshot(name).get([f"{fields.MODEL_PART}0"])
        ):
            raise DamagedError(f"Part of {self._named(name)!r}, or of its collection of data, is missing.")
        return generation

    def load(self, generation: Generation) -> Model:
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
    def lock(self, *, replace_lost: bool = False) -> Iterator[Callable[[], None]]:
        """Only a new target gets new stores: in place of lost ones, they would bring erased users back."""
        self.check()
        is_new = self.serving() is None
        for store in self.live, self.catalogue:
            if store.collection not in self._ours():
                if not (is_new or replace_lost):
                    raise DamagedError(f"The collection {store.collection!r} is missing. {preparing.ADVICE}")
                self._create_store(store.collection)
        with leased(self.live, self.location) as renew:
            self._confirm_lock = renew
            self._announce(self.serving())  # a publisher may have died right after moving the alias
            yield renew

    def shut_out_earlier_releases(self) -> None:
        for name in filter(self._is_whole, self.names()):
            generation = read_generation(self._solr, self._named(name))
            if generation and generation.manifest.format == 1:
                self._items(name).migrate(generation)

    def write(self, generation: Generation, model: Model, fill: Callable[[Store], None]) -> None:
        from indicator.targets.solr.documents import data_rows, item_batches

        items, data = self._items(generation.name), self.snapshot(generation.name)
        shards = model.manifest.clusters if model.manifest.clusters > 1 else self._shape.shards

        def write_items() -> None:
            self._admin.create(self._named(generation.name), "items", shards, self._shape.replicas)
            items.load(item_batches(model, shards), generation)

        with ThreadPoolExecutor(1) as pool:
            items_written = pool.submit(write_items)
            self._admin.create(data.collection, "store", self._shape.shards, self._shape.replicas)
            data.fill(data_rows(model))
            fill(data)
            data.commit()
            items_written.result()
        items.seal(generation)
        self._written = {generation.name: items}

    def serve(self, generation: Generation) -> None:
        """From the first step on, clients copy their catalogue changes into this generation too."""
        name = generation.name
        self._announce(self.serving(), incoming=name)
        (self._written.pop(name, None) or self._items(name)).catch_up()
        self._admin.point(self._alias, self._named(name))
        self._announce(name)

    def remove(self, names: Sequence[str]) -> None:
        stale = [collection for collection in self._ours() if self._generation_of(collection) in names]
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(self._admin.delete, stale))

    def destroy(self) -> None:
        """Remove the whole target."""
        if self.serving():
            self._admin.delete_alias(self._alias)
        self.remove(self.names())
        for collection in {self.live.collection, self.catalogue.collection} & set(self._ours()):
            self._admin.delete(collection)

    def _announce(self, serving: str | None, incoming: str | None = None) -> None:
        """Tell the catalogue's readers and writers. Once a later publisher has done so, this cannot."""

        def while_locked(*_: object) -> Document:
            self._confirm_lock()
            return {"name": serving, "incoming": incoming, "write": uuid.uuid4().hex}

        self.catalogue.change([SERVING], while_locked)

    def _serving_generation(self) -> Generation:
        try:
            generation = read_generation(self._solr, self._alias)
        except (RefusedError, RejectedError) as error:
            is_missing = isinstance(error, RejectedError) or error.status == NOT_FOUND
            if self._index is not None or not is_missing:
                raise
            self.check()
            if self.serving() is None:
                raise NoModelError(self.location) from None
            if isinstance(error, RejectedError):
                raise
            generation = None
        if generation is None:
            raise StaleError(f"{self.location} does not answer with a model. Solr may be starting.")
        return generation

    def _is_whole(self, generation: str) -> bool:
        return {self._named(generation), self.snapshot(generation).collection} <= set(self._ours())

    def _named(self, part: str) -> str:
        return f"{self._alias}__{part}"

    def _ours(self) -> list[str]:
        return [name for name, ours in self._admin.collections().items() if ours]

    def _generation_of(self, collection: str) -> str | None:
        name = collection.removeprefix(self._named("")).removesuffix("_data")
        return name if collection.startswith(self._named("")) and GENERATION_NAME.fullmatch(name) else None

    def _items(self, generation: str) -> ItemCollection:
        return ItemCollection(self._solr, self._named(generation), generation, self.catalogue)

    def _create_store(self, collection: str) -> None:
        try:
            self._admin.create(collection, "store", self._shape.shards, self._shape.replicas)
        except (RefusedError, RejectedError) as error:
            if "already exists" in str(error):
                raise BusyError(self.location) from None
            raise
