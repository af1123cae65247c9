"""Seeded simulations of experiments whose truth is known."""

import numpy as np
import pytest

from indicator.evaluation.live.outcomes import Outcomes
from indicator.evaluation.live.verdict import report_of
from indicator.targets.experiment import Experiment, ExperimentArm

DAYS = 30


def experiment(*shares):
    return Experiment(
        "test", [ExperimentArm(name, share, {}) for name, share in zip("abcd", shares, strict=False)], [], 1
    )


def converted(arm, rates, random):
    return Outcomes(arm, (random.random(len(arm)) < np.array(rates)[arm]).astype(float), None)


def exactly(users, buyers, values=None):
    arm = np.repeat(np.arange(len(users)), users)
    bought = np.concatenate([np.arange(n) < b for n, b in zip(users, buyers, strict=True)]).astype(float)
    return Outcomes(arm, bought, None if values is None else bought * np.array(values)[arm])


def daily_looks(shares, rate, users_a_day, random):
    """Equal arms. A user buys some days after entering, so earlier users' outcomes keep changing."""
    entered = np.repeat(np.arange(DAYS), users_a_day)
    arm = random.choice(len(shares), len(entered), p=shares)
    bought = np.where(random.random(len(arm)) < rate, entered + random.exponential(3, len(arm)), np.inf)
    for day in range(1, DAYS + 1):
        yield Outcomes(arm[entered < day], (bought[entered < day] < day).astype(float), None)


@pytest.mark.parametrize(
    ("shares", "rate", "users_a_day"),
    [((0.5, 0.5), 0.1, 200), ((0.9, 0.1), 0.02, 100), ((0.25,) * 4, 0.3, 40)],
)
def test_daily_looks_at_equal_arms_seldom_find_a_winner_or_a_mismatch(shares, rate, users_a_day):
    random, runs = np.random.default_rng(0), 120
    winners = warnings = 0
    for _ in range(runs):
        reports = [
            report_of(experiment(*shares), look) for look in daily_looks(shares, rate, users_a_day, random)
        ]
        winners += any(report.winner for report in reports)
        warnings += any(report.warnings for report in reports)
    assert winners <= 0.05 * runs
    assert warnings <= 0.02 * runs


@pytest.mark.parametrize(("rates", "winner"), [((0.10, 0.18), "b"), ((0.18, 0.10), "a")])
def test_ten_against_eighteen_percent_is_found_with_4000_users(rates, winner):
    random = np.random.default_rng(0)
    for _ in range(100):
        report = report_of(experiment(0.5, 0.5), converted(random.integers(2, size=4_000), rates, random))
        assert report.winner == winner


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1)])
@pytest.mark.parametrize("tail", ["log-normal", "pareto"])
def test_intervals_of_heavy_tailed_values_hold_the_true_gain_at_every_look(shares, tail):
    random, runs, users, rates = np.random.default_rng(0), 150, 6_000, np.array([0.10, 0.18])
    mean_value = np.exp(2**2 / 2) if tail == "log-normal" else 1.5 / (1.5 - 1)
    missed = 0
    for _ in range(runs):
        arm, bought, *_ = converted(random.choice(2, users, p=shares), rates, random)
        value = bought * (
            random.lognormal(0, 2, users) if tail == "log-normal" else 1 + random.pareto(1.5, users)
        )
        looks = [Outcomes(arm[:n], bought[:n], value[:n]) for n in range(600, users + 1, 600)]
        gains = [report_of(experiment(*shares), look).arms["b"].gains["value_per_user"] for look in looks]
        assert gains[-1].low is not None
        missed += any(gain.low is not None and not gain.low < 0.08 * mean_value < gain.high for gain in gains)
    assert missed <= 0.05 * runs


def test_the_users_that_it_asks_for_are_about_enough():
    report = report_of(experiment(0.5, 0.5), exactly([500, 500], [50, 60]))
    assert (report.winner, f"needs about {report.more_users:,} more users" in report.summary) == (None, True)
    for scale, winner in (0.8, None), (1.2, "b"):
        each = round(scale * (1_000 + report.more_users) / 2)
        outcomes = exactly([each, each], [round(0.1 * each), round(0.12 * each)])
        assert report_of(experiment(0.5, 0.5), outcomes).winner == winner


@pytest.mark.parametrize(
    ("buyers", "winner"), [((200, 360, 370), "c"), ((360, 200, 210), "a"), ((360, 200, 350), None)]
)
def test_among_three_arms_the_winner_beats_the_control_or_the_control_beats_both(buyers, winner):
    assert report_of(experiment(*[1 / 3] * 3), exactly([2_000] * 3, buyers)).winner == winner


def test_the_summary_gives_the_winner_and_its_gain():
    report = report_of(experiment(0.5, 0.5), exactly([2_000, 2_000], [200, 360]))
    assert report.summary.startswith(
        "'b' wins: 18.0% of its users buy, against 10.0% with 'a', a gain of 8.0"
    )
    assert (report.more_users, report.warnings) == (None, [])


def test_it_warns_of_sizes_that_do_not_match_the_shares_and_of_a_winner_that_earns_less():
    uneven = report_of(experiment(0.5, 0.5), exactly([2_200, 1_800], [220, 180]))
    assert "'a' has 55.0% for 50.0%" in uneven.warnings[0]
    cheaper = report_of(experiment(0.5, 0.5), exactly([2_000, 2_000], [200, 360], values=[100, 10]))
    assert cheaper.warnings == ["'b' has more buyers, but clearly less value per user."]


@pytest.mark.parametrize(
    ("users", "buyers"), [((0, 0), (0, 0)), ((5, 0), (1, 0)), ((3, 3), (0, 3)), ((50, 50), (0, 0))]
)
def test_with_next_to_no_data_it_cannot_tell(users, buyers):
    report = report_of(experiment(0.5, 0.5), exactly(users, buyers))
    assert report.winner is None
    assert "cannot tell yet" in report.summary
