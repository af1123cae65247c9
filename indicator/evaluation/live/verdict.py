"""Outcomes -> each arm's figures, the winner, and what to say."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta

import numpy as np

from indicator.core.arrays import Floats
from indicator.core.frozen import Frozen
from indicator.core.vocabulary import EPOCH
from indicator.evaluation.intervals import Estimate
from indicator.evaluation.live import sequential
from indicator.evaluation.live.outcomes import Outcomes
from indicator.targets.experiment import Experiment

ALPHA = 0.05
"""The chance of ever naming a winner among equal arms. The comparisons with the control share it."""
MISMATCH_ALPHA = 0.01
FEWEST_BUYERS = 20
"""In each of two arms. A few large orders say nothing of the mean."""
LEAST_GAIN = 0.05
"""Of the conversion. The users that are still needed are those to show the present gap, or else this one."""


class Gain(Frozen):
    """An arm's mean less the control's, with its interval if there are users enough."""

    mean: float
    low: float | None
    high: float | None

    @property
    def sign(self) -> int:
        return Estimate(self.mean, self.low, self.high).sign


class ArmResult(Frozen):
    share: float
    users: int
    conversion: float
    """The share of users with a purchase."""
    purchases_per_user: float
    value_per_user: float | None = None
    gains: dict[str, Gain]
    """By the name of each figure above. The control has none."""


class ExperimentReport(Frozen):
    format: int = 1
    name: str
    summary: str
    winner: str | None
    more_users: int | None
    """About how many more must enter before there can be a winner."""
    warnings: list[str]
    started: datetime
    stopped: datetime | None
    arms: dict[str, ArmResult]
    """The control comes first."""


def report_of(experiment: Experiment, outcomes: Outcomes) -> ExperimentReport:
    alpha = ALPHA / (len(experiment.arms) - 1)
    figures = [_figures(outcomes, number) for number in range(len(experiment.arms))]
    arms = {
        arm.name: _result(arm.share, own, figures[0], alpha)
        for arm, own in zip(experiment.arms, figures, strict=True)
    }
    winner = _winner(arms)
    more_users = None if winner else _more_users(arms, alpha)
    return ExperimentReport(
        name=experiment.name,
        summary=_won(arms, winner) if winner else _undecided(arms, more_users, bool(experiment.stopped)),
        winner=winner,
        more_users=more_users,
        warnings=list(_warnings(arms, winner, outcomes.switched)),
        started=EPOCH + timedelta(microseconds=experiment.started),
        stopped=EPOCH + timedelta(microseconds=experiment.stopped) if experiment.stopped else None,
        arms=arms,
    )


def _figures(outcomes: Outcomes, arm: int) -> dict[str, Floats]:
    """For each of the arm's users."""
    is_own = outcomes.arm == arm
    purchases = outcomes.purchases[is_own]
    figures = {"conversion": (purchases > 0).astype(np.float64), "purchases_per_user": purchases}
    return figures if outcomes.value is None else figures | {"value_per_user": outcomes.value[is_own]}


def _result(
    share: float, own: Mapping[str, Floats], control: Mapping[str, Floats], alpha: float
) -> ArmResult:
    users = len(own["conversion"])
    means = {name: float(values.sum()) / max(users, 1) for name, values in own.items()}
    gains = {}
    if own is not control and users and len(control["conversion"]):
        for name in own:
            mean, low, high = sequential.difference(own[name], control[name], alpha)
            buyers = min(np.count_nonzero(own[name]), np.count_nonzero(control[name]))
            if name != "conversion" and buyers < FEWEST_BUYERS:
                low = high = None
            gains[name] = Gain(mean=mean, low=low, high=high)
    return ArmResult(share=share, users=users, gains=gains, **means)


def _winner(arms: Mapping[str, ArmResult]) -> str | None:
    """The best of the arms that clearly beat the control, or the control if it clearly beats them all."""
    control, *others = arms
    signs = {name: arms[name].gains["conversion"].sign if arms[name].gains else 0 for name in others}
    if all(sign < 0 for sign in signs.values()):
        return control
    better = [name for name in others if signs[name] > 0]
    return max(better, key=lambda name: arms[name].conversion, default=None)


def _challenger(arms: Mapping[str, ArmResult]) -> str:
    """The best arm other than the control."""
    return max(list(arms)[1:], key=lambda name: arms[name].conversion)


def _more_users(arms: Mapping[str, ArmResult], alpha: float) -> int | None:
    """None while there is no conversion to reckon from."""
    control, other = next(iter(arms.values())), arms[_challenger(arms)]
    users = control.users + other.users
    buyers = control.conversion * control.users + other.conversion * other.users
    if not (control.users and other.users and 0 < buyers < users):
        return None
    rate = buyers / users
    gap = max(abs(other.conversion - control.conversion), LEAST_GAIN * rate)
    variance = rate * (1 - rate) * (1 / control.users + 1 / other.users)
    growth = max(sequential.growth_needed(variance, users, gap, alpha), 1.1)
    more = (growth - 1) * sum(arm.users for arm in arms.values())
    return max(10, round(float(f"{more:.2g}")))


def _won(arms: Mapping[str, ArmResult], winner: str) -> str:
    control = next(iter(arms))
    challenger, loser = (_challenger(arms),) * 2 if winner == control else (winner, control)
    gain = arms[challenger].gains["conversion"]
    low, high = sorted(abs(100 * (end or 0)) for end in (gain.low, gain.high))
    return (
        f"{winner!r} wins: {arms[winner].conversion:.1%} of its users buy, against "
        f"{arms[loser].conversion:.1%} with {loser!r}, a gain of {abs(100 * gain.mean):.1f} points "
        f"(interval {low:.1f} to {high:.1f})."
    )


def _undecided(arms: Mapping[str, ArmResult], more_users: int | None, is_stopped: bool) -> str:
    users = sum(arm.users for arm in arms.values())
    if more_users is None:
        rest = "it needs more users in each arm"
        if users and not any(arm.conversion for arm in arms.values()):
            rest = "no purchase follows an entry, so it needs more users, or their purchases"
    else:
        rest = f"it {'would have needed' if is_stopped else 'needs'} about {more_users:,} more users"
    return f"The experiment cannot tell{'' if is_stopped else ' yet'}: {users:,} have entered, and {rest}."


def _warnings(arms: Mapping[str, ArmResult], winner: str | None, switched: int) -> Iterator[str]:
    users, alpha = sum(arm.users for arm in arms.values()), MISMATCH_ALPHA / (len(arms) - 1)
    if any(sequential.is_out_of_proportion(arm.users, users, arm.share, alpha) for arm in arms.values()):
        sizes = (f"{name!r} has {arm.users / users:.1%} for {arm.share:.1%}" for name, arm in arms.items())
        yield (
            f"The arms' sizes do not match their shares: {', '.join(sizes)}. Something keeps one arm's "
            "users from entering, so do not trust the result."
        )
    control = next(iter(arms))
    if winner:
        challenger, losing = (_challenger(arms), 1) if winner == control else (winner, -1)
        gain = arms[challenger].gains.get("value_per_user")
        if gain and gain.sign == losing:
            yield f"{winner!r} has more buyers, but clearly less value per user."
    if switched:
        yield (
            f"{switched:,} of the users changed arm when they were merged. They count in their first, "
            "which makes any gain look smaller."
        )
