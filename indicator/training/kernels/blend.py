"""Add up signals row by row, and keep each row's heaviest entries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled, cores, in_threads
from indicator.training.kernels.selection import in_blocks, move_best_to_front


class Signal(NamedTuple):
    """A square matrix whose entry (j, i) is row_factors[j] * value * column_factors[i]."""

    offsets: Ints
    columns: Ints
    values: Floats
    row_factors: Floats
    column_factors: Floats

    @classmethod
    def of(cls, matrix: csr_array, column_factors: Floats) -> Signal:
        offsets, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)
        rows = np.ones(matrix.shape[0])
        return cls(offsets, columns.view(np.uint32), matrix.data, rows, column_factors.astype(np.float32))

    def times(self, row_factors: Floats | float) -> Signal:
        return self._replace(row_factors=self.row_factors * row_factors)

    def row_norms(self) -> Floats:
        blocks = np.array_split(np.arange(len(self.row_factors)), 4 * cores())
        return np.concatenate(list(in_threads(lambda rows: _row_norms(rows, *self), blocks)))


def blended(parts: Sequence[Signal], own: Floats, k: int) -> csr_array:
    """The k largest entries of each row of the parts' sum, with `own` added to the diagonal."""

    def cut_rows(rows: Ints) -> tuple[Ints, Ints, Floats]:
        return _blend_rows(rows, tuple(parts), own, k)

    return in_blocks(cut_rows, (len(own), len(own)), k + 1, np.float32, None)


@compiled
def _row_norms(
    rows: Ints, offsets: Ints, columns: Ints, values: Floats, row_factors: Floats, column_factors: Floats
) -> Floats:
    norms = np.empty(len(rows))
    for place, row in enumerate(rows):
        total = 0.0
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            total += (values[entry] * column_factors[columns[entry]]) ** 2
        norms[place] = row_factors[row] * np.sqrt(total)
    return norms


@compiled
def _blend_rows(rows: Ints, parts: tuple[Signal, ...], own: Floats, k: int) -> tuple[Ints, Ints, Floats]:
    sums, touched = np.zeros(len(own), np.float32), np.empty(len(own) + 1, np.uint32)
    scores = np.empty(len(own), np.float64)
    lengths = np.zeros(len(rows), np.int64)
    kept_columns, kept_values = (
        np.empty(len(rows) * (k + 1), np.int32),
        np.empty(len(rows) * (k + 1), np.float32),
    )
    end = 0
    for place, row in enumerate(rows):
        found = 0
        for offsets, columns, values, row_factors, column_factors in parts:
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                column = columns[entry]
                weight = np.float32(row_factors[row] * values[entry] * column_factors[column])
                is_new = (sums[column] == 0) & (weight > 0)
                touched[found] = column  # kept only if it is new, which leaves no branch to mispredict
                found += is_new
                sums[column] += weight
        for slot, column in enumerate(touched[:found]):
            scores[slot] = sums[column]
        if found > k:
            move_best_to_front(scores[:found], touched[:found], k)

        start = end
        if own[row] > 0:
            kept_columns[end], kept_values[end] = row, own[row] + sums[row]
            end += 1
        for slot in range(min(found, k)):
            is_kept_already = touched[slot] == row and own[row] > 0
            if not is_kept_already:
                kept_columns[end], kept_values[end] = touched[slot], scores[slot]
                end += 1
        for column in touched[:found]:
            sums[column] = 0
        lengths[place] = end - start
    return lengths, kept_columns[:end], kept_values[:end]


def roots_of(scores: csr_array) -> csr_array:
    """LLR as it is blended."""
    return csr_array((np.sqrt(scores.data, dtype=np.float32), scores.indices, scores.indptr), scores.shape)
