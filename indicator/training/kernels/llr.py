"""Dunning's log-likelihood ratio (LLR) of a 2 x 2 table of counts.

Of N users, r have the row item, c have the column item and k have both. With X(x) = x ln x,

    LLR / 2 = X(k) + X(r - k) + X(c - k) + X(N - r - c + k) + X(N)
              - X(r) - X(N - r) - X(c) - X(N - c)
"""

import numpy as np

from indicator.core.arrays import Floats
from indicator.core.compiled import compiled


def log_tables(users: int, largest_total: int) -> tuple[Floats, Floats]:
    """X(x) and X(N - x) - X(N), for every x that a table with such totals can need."""
    x = np.arange(min(users, 2 * largest_total) + 1, dtype=np.float64)
    x_log_x = x * np.log(np.maximum(x, 1))
    # Written with log1p so that two terms near N ln N never have to cancel.
    rest = (users - x) * np.log1p(-np.minimum(x, users - 1) / users) - x * np.log(users)
    return x_log_x, rest


@compiled
def llr(both: int, row_total: int, column_total: int, x_log_x: Floats, rest: Floats) -> float:
    """The LLR of one table. Swapping row and column gives the very same float."""
    only_one = x_log_x[np.uint64(row_total - both)] + x_log_x[np.uint64(column_total - both)]
    cells = x_log_x[np.uint64(both)] + only_one + rest[np.uint64(row_total + column_total - both)]
    row_margin = x_log_x[np.uint64(row_total)] + rest[np.uint64(row_total)]
    column_margin = x_log_x[np.uint64(column_total)] + rest[np.uint64(column_total)]
    return float(2.0 * (cells - (row_margin + column_margin)))
