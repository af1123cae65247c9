"""Give each distinct id a number that lasts from one batch to the next."""

from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from indicator.reading.cells import TEXT


class Numbering:
    """Appends each id's number to `numbers`, as int32. Ids are numbered from 0 as they are first seen.

    Arrow's dictionaries cannot be added to, so the known ids are hashed again with each lot of new rows.
    A lot has several rows for each known id, which keeps that cost in proportion, and has its own thread.
    """

    def __init__(self, numbers: bytearray, least_rows: int = 500_000) -> None:
        self.numbers = numbers
        self._least_rows = least_rows
        self._lot: list[pa.Array] = []
        self._thread = ThreadPoolExecutor(1)
        self._known = self._thread.submit(pa.nulls, 0)
        self._lot_rows = least_rows

    def add(self, ids: pa.Array) -> None:
        """Text or whole numbers."""
        self._lot.append(ids)
        if sum(map(len, self._lot)) >= self._lot_rows:
            known = self._known.result()
            self._known = self._thread.submit(self._number, known, self._lot)
            self._lot, self._lot_rows = [], max(self._least_rows, 3 * len(known))

    def finish(self) -> pa.LargeStringArray:
        """The distinct ids. Among them, a null is the empty text."""
        self._thread.shutdown()
        return self._number(self._known.result(), self._lot).cast(TEXT).fill_null("")

    def _number(self, known: pa.Array, lot: list[pa.Array]) -> pa.Array:
        kinds = {ids.type for ids in [known, *lot] if len(ids)}
        kind = kinds.pop() if len(kinds) == 1 else TEXT
        coded = pa.chunked_array([ids.cast(kind) for ids in [known, *lot]]).dictionary_encode("encode")
        for chunk in coded[len(known) :].chunks:
            self.numbers += chunk.indices.to_numpy().data
        return coded.chunks[-1].dictionary if len(coded) else known
