"""Array types, and the few operations on ragged rows that several modules need.

Ragged rows lie end to end in one array; row r is `values[offsets[r]:offsets[r + 1]]`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


def offsets_of(lengths: Ints) -> Ints:
    """The offsets of rows with these lengths."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def rows_of(offsets: Ints) -> Ints:
    """The row that each value lies in."""
    return np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))


def kept_offsets(offsets: Ints, keep: Mask) -> Ints:
    """The offsets of the same rows in `values[keep]`."""
    return np.searchsorted(np.flatnonzero(keep), offsets)


def ranges(starts: Ints, stops: Ints) -> Ints:
    """`arange(start, stop)` for each pair, end to end."""
    lengths = stops - starts
    offsets = offsets_of(lengths)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], lengths)


def chunks(sizes: Ints, total: int) -> list[Ints]:
    """The rows in consecutive groups whose sizes add up to about `total`."""
    group = offsets_of(sizes)[:-1] // total
    return np.split(np.arange(len(sizes)), np.flatnonzero(np.diff(group)) + 1)
