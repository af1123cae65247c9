"""The sparse sum, with Solr's arithmetic: float32 products, added as float64, then rounded to float32."""

from typing import NamedTuple

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints, Mask
from indicator.core.compiled import compiled, prefetch

SHORT_LIST = 24
"""For a longer list, a first pass that finds a floor costs less than the insertions that it saves."""
ROUGH_BITS = 20


class Scratch(NamedTuple):
    """Working memory for one thread. `sums` and `places` are all zero between queries."""

    sums: Floats
    matched: Ints
    places: Ints

    @classmethod
    def of(cls, items: int) -> Scratch:
        return cls(np.zeros(items), np.empty(items + 1, np.uint32), np.zeros(items, np.int32))


@compiled
def add_up(
    offsets: Ints,
    columns: Ints,
    weights: Ints,
    blocks: Ints,
    items: Ints,
    q: Floats,
    sums: Floats,
    matched: Ints,
) -> int:
    """Add each term's row of W to `sums`. List the matched items, and say how many."""
    size = len(sums)
    for term, item in enumerate(items):
        if 0 <= item < size:
            prefetch(columns, offsets[blocks[term] * size + item])
            prefetch(weights, offsets[blocks[term] * size + item])
    found = np.uint64(0)
    for term, item in enumerate(items):
        if not 0 <= item < size:
            continue
        row = blocks[term] * size + item
        for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            column = np.uint32(columns[entry])
            # Always writing the item, and keeping it only if it is new, leaves no branch to mispredict.
            matched[found] = column
            found += np.uint64(sums[column] == 0)
            sums[column] += q[term] * np.float32(weights[entry])
    return int(found)


@compiled
def final_score(total: float, factor: float) -> np.float32:
    """`factor` is the item's boost, or 0 if a rule forbids it."""
    return np.float32(total) * np.float32(factor)


@compiled
def search(
    offsets: Ints,
    columns: Ints,
    weights: Ints,
    cluster: Ints,
    unit: float,
    factors: Floats,
    term_offsets: Ints,
    blocks: Ints,
    items: Ints,
    q: Floats,
    excluded_offsets: Ints,
    excluded: Ints,
    searched: Mask,
    sums: Floats,
    matched: Ints,
    best: Ints,
    scores: Floats,
) -> None:
    """Fill each row of `best` and `scores` with a query's top matches. Empty `searched` is everywhere."""
    for query in range(len(best)):
        terms = slice(term_offsets[query], term_offsets[query + 1])
        found = add_up(offsets, columns, weights, blocks[terms], items[terms], q[terms], sums, matched)
        for item in excluded[excluded_offsets[query] : excluded_offsets[query + 1]]:
            if 0 <= item < len(sums):
                sums[item] = 0
        if len(searched):
            for item in matched[:found]:
                sums[item] *= searched[query, cluster[item]]
        _keep_best(matched[:found], sums, factors, best[query], scores[query])
        for place in range(best.shape[1]):
            scores[query, place] *= unit


@compiled
def _keep_best(matched: Ints, sums: Floats, factors: Floats, best: Ints, scores: Floats) -> None:
    """An insertion sort, by score down and then item up. It clears `sums`."""
    best[:], scores[:] = NOTHING, 0
    size, last = 0, len(best) - 1
    threshold = _floor(matched, sums, factors, len(best)) if len(matched) > len(best) > SHORT_LIST else 0.0
    for item in matched:
        score = final_score(sums[item], factors[item])
        sums[item] = 0
        if score < threshold or score == 0 or (score == scores[last] and item > best[last]):
            continue
        place = min(size, last)
        while place > 0 and (
            score > scores[place - 1] or (score == scores[place - 1] and item < best[place - 1])
        ):
            best[place], scores[place] = best[place - 1], scores[place - 1]
            place -= 1
        best[place], scores[place] = item, score
        size += 1
        threshold = max(threshold, scores[last])


@compiled
def _floor(matched: Ints, sums: Floats, factors: Floats, count: int) -> float:
    """Just under a score that `count` items reach. A positive float's leading bits sort as it does."""
    histogram, highest = np.zeros(2 ** (32 - ROUGH_BITS), np.uint16), 0
    for item in matched[: 2**16 - 1]:
        bucket = np.float32(final_score(sums[item], factors[item])).view(np.uint32) >> ROUGH_BITS
        histogram[bucket] += 1
        highest = max(highest, int(bucket))
    for lowest in range(highest, 0, -1):
        count -= histogram[lowest]
        if count <= 0:
            return float(np.uint32((lowest << ROUGH_BITS) - 1).view(np.float32))
    return 0.0


@compiled
def first_of(order: Ints, excluded_offsets: Ints, excluded: Ints, excluded_by: Ints, firsts: Ints) -> None:
    """Fill each row of `firsts` with the first items of the order that its query does not exclude.

    `excluded_by` is working memory: a zero for each item.
    """
    for query in range(len(firsts)):
        for item in excluded[excluded_offsets[query] : excluded_offsets[query + 1]]:
            if 0 <= item < len(excluded_by):
                excluded_by[item] = query + 1
        size = 0
        for item in order:
            if size == firsts.shape[1]:
                break
            if excluded_by[item] != query + 1:
                firsts[query, size] = item
                size += 1
