"""The compiled loops behind the ranker: choosing its candidates, and adding up their links."""

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints, Mask
from indicator.core.compiled import compiled, prefetch

ENTRIES_PER_CACHE_LINE = 16
MOST_LINKS = 4_096
"""More than any row of W has."""


@compiled
def allowed(
    offsets: Ints,
    wanted: Ints,
    excluded_offsets: Ints,
    excluded: Ints,
    factors: Floats,
    cluster: Ints,
    searched: Mask,
    marks: Floats,
) -> tuple[Ints, Ints]:
    """Each query's wanted items that it may show, once each. `marks` is all zero before and after."""
    kept_offsets, kept = np.zeros(len(offsets), np.int64), np.empty(len(wanted), np.int32)
    size = 0
    for query in range(len(offsets) - 1):
        own = wanted[offsets[query] : offsets[query + 1]]
        for item in own:
            if 0 <= item < len(marks) and factors[item] > 0:
                marks[item] = len(searched) == 0 or searched[query, cluster[item]]
        for item in excluded[excluded_offsets[query] : excluded_offsets[query + 1]]:
            if 0 <= item < len(marks):
                marks[item] = 0
        for item in own:
            if 0 <= item < len(marks) and marks[item]:
                kept[size], marks[item] = item, 0
                size += 1
        kept_offsets[query + 1] = size
    return kept_offsets, kept[:size]


@compiled
def joined(offsets: Ints, wanted: Ints, best: Ints, scores: Floats) -> tuple[Ints, Ints]:
    """Each query's wanted items, then those of its row of `best` that score more than the row's last."""
    all_offsets, items = np.zeros(len(offsets), np.int64), np.empty(len(wanted) + best.size, np.int32)
    size = 0
    for query in range(len(best)):
        for item in wanted[offsets[query] : offsets[query + 1]]:
            items[size] = item
            size += 1
        for place, item in enumerate(best[query]):
            if item != NOTHING and scores[query, place] > scores[query, -1]:
                items[size] = item
                size += 1
        all_offsets[query + 1] = size
    return all_offsets, items[:size]


@compiled
def link_sums(
    offsets: Ints,
    columns: Ints,
    weights: Ints,
    unit: float,
    term_offsets: Ints,
    blocks: Ints,
    items: Ints,
    ways: Floats,
    candidate_offsets: Ints,
    candidates: Ints,
    places: Ints,
    sums: Floats,
) -> None:
    """Fill `sums`, as `Index.link_sums` describes it. `places` is all zero before and after."""
    size = len(places)
    found = np.empty(min(size, MOST_LINKS) + 1, np.uint64)
    for query in range(len(term_offsets) - 1):
        first, last = candidate_offsets[query], candidate_offsets[query + 1]
        for place in range(first, last):
            if 0 <= candidates[place] < size:
                places[candidates[place]] = place + 1
        for term in range(term_offsets[query], term_offsets[query + 1]):
            if not 0 <= items[term] < size:
                continue
            row = blocks[term] * size + items[term]
            for entry in range(offsets[row], offsets[row + 1], ENTRIES_PER_CACHE_LINE):
                prefetch(weights, entry)
            # Listing the links to candidates first leaves no branch to mispredict.
            count = np.uint64(0)
            for entry in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
                found[count] = entry
                count += np.uint64(places[np.uint32(columns[entry])] > 0)
            for entry in found[:count]:
                own = sums[np.uint32(places[np.uint32(columns[entry])] - 1)]
                weight = weights[entry] * unit
                for way in range(ways.shape[1]):
                    own[way, 0] += ways[term, way]
                    own[way, 1] += ways[term, way] * weight
        for place in range(first, last):
            if 0 <= candidates[place] < size:
                places[candidates[place]] = 0
