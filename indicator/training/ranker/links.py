"""Each signal's own value at the entries of W, which holds only their blend."""

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Ints
from indicator.core.compiled import compiled, cores, in_threads
from indicator.model.network import SIGNALS, as_bytes
from indicator.training.evidence import Evidence

PRIOR_USERS = 5


def signals_of(weights: csr_array, evidence: Evidence) -> Ints:
    """A row for each entry of W's blocks of actions: the root of LLR, regression, after and before."""
    size, actions = len(evidence.log.items), evidence.log.actions
    signals = np.zeros((weights.nnz, SIGNALS), np.uint8)
    for block, action in enumerate(actions):
        offsets = weights.indptr[block * size : (block + 1) * size + 1]
        llr, users = evidence.indicators[action], evidence.users_by_item[action]
        is_primary = action == evidence.primary
        _fill(signals[:, 0], offsets, weights.indices, llr if is_primary else llr.T.tocsr(), 0.5, users)
        if is_primary:
            _fill(signals[:, 1], offsets, weights.indices, evidence.regression, 1.0, users)
        after = evidence.successors(action)
        _fill(signals[:, 2], offsets, weights.indices, _per_user(after, users), 1.0, users)
        if is_primary:
            _fill(signals[:, 3], offsets, weights.indices, _per_user(after.T.tocsr(), users), 1.0, users)
    return signals


def _per_user(counts: csr_array, users: Ints) -> csr_array:
    divisors = (users + PRIOR_USERS).astype(np.float32).repeat(np.diff(counts.indptr))
    return csr_array((counts.data / divisors, counts.indices, counts.indptr), counts.shape)


def _fill(signal: Ints, offsets: Ints, columns: Ints, matrix: csr_array, power: float, users: Ints) -> None:
    """Write the matrix's values to this power, scaled so that an average event's row adds up to 1."""
    values = matrix.data.astype(np.float32) ** np.float32(power)
    totals = csr_array((values, matrix.indices, matrix.indptr), matrix.shape).sum(axis=1)
    if usual := float(totals @ users.astype(np.float64)) / max(1, int(users.sum())):
        packed = as_bytes(values / np.float32(usual))

        def fill(rows: Ints) -> None:
            _copy_matching(rows, matrix.indptr, matrix.indices, packed, offsets, columns, signal)

        list(in_threads(fill, np.array_split(np.arange(len(users)), 4 * cores())))


@compiled
def _copy_matching(
    rows: Ints,
    from_offsets: Ints,
    from_columns: Ints,
    values: Ints,
    offsets: Ints,
    columns: Ints,
    copies: Ints,
) -> None:
    by_column = np.zeros(len(offsets) - 1, np.uint8)
    for row in rows:
        for entry in range(from_offsets[row], from_offsets[row + 1]):
            by_column[from_columns[entry]] = values[entry]
        for entry in range(offsets[row], offsets[row + 1]):
            copies[entry] = by_column[columns[entry]]
        for entry in range(from_offsets[row], from_offsets[row + 1]):
            by_column[from_columns[entry]] = 0
