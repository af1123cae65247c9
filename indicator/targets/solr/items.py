"""A generation's items collection: loading it, and keeping its copy of the catalogue true."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import batched

from indicator.data.properties import Facets
from indicator.data.variants import product_in
from indicator.errors import UnavailableError
from indicator.model.manifest import Generation
from indicator.targets import catalogue
from indicator.targets.solr import fields, manifest, variants
from indicator.targets.solr.http import SLOW_WORK_TIMEOUT, Fields, Solr, from_hex, to_hex
from indicator.targets.solr.session import CONFLICT, RefusedError
from indicator.targets.solr.store import CONTENTION_SECONDS, MUST_BE_NEW, timeout_for
from indicator.targets.store import Store

SENDERS = 2
ITEMS_PER_COPY = 2_000


class ItemCollection:
    def __init__(self, solr: Solr, name: str, generation: str, authority: Store) -> None:
        self._solr = solr
        self._name = name
        self._generation = generation
        self._authority = authority
        self._loaded: dict[str, int] = {}
        """The version of each catalogue document that `load` put into the collection."""

    def load(self, batches: Iterable[Mapping[str, Fields]], generation: Generation) -> None:
        """Index the model's items and the catalogue's, and count them."""
        facets = {}
        for item, document, version in catalogue.changes(self._authority, generation=self._generation):
            facets[item], self._loaded[item] = catalogue.facets_in(document), version
        if group_by := generation.manifest.training.group_by:
            facets = variants.with_inherited(facets, group_by)
            batches = variants.with_variants(batches, facets, group_by)
        sent = self._send(_documents(batches, facets, manifest.label(generation)))
        # In one segment, a query looks each of its terms up once.
        self._solr.commit(self._name, optimize=True)
        if (found := self.count()) != sent:
            raise UnavailableError(f"Solr holds {found:,} of the {sent:,} items sent. Nothing was published.")

    def seal(self, generation: Generation) -> None:
        """Add the manifest, which marks the generation as complete."""
        self._solr.add(self._name, [manifest.document(generation)], commit=True, timeout=SLOW_WORK_TIMEOUT)

    def migrate(self, generation: Generation) -> None:
        """Give a generation of format 1 the manifest and the label that earlier releases refuse."""
        self.seal(generation)
        label = {"generation": {"set": manifest.label(generation)}}
        earlier = self._solr.scan(self._name, f"generation:{self._generation}", "id,shard")
        if self._send(batched((found | label for found in earlier), ITEMS_PER_COPY)):
            self._solr.commit(self._name, optimize=True)

    def count(self) -> int:
        answer = self._solr.read(f"{self._name}/select", {"q": "*:*", "rows": 0}, timeout=SLOW_WORK_TIMEOUT)
        return int(answer["response"]["numFound"])

    def items(self, among: Iterable[str] | None) -> set[str]:
        if among is None:
            ids = [found["id"] for found in self._solr.scan(self._name, "*:*", "id")]
        else:
            ids = [key for batch in batched(among, ITEMS_PER_COPY) for key in self._present(batch, "id")]
        return {from_hex(key) for key in ids if key != fields.MANIFEST}

    def catch_up(self) -> None:
        """Copy every catalogue change that the collection may lack."""
        changes = catalogue.changes(self._authority, since=max(self._loaded.values(), default=0))
        self.copy([item for item, _, version in changes if self._loaded.get(item) != version])

    def copy(self, items: Sequence[str]) -> None:
        """Bring these items' catalogue documents into force, in the variants that inherit from them too."""
        for batch in batched(items, ITEMS_PER_COPY):
            if self._copy(batch):
                query = f"{{!terms f=product}}{','.join(map(to_hex, batch))}"
                heirs = {from_hex(found["id"]) for found in self._solr.scan(self._name, query, "id")}
                for some in batched(sorted(heirs.difference(batch)), ITEMS_PER_COPY):
                    self._copy(some)

    def _copy(self, items: Sequence[str]) -> bool:
        """Return whether the model groups variants."""
        deadline = time.monotonic() + CONTENTION_SECONDS
        while True:
            try:
                return self._try_copy(items)
            except RefusedError as error:
                if error.status != CONFLICT or time.monotonic() > deadline:
                    raise
            self._solr.commit(self._name)  # shows the other writer's versions

    def _try_copy(self, items: Sequence[str]) -> bool:
        """Each write holds only if the item is as it was before the catalogue was read.

        So when two writers race, the slower one cannot bring an old value back, even for a moment.
        """
        present = self._present(items, "id,shard,generation,_version_,number_*,product,json")
        if fields.MANIFEST not in present:
            raise UnavailableError(f"The collection {self._name!r} has no manifest. Solr may be starting.")
        documents = catalogue.documents(self._authority, items, self._generation)
        changed = {item: catalogue.facets_in(document) for item, document in documents.items()}
        named: dict[str, str | None] = {}
        if group_by := manifest.generation_in(
            present[fields.MANIFEST], self._name
        ).manifest.training.group_by:
            named = {item: product_in(facets, group_by) for item, facets in changed.items()}
            changed = variants.with_inherited(changed, group_by)
        products = set(filter(None, named.values()))
        if products - changed.keys():
            return self._try_copy(list(products | changed.keys()))
        moved = variants.regrouped(named, present, self._present)
        updates = []
        for item, facets in changed.items():
            found, grouping = present.get(to_hex(item)), moved.get(item, {})
            if found is not None:
                numbers = [name for name in found if name.startswith("number_")]
                values = dict.fromkeys(numbers) | _facet_fields(facets) | catalogue.without(grouping, "shard")
                updates.append(found | {name: {"set": value} for name, value in values.items()})
            elif facets.offered or item in products:
                values = grouping | _facet_fields(facets) | {"_version_": MUST_BE_NEW}
                updates.append(_document(item, present[fields.MANIFEST]["generation"], values))
        if updates:
            # A hard commit, so that a restarted Solr never shows a hidden item while it replays its log.
            self._solr.add(self._name, updates, commit=True, timeout=timeout_for(items))
        return bool(group_by)

    def _present(self, items: Sequence[str], wanted: str) -> dict[str, Fields]:
        """The documents of these items and the manifest's, by their ids in Solr."""
        parameters = {"q": f"{fields.any_of(items)},{fields.MANIFEST}", "fl": wanted, "rows": len(items) + 1}
        answer = self._solr.read(f"{self._name}/select", parameters, timeout=timeout_for(items))
        return {found["id"]: found for found in answer["response"]["docs"]}

    def _send(self, batches: Iterable[Sequence[Fields]]) -> int:
        """Post several batches at once, while the next is built."""
        sent = 0
        pending: list[Future[None]] = []
        with ThreadPoolExecutor(SENDERS) as pool:
            for batch in batches:
                sent += len(batch)
                pending.append(pool.submit(self._solr.add, self._name, batch, timeout=SLOW_WORK_TIMEOUT))
                if len(pending) > SENDERS:
                    pending.pop(0).result()
            for request in pending:
                request.result()
        return sent


def _documents(
    batches: Iterable[Mapping[str, Fields]], facets: dict[str, Facets], label: str
) -> Iterator[list[Fields]]:
    for batch in batches:
        yield [_document(item, label, batch[item] | _facet_fields(facets.pop(item, None))) for item in batch]
    unsold = (_document(item, label, _facet_fields(rest)) for item, rest in facets.items() if rest.offered)
    yield from batched(unsold, 5_000)


def _document(item: str, label: str, values: Fields) -> Fields:
    return {"id": to_hex(item), "generation": label, "shard": fields.shard(0)} | values


def _facet_fields(facets: Facets | None) -> Fields:
    if facets is None:
        return {}
    numbers = {fields.number_field(name): number for name, number in facets.numbers.items()}
    return {"tags": sorted(map(to_hex, facets.tags)), **numbers}
