"""Paired intervals over users."""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats

RESAMPLES = 2_000
FEWEST_USERS = 10
MANY_USERS = 3_000
"""The mean of this many is normal, so the bootstrap would add nothing but time."""


class Estimate(NamedTuple):
    """A mean over users. Too few users give no interval."""

    mean: float
    low: float | None
    high: float | None

    @property
    def sign(self) -> int:
        """0 unless the interval leaves out zero."""
        return int((self.low or 0) > 0) - int((self.high or 0) < 0)


def estimate(values: Floats, confidence: float = 0.95) -> Estimate:
    """The percentile bootstrap. For a paired interval, pass each user's difference between two arms."""
    mean = float(values.mean())
    if len(values) < FEWEST_USERS:
        return Estimate(mean, None, None)
    if len(values) >= MANY_USERS:
        margin = NormalDist().inv_cdf((1 + confidence) / 2) * float(values.std()) / len(values) ** 0.5
        return Estimate(mean, mean - margin, mean + margin)
    means = _resamples(len(values)) @ values.astype(np.float32) / len(values)
    low, high = np.quantile(means, [(1 - confidence) / 2, (1 + confidence) / 2])
    return Estimate(mean, float(low), float(high))


@lru_cache(maxsize=2)
def _resamples(users: int) -> Floats:
    """Resamples down, users across: how often each is drawn."""
    random = np.random.default_rng(0)
    counts = np.empty((RESAMPLES, users), np.float32)
    for row in counts:
        row[:] = np.bincount(random.integers(users, size=users), minlength=users)
    return counts
