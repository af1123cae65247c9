"""What a client keeps of a generation's ranker. A generation never changes, so nothing goes stale."""

import base64
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indicator.errors import StaleError
from indicator.model.network import Network
from indicator.targets.solr import fields
from indicator.targets.store import Store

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


class Head(NamedTuple):
    """What every ranked request needs."""

    network: Network
    best_sellers: list[str]
    link_type: np.dtype[np.void]
    trait_type: np.dtype[np.void]


class RankerCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._head: Head | None = None
        self.links = Rows(store, fields.LINKS)
        self.traits = Rows(store, fields.TRAITS)

    def head(self) -> Head:
        if self._head is None:
            if not (found := self._store.get([fields.RANKER]).get(fields.RANKER)):
                raise StaleError("Solr does not have the generation's ranker. It may be starting.")
            network = Network(*(np.array(found["network"][name], np.float32) for name in Network._fields))
            types = fields.link_type(found["signals"]), fields.trait_type(found["traits"])
            self._head = Head(network, found["best_sellers"], *types)
        return self._head
