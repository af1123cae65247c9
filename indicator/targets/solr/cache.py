"""What a client keeps of a generation's ranker. A generation never changes, so nothing goes stale."""

import base64
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from indicator.errors import StaleError
from indicator.model.network import Network
from indicator.targets.solr import fields
from indicator.targets.store import Document, Store

MOST_BYTES = 128 * 2**20
"""For each of the two caches. A full one starts again."""
BYTES_PER_ENTRY = 150


class Rows:
    """Packed arrays by key, fetched as requests need them. One that the store lacks is empty."""

    def __init__(self, store: Store, prefix: str) -> None:
        self._store = store
        self._prefix = prefix
        self._rows: dict[str, bytes] = {}
        self._bytes = 0

    def get(self, keys: Sequence[str]) -> list[bytes]:
        rows = self._rows
        try:
            return [rows[key] for key in keys]
        except KeyError:
            missing = list({key for key in keys if key not in rows})
        stored = self._store.get([self._prefix + key for key in missing])
        for key in missing:
            rows[key] = base64.b64decode(stored.get(self._prefix + key, {}).get("base64", ""))
            self._bytes += len(rows[key]) + len(key) + BYTES_PER_ENTRY
        if self._bytes > MOST_BYTES:
            self._rows, self._bytes = {}, 0
        return [rows[key] for key in keys]


class RankerCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self.links = Rows(store, fields.LINKS)
        self.traits = Rows(store, fields.TRAITS)

    @cached_property
    def _document(self) -> Document:
        if not (found := self._store.get([fields.RANKER])):
            raise StaleError("Solr does not have the generation's ranker. It may be starting.")
        return found[fields.RANKER]

    @cached_property
    def network(self) -> Network:
        return Network(*(np.array(self._document["network"][name], np.float32) for name in Network._fields))

    @cached_property
    def best_sellers(self) -> list[str]:
        return list(self._document["best_sellers"])

    @cached_property
    def link_type(self) -> np.dtype[np.void]:
        return fields.link_type(self._document["signals"])

    @cached_property
    def trait_type(self) -> np.dtype[np.void]:
        return fields.trait_type(self._document["traits"])
