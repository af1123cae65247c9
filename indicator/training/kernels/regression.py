"""Ridge regression of each best-seller on its own indicators.

LLR scores each pair alone, so ten near-identical items in a history vote ten times. Regression shares
one vote between them. It sees only the best-sellers, which bounds its cost on any log.
"""

from functools import reduce

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled, cores, in_threads
from indicator.data.share import Share
from indicator.training.engine import Counts

ITEMS = 2_000
CANDIDATES = 100
PENALTY = 5.0
"""Times the mean of the Gram matrix's diagonal, over the items that have sold."""
SWEEPS = 20
WHOLE = 1024


def gram(action: str, column: Ints, now: int, scale: float, share: Share) -> Counts:
    """X'X over the items with a `column` of 0 or more, as whole numbers.

    An entry of X is 1 / (1 + age / (2 scale)), over the fourth root of 3 more than the user's items.
    """
    lists = share.timelines[action]

    def count(users: Ints) -> Ints:
        return _gram(users, lists.offsets, lists.item, lists.time, column, now, scale)

    shares = np.array_split(np.arange(len(lists.lengths)), min(4, cores()))
    halves = reduce(np.add, in_threads(count, shares))
    return {"gram": halves + halves.T - np.diag(np.diag(halves))}


def fitted(gram: Ints, best_sellers: Ints, scores: csr_array) -> csr_array:
    """History items down, predicted items across. Weights below 0 are dropped."""
    among = scores[best_sellers][:, best_sellers].sorted_indices()
    penalty = PENALTY * np.trace(gram) / max(1, np.count_nonzero(np.diag(gram))) + 1
    weights = _fit_rows(gram.astype(np.float32), among.indptr, among.indices, among.data, penalty)
    pairs, kept = among.tocoo(), weights > 0
    places = best_sellers[pairs.col[kept]], best_sellers[pairs.row[kept]]
    return csr_array((weights[kept], places), scores.shape)


@compiled
def _gram(users: Ints, offsets: Ints, items: Ints, times: Ints, column: Ints, now: int, scale: float) -> Ints:
    size = column.max() + 1
    halves = np.zeros((size, size), np.int64)
    columns, values = np.empty(size, np.uint32), np.empty(size, np.int64)
    for user in users:
        worth = WHOLE / (offsets[user + 1] - offsets[user] + 3) ** 0.25
        found = 0
        for event in range(offsets[user], offsets[user + 1]):
            if column[items[event]] >= 0:
                columns[found] = column[items[event]]
                values[found] = worth / (1 + (now - times[event]) / (2 * scale))
                row = halves[columns[found]]
                for earlier in range(np.uint64(found + 1)):
                    row[columns[earlier]] += values[found] * values[earlier]
                found += 1
    return halves


@compiled
def _fit_rows(gram: Floats, offsets: Ints, candidates: Ints, scores: Floats, penalty: float) -> Floats:
    weights = np.zeros(len(candidates), np.float32)
    for item in range(len(gram)):
        start, stop = offsets[item], offsets[item + 1]
        best = start + np.argsort(-scores[start:stop], kind="mergesort")[:CANDIDATES]
        weights[best] = _ridge(gram, candidates[best], item, penalty)
    return weights


@compiled
def _ridge(gram: Floats, chosen: Ints, item: int, penalty: float) -> Floats:
    """Coordinate descent. Unlike a threaded solver, it gives the same bits on any number of cores."""
    system = np.empty((len(chosen), len(chosen)), np.float32)
    for row, one in enumerate(chosen):
        for column, other in enumerate(chosen):
            system[row, column] = gram[one, other]
        system[row, row] += penalty
    residual = gram[item][chosen]
    weights = np.zeros(len(chosen), np.float32)
    for _ in range(SWEEPS):
        for row in range(len(chosen)):
            step = residual[row] / system[row, row]
            weights[row] += step
            for column in range(len(chosen)):
                residual[column] -= step * system[row, column]
    return weights
