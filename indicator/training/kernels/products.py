"""The largest entries of a sparse product, row by row, so that the product never exists whole."""

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled
from indicator.training.kernels.selection import in_blocks, move_best_to_front

WHOLE_ROWS = 2**31
SPARE = 3
"""A row gathers this many times k entries before it drops all but the best."""


def top_products(left: csr_array, right: csr_array, k: int, *, window: int = WHOLE_ROWS) -> csr_array:
    """The k largest entries off the diagonal in each row of the square matrix left @ right.

    Of a row of `right` that is longer than `window`, and sorted, only that many entries count: those
    whose columns lie nearest to the product's row. Entries must be positive. Among equal ones,
    the choice follows the order of the entries.
    """
    parts = (*_parts(left), *_parts(right))

    def cut_rows(rows: Ints) -> tuple[Ints, Ints, Floats]:
        return _cut_rows(rows, *parts, left.shape[0], k, window)

    return in_blocks(cut_rows, (left.shape[0], left.shape[0]), k, np.float32, None)


def _parts(matrix: csr_array) -> tuple[Ints, Ints, Floats]:
    """In one set of types, so that the kernel is compiled once."""
    columns, values = matrix.indices.astype(np.int32, copy=False), matrix.data.astype(np.float32, copy=False)
    return matrix.indptr.astype(np.int64, copy=False), columns, values


@compiled
def _cut_rows(
    rows: Ints,
    left_offsets: Ints,
    left_columns: Ints,
    left_values: Floats,
    offsets: Ints,
    columns: Ints,
    values: Floats,
    size: int,
    k: int,
    window: int,
) -> tuple[Ints, Ints, Floats]:
    sums, touched = np.zeros(size), np.empty(size + 1, np.uint32)
    lengths = np.zeros(len(rows), np.int64)
    kept_columns = np.empty((len(rows) + SPARE) * k, np.uint32)
    kept_values = np.empty(len(kept_columns))
    end = 0
    for place, row in enumerate(rows):
        found = 0
        for link in range(left_offsets[row], left_offsets[row + 1]):
            start, stop = offsets[left_columns[link]], offsets[left_columns[link] + 1]
            if stop - start > window:
                middle = start + _entries_before(columns[start:stop], row)
                start = min(max(start, middle - window // 2), stop - window)
                stop = start + window
            factor = np.float64(left_values[link])
            for entry in range(np.uint64(start), np.uint64(stop)):
                column = np.uint32(columns[entry])
                touched[found] = column
                found += (sums[column] == 0) & (column != row)
                sums[column] += factor * values[entry]
        sums[row] = 0
        first, threshold = end, 0.0
        for column in touched[:found]:
            kept_columns[end], kept_values[end] = column, sums[column]
            end += sums[column] > threshold
            sums[column] = 0
            if end - first == SPARE * k:
                threshold = move_best_to_front(kept_values[first:end], kept_columns[first:end], k)
                end = first + k
        if end - first > k:
            move_best_to_front(kept_values[first:end], kept_columns[first:end], k)
            end = first + k
        lengths[place] = end - first
    return lengths, kept_columns[:end], kept_values[:end]


@compiled
def _entries_before(columns: Ints, column: int) -> int:
    low, high = 0, len(columns)
    while low < high:
        middle = (low + high) // 2
        if columns[middle] < column:
            low = middle + 1
        else:
            high = middle
    return low
