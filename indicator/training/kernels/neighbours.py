"""The neighbour kernel: which items people take soon after, or near, each item."""

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled
from indicator.training.kernels.selection import LOOK_AHEAD, in_blocks, move_best_to_front
from indicator.training.kernels.spans import Spans, prefetch_span

WHOLE = 1024
"""Counts are in parts of this, so that they add up exactly in any order."""


def top_neighbours(
    spans: Spans, factors: Floats, k: int, *, diagonal: bool, threads: int | None = None
) -> csr_array:
    """Each row's k columns with the highest count times factor, in no set order.

    A token in a span of m tokens counts 1 / sqrt(m), so that a big basket does not drown the rest.
    """

    def cut_rows(rows: Ints) -> tuple[Ints, Ints, Floats]:
        tokens = spans.tokens.view(np.uint32)
        return _cut_rows(rows, spans.offsets, spans.bounds, tokens, factors, k, diagonal)

    return in_blocks(cut_rows, (len(spans.offsets) - 1, len(factors)), k, np.float32, threads)


@compiled
def _cut_rows(
    rows: Ints, offsets: Ints, bounds: Ints, tokens: Ints, factors: Floats, k: int, diagonal: bool
) -> tuple[Ints, Ints, Floats]:
    counter = np.zeros(len(factors), np.int64)
    touched = np.empty(len(factors) + 1, np.uint32)
    lengths = np.zeros(len(rows), np.int64)
    columns = np.empty(len(rows) * k + 3 * k, np.uint32)
    scores = np.empty(len(columns), np.float64)
    end = 0
    for place, row in enumerate(rows):
        found = _count(bounds, offsets[row], offsets[row + 1], tokens, counter, touched)
        if not diagonal:
            counter[row] = 0
        start, threshold = end, 0.0
        for column in touched[:found]:
            score = counter[column] * factors[column] / WHOLE
            counter[column] = 0
            columns[end], scores[end] = column, score
            is_kept = (score >= threshold) & (score > 0)
            end += is_kept
            if end - start == 3 * k:
                threshold = move_best_to_front(scores[start:end], columns[start:end], k)
                end = start + k
        if end - start > k:
            move_best_to_front(scores[start:end], columns[start:end], k)
            end = start + k
        lengths[place] = end - start
    return lengths, columns[:end], scores[:end]


@compiled
def _count(bounds: Ints, first: int, last: int, tokens: Ints, counter: Ints, touched: Ints) -> int:
    found = np.uint64(0)
    for span in range(first, last):
        prefetch_span(tokens, bounds, span + 2 * LOOK_AHEAD)
        start, stop = bounds[span, 0], bounds[span, 1]
        worth = np.int64(WHOLE / np.sqrt(max(1, stop - start))) + 1
        for token in tokens[start:stop]:
            touched[found] = token
            found += np.uint64(counter[token] == 0)
            counter[token] += worth
    return int(found)
