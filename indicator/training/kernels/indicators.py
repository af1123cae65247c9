"""The LLR kernel: count, score and cut B'A row by row, so that B'A never exists whole.

Indexes are unsigned in the hot loops, which spares numba its test for negative ones.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled
from indicator.training.kernels.llr import llr, log_tables
from indicator.training.kernels.selection import LOOK_AHEAD, in_blocks, move_best_to_front
from indicator.training.kernels.spans import Spans, prefetch_span

SMALL_COUNTS = 256
BUCKETS = 256
SMALLEST_SCORE = 1e-9
"""Below this an LLR is rounding error, and may even be negative."""


@dataclass(frozen=True)
class Cut:
    """Which pairs to keep."""

    k: int
    floor: float = 0.0
    diagonal: bool = False


def top_indicators(
    spans: Spans, column_totals: Ints, users: int, cut: Cut, *, threads: int | None = None
) -> csr_array:
    """Each row's k positively associated columns with the highest LLR, in no set order.

    A row has one span for each of its users. Among equal scores the rarer column wins, then the lower.
    """
    row_totals = np.diff(spans.offsets)
    tables = log_tables(users, int(max(row_totals.max(), column_totals.max())))
    by_rarity = np.argsort(column_totals, kind="stable").astype(np.int32)
    rarity = np.empty(len(by_rarity), np.uint32)
    rarity[by_rarity] = np.arange(len(by_rarity))
    tokens = _look_up(rarity, spans.tokens, np.empty(len(spans.tokens), np.uint32))
    totals = column_totals[by_rarity].astype(np.int32)
    k = min(cut.k, len(totals))
    floor = max(cut.floor, SMALLEST_SCORE)

    def cut_rows(rows: Ints) -> tuple[Ints, Ints, Floats]:
        skipped = np.full(len(rows), -1) if cut.diagonal else rarity[rows].astype(np.int64)
        # No count exceeds its row's total, and a narrow counter stays in the CPU's cache.
        is_narrow = row_totals[rows].max(initial=0) < 2**16
        counter: Ints = np.zeros(len(totals), np.uint16) if is_narrow else np.zeros(len(totals), np.uint32)
        lengths, columns, scores = _cut_rows(
            rows, skipped, spans.offsets, spans.bounds, tokens, counter, totals, users, k, floor, *tables
        )
        return lengths, _look_up(by_rarity, columns, columns.view(np.int32)), scores

    return in_blocks(cut_rows, (len(row_totals), len(totals)), k, np.float64, threads)


@compiled
def _look_up(table: Ints, indexes: Ints, values: Ints) -> Ints:
    for place, index in enumerate(indexes):
        values[place] = table[np.uint64(index)]
    return values


@compiled
def _cut_rows(
    rows: Ints,
    skipped: Ints,
    offsets: Ints,
    bounds: Ints,
    tokens: Ints,
    counter: Ints,
    totals: Ints,
    users: int,
    k: int,
    floor: float,
    x_log_x: Floats,
    rest: Floats,
) -> tuple[Ints, Ints, Floats]:
    touched = np.empty(len(totals) + 1, np.uint32)
    histogram = np.empty(BUCKETS, np.uint32)
    too_common = np.empty(SMALL_COUNTS + 1, np.uint32)
    lengths = np.zeros(len(rows), np.int64)
    # Each row selects in place at the end of the output, with room for `spare` extra candidates.
    spare = 2 * k + 16
    columns = np.empty(len(rows) * k + spare, np.uint32)
    scores = np.empty(len(columns), np.float64)
    end = 0
    for place, row in enumerate(rows):
        row_total = offsets[row + 1] - offsets[row]
        if row_total == 0:
            continue
        found = _count(bounds, offsets[row], offsets[row + 1], tokens, counter, touched)
        if skipped[place] >= 0:
            counter[skipped[place]] = 0
        found = _drop_common_singles(touched[:found], counter, k + 1, histogram)

        # At a given count, LLR falls as the column grows more common. So once a column misses the
        # threshold, every later column with that count is passed over unscored.
        too_common[: min(row_total, SMALL_COUNTS) + 1] = len(totals)
        too_common[0] = 0
        threshold = floor
        start = end
        for column in touched[:found]:
            count = counter[column]
            if column >= too_common[min(count, np.uint32(SMALL_COUNTS))]:
                continue
            both, column_total = int(np.int64(count)), int(np.int64(totals[column]))
            score = llr(both, row_total, column_total, x_log_x, rest)
            if score < threshold or both * users <= row_total * column_total:
                if count < SMALL_COUNTS:
                    too_common[count] = column
                continue
            columns[end] = column
            scores[end] = score
            end += 1
            if end - start == k + spare:
                threshold = move_best_to_front(scores[start:end], columns[start:end], k)
                end = start + k
        if end - start > k:
            move_best_to_front(scores[start:end], columns[start:end], k)
            end = start + k

        lengths[place] = end - start
        for column in touched[:found]:
            counter[column] = 0
    return lengths, columns[:end], scores[:end]


@compiled
def _count(bounds: Ints, first: int, last: int, tokens: Ints, counter: Ints, touched: Ints) -> int:
    """Count the tokens of spans `first` to `last`. List the distinct ones, and say how many."""
    work = 0
    for span in range(first, last):
        work += int(np.int64(bounds[span, 1] - bounds[span, 0]))
    found = np.uint64(0)
    if work < len(counter):
        for span in range(first, last):
            prefetch_span(tokens, bounds, span + LOOK_AHEAD)
            for token in tokens[bounds[span, 0] : bounds[span, 1]]:
                touched[found] = token
                found += np.uint64(counter[token] == 0)
                counter[token] += 1
    else:
        # With this much to count, one sweep afterwards costs less than keeping the list on the way.
        for span in range(first, last):
            prefetch_span(tokens, bounds, span + LOOK_AHEAD)
            for token in tokens[bounds[span, 0] : bounds[span, 1]]:
                counter[token] += 1
        for column, count in enumerate(counter):
            touched[found] = column
            found += np.uint64(count > 0)
    return int(found)


@compiled
def _drop_common_singles(touched: Ints, counter: Ints, enough: int, histogram: Ints) -> int:
    """Drop the columns seen once that `enough` rarer columns beat. Say how many are left.

    In a sparse log that is most columns, and none of them has to be scored.
    """
    shift = np.uint64(0)
    while np.uint64(len(counter)) >> shift >= BUCKETS:
        shift += np.uint64(1)
    histogram[:] = 0
    for column in touched:
        histogram[column >> shift] += 1
    bucket = rarer = 0
    while rarer < enough and bucket < BUCKETS:
        rarer += histogram[bucket]
        bucket += 1
    limit = np.uint64(bucket) << shift
    left = np.uint64(0)
    for column in touched:
        keep = np.uint32((column < limit) | (counter[column] > 1))
        counter[column] *= keep
        touched[left] = column
        left += keep
    return int(left)
