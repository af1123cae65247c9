"""What a client keeps of a generation's ranker. A generation never changes, so nothing goes stale."""

import base64
from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from indicator.core.arrays import NOTHING, Ints
from indicator.errors import StaleError
from indicator.model.network import Network
from indicator.targets.solr import fields
from indicator.targets.store import Document, Store

MOST_BYTES = 128 * 2**20
"""For each of the two caches. A full one starts again."""
BYTES_PER_ENTRY = 150


class Rows:
    """Packed arrays by key, fetched a page at a time as requests need them."""

    def __init__(self, store: Store, pages: fields.Pages, unknown: bytes) -> None:
        self._store = store
        self._pages = pages
        self._unknown = unknown
        self._rows: dict[str, bytes] = {}
        self._bytes = 0

    def get(self, keys: Sequence[str]) -> list[bytes]:
        rows = self._rows
        try:
            return [rows[key] for key in keys]
        except KeyError:
            fetched = dict.fromkeys((key for key in keys if key not in rows), self._unknown)
        for page in _documents(self._store, list(set(map(self._pages.holding, fetched)))):
            fetched |= {key: base64.b64decode(text) for key, text in page["rows"].items()}
        rows |= fetched
        self._bytes += sum(len(key) + len(row) + BYTES_PER_ENTRY for key, row in fetched.items())
        if self._bytes > MOST_BYTES:
            self._rows, self._bytes = {}, 0
        return [rows[key] for key in keys]


class RankerCache:
    def __init__(self, store: Store) -> None:
        (head,) = _documents(store, [fields.RANKER])
        self.network = Network(*(np.array(head["network"][name], np.float32) for name in Network._fields))
        self.best_sellers: list[str] = head["best_sellers"]
        self._trait_type = fields.trait_type(head["traits"])
        unknown = np.zeros(1, self._trait_type)
        unknown["item"] = NOTHING
        self._links = Rows(store, fields.Pages(fields.LINKS, head["pages"][fields.LINKS]), b"")
        self._traits = Rows(
            store, fields.Pages(fields.TRAITS, head["pages"][fields.TRAITS]), unknown.tobytes()
        )

    def links(self, terms: Sequence[str]) -> tuple[Ints, NDArray[np.void]]:
        """The terms' rows of W, end to end, and the term of each entry."""
        rows = self._links.get(terms)
        term = np.arange(len(rows)).repeat([len(row) // fields.LINK_TYPE.itemsize for row in rows])
        return term, np.frombuffer(b"".join(rows), fields.LINK_TYPE)

    def described(self, items: Sequence[str]) -> NDArray[np.void]:
        """Each item's place in the model, and its traits."""
        return np.frombuffer(b"".join(self._traits.get(items)), self._trait_type)


def _documents(store: Store, keys: Sequence[str]) -> Collection[Document]:
    found = store.get(keys)
    if len(found) < len(keys):
        raise StaleError("Solr does not have all of the generation's ranker. It may be starting.")
    return found.values()
