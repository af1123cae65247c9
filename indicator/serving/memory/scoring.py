"""The sparse sum, with Solr's arithmetic: float32 products, added as float64, then rounded to float32."""

from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats, Ints, Mask
from indicator.core.compiled import compiled, prefetch

Matrix = tuple[Ints, Ints, Ints, Ints]
"""W's offsets, items and weights; then each item's cluster."""


class Scratch(NamedTuple):
    """Working memory for one query at a time. `sums` is all zero between queries."""

    sums: Floats
    matched: Ints


def new_scratch(items: int) -> Scratch:
    return Scratch(np.zeros(items, np.float64), np.empty(items + 1, np.uint32))


@compiled
def add_up(
    offsets: Ints, items: Ints, weights: Ints, terms: Ints, q: Floats, sums: Floats, matched: Ints
) -> int:
    """Add each term's row of W to `sums`. List the matched items, and say how many.

    A term below 0 is an item that the model does not have.
    """
    for term in terms:
        prefetch(items, offsets[max(term, 0)])
        prefetch(weights, offsets[max(term, 0)])
    found = np.uint64(0)
    for place, term in enumerate(terms):
        if term < 0 or q[place] == 0:
            continue
        for entry in range(np.uint64(offsets[term]), np.uint64(offsets[term + 1])):
            item = np.uint32(items[entry])
            matched[found] = item
            found += np.uint64(sums[item] == 0)
            sums[item] += q[place] * np.float32(weights[entry])
    return int(found)


@compiled
def final_score(total: float, factor: float) -> np.float32:
    """`factor` is the item's boost, or 0 if a rule forbids it."""
    return np.float32(total) * np.float32(factor)


@compiled
def search(
    offsets: Ints,
    items: Ints,
    weights: Ints,
    cluster: Ints,
    factors: Floats,
    terms: Ints,
    q: Floats,
    excluded: Ints,
    searched: Mask,
    sums: Floats,
    matched: Ints,
    best: Ints,
    scores: Floats,
) -> int:
    """Fill `best` and `scores` with the top matches, by score down and then item up. Say how many."""
    found = add_up(offsets, items, weights, terms, q, sums, matched)
    for item in excluded:
        if 0 <= item < len(sums):
            sums[item] = 0
    size, threshold = 0, np.float32(0)
    for item in matched[:found]:
        total = sums[item]
        sums[item] = 0
        score = final_score(total, factors[item])
        if score < threshold or score == 0 or not searched[cluster[item]]:
            continue
        place = size
        while place > 0 and (
            score > scores[place - 1] or (score == scores[place - 1] and item < best[place - 1])
        ):
            if place < len(best):
                best[place], scores[place] = best[place - 1], scores[place - 1]
            place -= 1
        if place < len(best):
            best[place], scores[place] = item, score
            size = min(size + 1, len(best))
        if size == len(best):
            threshold = scores[size - 1]
    return size
