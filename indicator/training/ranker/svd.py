"""Randomised SVDs of two items x items matrices. Each takes distinct events, by user and newest first."""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.compiled import compiled
from indicator.model.network import DIMENSIONS

POWER_STEPS = 2
ITEM_DAMPING, USER_DAMPING = 0.25, 0.25
NEARNESS = 0.78
"""Each item between two others in a user's list makes that pair count this much as before."""
PRIOR_PAIRS = 10

Product = Callable[[Floats], Floats]
"""Multiplies columns by a symmetric items x items matrix, which is never built."""


def shared_users(user: Ints, item: Ints, worth: Floats) -> Product:
    """The users that two items share, with big counts damped."""
    damping = (np.bincount(user)[user] + 3.0) ** -USER_DAMPING * (
        np.bincount(item)[item] + 3.0
    ) ** -ITEM_DAMPING
    matrix = csr_array(((worth * damping).astype(np.float32), (user, item)))
    return lambda columns: matrix.T @ (matrix @ columns)


def nearness(user: Ints, item: Ints, worth: Floats) -> Product:
    """How often two items lie near each other, over the roots of their totals."""
    totals = near_sums(user, item, worth, np.ones((item.max() + 1, 1), np.float32))
    scale = (totals + PRIOR_PAIRS) ** np.float32(-0.5)

    def once(columns: Floats) -> Floats:
        return scale * near_sums(user, item, worth, scale * columns)

    return lambda columns: once(once(columns))


@compiled
def near_sums(user: Ints, item: Ints, worth: Floats, columns: Floats) -> Floats:
    """For each item: the rows of its users' other items, each by nearness and the newer event's worth."""
    sums = np.zeros_like(columns)
    running, fade = np.zeros(columns.shape[1], np.float32), np.float32(NEARNESS)
    for older in True, False:
        last_user = -1
        for step in range(len(user)):
            event = len(user) - 1 - step if older else step
            if user[event] != last_user:
                running[:], last_user = 0, user[event]
            taken, given = (worth[event], np.float32(1)) if older else (np.float32(1), worth[event])
            own_sums, own = sums[item[event]], columns[item[event]]
            for column in range(len(running)):
                own_sums[column] += taken * running[column]
                running[column] = fade * running[column] + given * own[column]
    return sums


def directions(times: Product, size: int) -> Floats:
    """The matrix's strongest eigenvectors, each times the fourth root of its value, in rows of length 1."""
    basis: Floats = np.random.default_rng(0).standard_normal((size, min(DIMENSIONS + 8, size)), np.float32)
    for _ in range(POWER_STEPS + 1):
        basis = _orthonormal(times(basis))
    values, turn = np.linalg.eigh(basis.T @ times(basis))
    strongest = (turn * np.maximum(values, 0) ** 0.25)[:, ::-1][:, :DIMENSIONS]
    vectors = np.zeros((size, DIMENSIONS), np.float32)
    vectors[:, : strongest.shape[1]] = basis @ strongest
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
    return vectors


def _orthonormal(columns: Floats) -> Floats:
    """Columns with the same span. For a tall matrix this is several times as quick as QR."""
    squares, turn = np.linalg.eigh((columns.T @ columns).astype(np.float64))
    lengths = np.sqrt(np.maximum(squares, 1e-7 * squares[-1] + 1e-30))
    basis: Floats = columns @ (turn / lengths).astype(np.float32)
    return basis
