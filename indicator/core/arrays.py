"""Array types, and the few operations on ragged rows that several modules need.

Ragged rows lie end to end in one array; row r is `values[offsets[r]:offsets[r + 1]]`.
"""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

NOTHING = -1
"""In place of an item's number: an empty place in a list, or an id that the index does not have."""


def offsets_of(lengths: Ints) -> Ints:
    """The offsets of rows with these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def lengths_of(offsets: Ints) -> Ints:
    lengths: Ints = offsets[1:] - offsets[:-1]
    return lengths


def rows_of(offsets: Ints) -> Ints:
    """The row that each value lies in."""
    return np.arange(len(offsets) - 1, dtype=np.int32).repeat(lengths_of(offsets))


def kept_offsets(offsets: Ints, keep: Mask) -> Ints:
    """The offsets of the same rows in `values[keep]`."""
    return keep.nonzero()[0].searchsorted(offsets)


def ranges(starts: Ints, stops: Ints) -> Ints:
    """`arange(start, stop)` for each pair, end to end."""
    lengths = stops - starts
    offsets = offsets_of(lengths)
    places: Ints = np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(lengths)
    return places


def taken(offsets: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """The offsets of these rows alone, and the places of their values."""
    starts, stops = offsets[rows], offsets[rows + 1]
    return offsets_of(stops - starts), ranges(starts, stops)


def chunks(sizes: Ints, total: int) -> list[Ints]:
    """The rows in consecutive groups whose sizes add up to about `total`."""
    group = offsets_of(sizes)[:-1] // total
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(group)) + 1)


def interleaved(parts: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Join ragged arrays row by row, from their offsets. Return the new offsets, and for each new value
    its place in the old values laid end to end.
    """
    shifts = offsets_of(np.array([offsets[-1] for offsets in parts]))
    edges = np.column_stack(parts) + shifts[:-1]
    return np.sum(parts, axis=0), ranges(edges[:-1].ravel(), edges[1:].ravel())


class Ragged(NamedTuple):
    """Rows of whole numbers.

    >>> rows = Ragged.of([[1, 2], [], [3]])
    >>> rows.beside(Ragged.of([[7], [8], []])).take(np.array([0, 1])).values
    array([1, 2, 7, 8])
    """

    offsets: Ints
    values: Ints

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Ragged:
        offsets = np.array([0, *accumulate(map(len, rows))])
        return cls(offsets, np.fromiter(chain.from_iterable(rows), np.int64))

    @classmethod
    def repeated(cls, row: Ints, times: int) -> Ragged:
        return cls(np.arange(times + 1) * len(row), row[None].repeat(times, axis=0).ravel())

    @classmethod
    def where_set(cls, matrix: Ints) -> Ragged:
        """A matrix's rows, less the places that hold NOTHING."""
        is_set = matrix != NOTHING
        return cls(offsets_of(is_set.sum(axis=1)), matrix[is_set])

    @property
    def lengths(self) -> Ints:
        return lengths_of(self.offsets)

    def row(self, number: int) -> Ints:
        return self.values[self.offsets[number] : self.offsets[number + 1]]

    def take(self, rows: Ints) -> Ragged:
        offsets, places = taken(self.offsets, rows)
        return Ragged(offsets, self.values[places])

    def where(self, keep: Mask) -> Ragged:
        return Ragged(kept_offsets(self.offsets, keep), self.values[keep])

    def beside(self, other: Ragged) -> Ragged:
        """Each row, followed by the other's."""
        values = np.concatenate((self.values, other.values))
        if len(self.offsets) == 2:  # a single request need not pay for the general case
            return Ragged(self.offsets + other.offsets, values)
        offsets, places = interleaved((self.offsets, other.offsets))
        return Ragged(offsets, values[places])

    def keys(self) -> Ints:
        """A number for each value that tells it from the same value in another row."""
        return (rows_of(self.offsets).astype(np.int64) << 32) + self.values

    def places_in(self, other: Ragged) -> tuple[Ints, Ints]:
        """The places of the values that the other's same row has too, and their places there."""
        own, others = (self.values, other.values) if len(self.offsets) == 2 else (self.keys(), other.keys())
        if not len(others):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        order = others.argsort()
        nearest = order.take(others[order].searchsorted(own), mode="clip")
        found = (others[nearest] == own).nonzero()[0]
        return found, nearest[found]
