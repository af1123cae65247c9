"""What both kernels share: a row's best k columns, and rows in blocks over the cores."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled, cores, in_threads

ROWS_PER_BLOCK = 4_000
LOOK_AHEAD = 8
"""How many spans ahead a kernel asks the CPU to start loading."""


def in_blocks(
    cut_rows: Callable[[Ints], tuple[Ints, Ints, Floats]],
    shape: tuple[int, int],
    most: int,
    dtype: DTypeLike,
    threads: int | None,
) -> csr_array:
    """The matrix for which `cut_rows` gives some rows' lengths, columns and values, `most` to a row."""
    blocks = np.array_split(np.arange(shape[0]), max(16 * (threads or cores()), shape[0] // ROWS_PER_BLOCK))
    # The system gives memory only to the pages that are used.
    columns, values = np.empty(shape[0] * most, np.int32), np.empty(shape[0] * most, dtype)
    offsets = np.zeros(shape[0] + 1, np.int64)
    row = 0
    for lengths, some_columns, some_values in in_threads(cut_rows, blocks, threads):
        start = offsets[row]
        offsets[row + 1 : row + 1 + len(lengths)] = start + np.cumsum(lengths)
        columns[start : start + len(some_columns)] = some_columns
        values[start : start + len(some_values)] = some_values
        row += len(lengths)
    size = offsets[-1]
    return csr_array(
        (values[:size], columns[:size], offsets.astype(np.int32 if size < 2**31 else np.int64)), shape
    )


def in_order(matrix: csr_array) -> csr_array:
    """Sort each row by column, in place. Sums of floats then come out the same on every engine."""
    matrix.sort_indices()
    matrix.has_canonical_format = True
    return matrix


@compiled
def move_best_to_front(scores: Floats, columns: Ints, k: int) -> float:
    """Quickselect, by score down and then column up. Return the k-th best score."""
    low, high = 0, len(scores) - 1
    while low < high:
        middle = (low + high) // 2
        pivot_score, pivot_column = scores[middle], columns[middle]
        scores[middle], columns[middle] = scores[high], columns[high]
        split = np.uint64(low)
        for place in range(np.uint64(low), np.uint64(high)):
            # Swapping every time, better or not, leaves the CPU no branch to mispredict.
            score, column = scores[place], columns[place]
            scores[place], columns[place] = scores[split], columns[split]
            scores[split], columns[split] = score, column
            is_better = (score > pivot_score) | ((score == pivot_score) & (column < pivot_column))
            split += np.uint64(is_better)
        scores[high], columns[high] = scores[split], columns[split]
        scores[split], columns[split] = pivot_score, pivot_column
        if int(np.int64(split)) <= k - 1:
            low = int(np.int64(split)) + 1
        if int(np.int64(split)) >= k - 1:
            high = int(np.int64(split)) - 1
    return float(scores[k - 1])
