"""W as whole numbers, so that a folder and Solr give the same sums."""

import numpy as np
from scipy.sparse import csr_array

LARGEST_WEIGHT = 1e6
TOTAL_OF_ACTIONS, TOTAL_OF_A_PLACEMENT = 1e9, 2.5e8
"""What one item's weights may add up to in these blocks. Solr allows 2^31 - 1 for all of them together."""
WEIGHTS_AT_ONCE = 100_000


def rounded(weights: csr_array, largest_total: float, unit: float | None = None) -> tuple[csr_array, float]:
    """The weights as whole numbers from 1, and the worth of 1: `unit`, or more if a column needs that.

    The float32 weights are overwritten, as a copy would set the peak of the job's memory.

    >>> whole, unit = rounded(csr_array(np.float32([[6, 0.1], [2, 0]])), largest_total=4)
    >>> whole.toarray().tolist(), unit
    ([[3, 1], [1, 0]], 2.0)
    """
    if unit is None:
        unit = weights.data.max(initial=0) / LARGEST_WEIGHT
    unit = float(max(unit, weights.sum(axis=0).max() / largest_total)) or 1.0
    whole = weights.data.view(np.int32)
    for start in range(0, len(whole), WEIGHTS_AT_ONCE):
        part = slice(start, start + WEIGHTS_AT_ONCE)
        whole[part] = np.rint(weights.data[part] / np.float32(unit)).clip(min=1)
    return csr_array((whole, weights.indices, weights.indptr), weights.shape), unit
