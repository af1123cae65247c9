"""A generation's items collection: loading it, and keeping its copy of the catalogue true."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from indicator.data.properties import HIDDEN, Facets
from indicator.errors import UnavailableError
from indicator.model.manifest import Generation
from indicator.targets import catalogue
from indicator.targets.catalogue import ITEM
from indicator.targets.solr import fields
from indicator.targets.solr.http import SLOW_WORK_TIMEOUT, Solr, batched, from_hex, to_hex
from indicator.targets.solr.store import SolrStore

SENDERS = 2
Fields = dict[str, Any]


class ItemCollection:
    def __init__(self, solr: Solr, name: str, generation: Generation, authority: SolrStore) -> None:
        self._solr = solr
        self._name = name
        self._generation = generation
        self._authority = authority
        self._copied: dict[str, int] = {}
        """The version of each catalogue document that is known to be in the collection."""

    def load(self, batches: Iterable[Mapping[str, Fields]]) -> None:
        """Index the model's items and the catalogue's, and count them."""
        facets = {}
        for item, document, version in catalogue.changes(self._authority):
            facets[item], self._copied[item] = catalogue.facets_in(document), version
        sent = self._send(self._with_facets(batches, facets))
        # In one segment, a query looks each of its terms up once.
        self._solr.write(f"{self._name}/update", {"optimize": "true"}, timeout=SLOW_WORK_TIMEOUT)
        found = self._select({"q": "*:*", "rows": 0}, SLOW_WORK_TIMEOUT)["numFound"]
        if found != sent:
            raise UnavailableError(f"Solr holds {found:,} of the {sent:,} items sent. Nothing was published.")

    def seal(self) -> None:
        """Add the manifest, which marks the generation as complete."""
        manifest = self._document("", {"tags": [to_hex(HIDDEN)], "json": self._generation.model_dump_json()})
        manifest |= {"id": fields.MANIFEST}
        self._solr.write(f"{self._name}/update", {"commit": "true"}, [manifest], timeout=SLOW_WORK_TIMEOUT)

    def catch_up(self) -> None:
        """Copy every catalogue change that the collection may lack."""
        changes = catalogue.changes(self._authority, since=max(self._copied.values(), default=0))
        behind = [item for item, _, version in changes if self._copied.get(item) != version]
        for batch in batched(behind, 1_000):
            self.copy(batch, SLOW_WORK_TIMEOUT)

    def copy(self, items: Sequence[str], timeout: float | None = None) -> None:
        """Copy these items' catalogue documents, until they are seen not to have changed meanwhile.

        So when two writers race, the slower one cannot leave an old value behind.
        """
        written: dict[str, int] = {}
        while True:
            changed = {}
            for key, document, version in self._authority.versioned([ITEM + item for item in items]):
                item = key.removeprefix(ITEM)
                if written.get(item) != version:
                    changed[item], written[item] = catalogue.facets_in(document), version
            if not changed:
                break
            self._update(changed, timeout)
        self._copied |= written

    def _update(self, changed: Mapping[str, Facets], timeout: float | None) -> None:
        parameters = {"q": fields.any_of(changed), "fl": "id,shard,number_*", "rows": len(changed)}
        present = {from_hex(found.pop("id")): found for found in self._select(parameters, timeout)["docs"]}
        numeric = [
            name for name, kind in catalogue.kinds(self._authority).items() if kind in ("number", "date")
        ]
        updates = []
        for item, facets in changed.items():
            if item in present or facets.offered:
                shard = present.get(item, {}).pop("shard", fields.shard(0))
                cleared = dict.fromkeys([*present.get(item, ()), *map(fields.number_field, numeric)])
                changes = {name: {"set": value} for name, value in (cleared | _facet_fields(facets)).items()}
                updates.append(self._document(item, changes | {"shard": shard}))
        # A hard commit, so that a restarted Solr never shows a hidden item while it replays its log.
        self._solr.write(f"{self._name}/update", {"commit": "true"}, updates, timeout=timeout)

    def _with_facets(
        self, batches: Iterable[Mapping[str, Fields]], facets: dict[str, Facets]
    ) -> Iterator[list[Fields]]:
        for batch in batches:
            yield [
                self._document(item, batch[item] | _facet_fields(facets.pop(item, None))) for item in batch
            ]
        unsold = (self._document(item, _facet_fields(rest)) for item, rest in facets.items() if rest.offered)
        yield from batched(unsold, 5_000)

    def _document(self, item: str, values: Fields) -> Fields:
        return {"id": to_hex(item), "generation": self._generation.name, "shard": fields.shard(0)} | values

    def _send(self, batches: Iterable[list[Fields]]) -> int:
        """Post several batches at once, while the next is built."""
        sent = 0
        pending: list[Future[Any]] = []
        with ThreadPoolExecutor(SENDERS) as pool:
            for batch in batches:
                sent += len(batch)
                path = f"{self._name}/update"
                pending.append(pool.submit(self._solr.write, path, {}, batch, timeout=SLOW_WORK_TIMEOUT))
                if len(pending) > SENDERS:
                    pending.pop(0).result()
            for request in pending:
                request.result()
        return sent

    def _select(self, parameters: Fields, timeout: float | None) -> Any:
        return self._solr.read(f"{self._name}/select", parameters, timeout=timeout)["response"]


def _facet_fields(facets: Facets | None) -> Fields:
    if facets is None:
        return {}
    numbers = {fields.number_field(name): number for name, number in facets.numbers.items()}
    return {"tags": sorted(map(to_hex, facets.tags)), **numbers}
