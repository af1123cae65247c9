"""Give each distinct id a number that lasts from one batch to the next."""

from typing import Any

import numpy as np
import pyarrow as pa

from indicator.core.arrays import Ints
from indicator.reading.cells import TEXT


class Numbering:
    """Numbers ids as they are first seen. Arrow does it for a small log, which then needs no numba."""

    def __init__(self, small: int = 1_500_000) -> None:
        self.ids = pa.array([], TEXT)
        self._budget = small
        self._table: Any = None

    def numbers(self, ids: pa.LargeStringArray) -> Ints:
        """A null counts as the empty text."""
        ids, known = ids.fill_null(""), self.ids
        self._budget -= 5 * len(known) + len(ids)  # Arrow hashes the known ids again, which is the slow part.
        if self._budget >= 0:
            coded = pa.concat_arrays([known, ids]).dictionary_encode()
            self.ids = coded.dictionary
            return np.array(coded.indices[len(known) :])
        if self._table is None:
            from indicator.reading.id_table import IdTable

            self._table = IdTable()
            self._table.numbers(known)
        numbers: Ints = self._table.numbers(ids)
        self.ids = self._table.ids
        return numbers
