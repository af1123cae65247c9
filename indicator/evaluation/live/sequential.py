"""Intervals that stay valid however often one looks.

An ordinary interval reaches 1.96 standard errors, and one who looks every day is soon misled by it. These
are normal-mixture confidence sequences (Robbins, 1970). With n users and an error rate alpha they reach

    sqrt((1 + m / n) * log((1 + n / m) / alpha ** 2))

standard errors, where m is `MIXTURE_USERS`. The chance that one ever misses the truth is about alpha at most.
"""

import math

from indicator.core.arrays import Floats
from indicator.evaluation.intervals import FEWEST_USERS, Estimate

MIXTURE_USERS = 500
"""It makes the intervals tightest, for their standard errors, from about 1,000 to 100,000 users."""


def reach(users: float, alpha: float) -> float:
    """In standard errors.

    >>> round(reach(4_000, 0.05), 2), round(reach(1_000_000, 0.05), 2)
    (3.04, 3.69)
    """
    return math.sqrt((1 + MIXTURE_USERS / users) * math.log((1 + users / MIXTURE_USERS) / alpha**2))


def difference(treated: Floats, control: Floats, alpha: float) -> Estimate:
    """Between the means of two arms, which each have a value for at least one user."""
    gain = float(treated.mean() - control.mean())
    error = _standard_error(treated, control)
    if min(len(treated), len(control)) < FEWEST_USERS or error == 0:
        return Estimate(gain, None, None)
    margin = error * reach(len(treated) + len(control), alpha)
    return Estimate(gain, gain - margin, gain + margin)


def growth_needed(variance: float, users: int, gap: float, alpha: float) -> float:
    """By what factor the users must grow before an interval is narrower than `gap` on each side.

    `variance` is the difference's, with these `users`.
    """
    growth = 1.0
    while math.sqrt(variance / growth) * reach(users * growth, alpha) > gap:
        growth *= 1.05
    return growth


def is_out_of_proportion(count: int, users: int, share: float, alpha: float) -> bool:
    """Whether `count` of these users is too far from the share to be chance."""
    return users > 0 and abs(count - users * share) > reach(users, alpha) * math.sqrt(
        users * share * (1 - share)
    )


def _standard_error(first: Floats, second: Floats) -> float:
    """An arm that has not yet met a rare large value looks steadier than it is.

    So each is given at least the variance of the two together.
    """
    pooled = (first.var() * len(first) + second.var() * len(second)) / (len(first) + len(second))
    return math.sqrt(sum(max(arm.var(), pooled) / len(arm) for arm in (first, second)))
