"""Number the ids of a column that arrives in parts."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from indicator.core.arrays import Ints
from indicator.reading.numbering import Numbering


class Coder:
    """Gathers parts that each have their own dictionary into one array of codes with one dictionary."""

    def __init__(self) -> None:
        self._numbering = Numbering()
        self._parts: list[tuple[Ints, list[Ints]]] = []

    def add(self, ids: pa.Array, codes: list[Ints]) -> None:
        """Take over the list of codes, which are positions in `ids`."""
        self._parts.append((self._numbering.numbers(ids), codes))

    def finish(self, dtype: DTypeLike, *, in_order: bool) -> tuple[pa.Array, Ints]:
        """The distinct ids, sorted by code point or as first seen, and each row's position among them."""
        ids, self._numbering = self._numbering.ids, Numbering()
        ranks = np.arange(len(ids), dtype=dtype)
        if in_order:
            order = pc.sort_indices(ids).to_numpy()
            ids, ranks[order] = ids.take(order), np.arange(len(ids))
        whole = np.empty(sum(len(part) for _, codes in self._parts for part in codes), dtype)
        end = len(whole)
        for numbers, codes in reversed(self._parts):
            table = ranks[numbers]
            while codes:
                part = codes.pop()
                table.take(part, out=whole[end - len(part) : end], mode="clip")
                end -= len(part)
        return ids, whole


def joined(parts: list[NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
    """The parts end to end. The list is emptied on the way, so the column is never in memory twice."""
    if len(parts) == 1:
        return np.require(parts.pop(), dtype, "W")
    whole = np.empty(sum(map(len, parts)), dtype)
    end = len(whole)
    while parts:
        part = parts.pop()
        whole[end - len(part) : end] = part
        end -= len(part)
    return whole
