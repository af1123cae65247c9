import math
import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from shops import DAY, START, grocery_rows, same_model, shop_rows, table

import indicator
from indicator.core.arrays import offsets_of
from indicator.model.network import DIMENSIONS, SIGNAL_VALUES, as_bytes
from indicator.training.engine import LocalEngine
from indicator.training.evidence import Evidence
from indicator.training.fit import model_of
from indicator.training.ranker import descent, learn
from indicator.training.ranker.cuts import cuts_of
from indicator.training.ranker.examples import KEPT_MISSES, Examples
from indicator.training.ranker.sample import everyone, sampled
from indicator.training.ranker.traits import traits_of
from indicator.training.ranker.vectors import NEARNESS, near_sums

ROWS = grocery_rows()


@pytest.fixture(scope="module")
def model():
    return indicator.train(table(ROWS), exclude_seen=False)


def test_where_people_buy_their_usual_items_the_ranker_beats_the_sum_and_both_beat_trending(model):
    check = model.manifest.check
    assert check.kept
    assert check.ranker > 1.3 * check.sum > check.trending


def test_shuffled_rows_and_other_thread_counts_give_the_same_ranker(model, monkeypatch):
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 5)
    shuffled = random.Random(1).sample(ROWS, len(ROWS))
    assert same_model(model, indicator.train(table(shuffled), exclude_seen=False))


@pytest.mark.parametrize(
    ("log", "options"),
    [
        (table(shop_rows()), {}),
        (table([(f"once{n // 2}", item, START + n // 2) for n, (_, item, *_) in enumerate(ROWS)]), {}),
        (table(ROWS, ("user", "item")), {}),
        (table(ROWS), {"plain": True}),
        (table(ROWS), {"ranker": False}),
    ],
    ids=["small", "nobody returns", "no times", "plain", "turned off"],
)
def test_some_logs_and_settings_get_the_sum(log, options):
    model = indicator.train(log, **options)
    assert (model.network, model.manifest.check) == (None, None)


def test_a_ranker_that_is_clearly_worse_is_dropped_and_its_figures_stay(model, monkeypatch):
    upside_down = model.network._replace(linear=-model.network.linear, output=-model.network.output)
    monkeypatch.setattr(learn, "network_for", lambda _: upside_down)
    dropped = indicator.train(table(ROWS), exclude_seen=False)
    assert dropped.network is None
    assert dropped.manifest.check.ranker < dropped.manifest.check.sum == model.manifest.check.sum


def test_no_event_after_a_cut_reaches_its_model():
    def features_of(engine):
        evidence = Evidence(engine, indicator.Settings().training)
        return learn.with_features(model_of(evidence, indicator.Settings()), evidence)

    events = indicator.read_events(table(ROWS))
    cut = next(cuts_of(LocalEngine(events), "purchase", 1))
    assert np.mean(events.time >= cut.time) == pytest.approx(0.1, abs=0.005)
    at_the_cut, never_there = (
        features_of(cut.before),
        features_of(LocalEngine(events.where(events.time < cut.time))),
    )
    assert same_model(at_the_cut, replace(never_there, manifest=at_the_cut.manifest))


def test_a_sample_is_bounded_and_has_whole_users():
    sample = sampled(LocalEngine(indicator.read_events(table(ROWS))), everyone, users=50, events=10**9)
    users = set(sample.users.to_pylist())
    assert 45 <= len(users) <= 50
    assert len(sample) == sum(row[0] in users for row in ROWS)


def test_the_after_signal_is_the_share_of_an_items_users_who_go_on_to_the_other():
    rows = [(f"p{n}", "x", START + DAY) for n in range(20)]
    rows += [(f"p{n}", "often" if n < 15 else "seldom", START + 2 * DAY) for n in range(20)]
    evidence = Evidence(
        LocalEngine(indicator.read_events(table([row[:3] for row in shop_rows()] + rows))),
        indicator.Settings().training,
    )
    model = learn.with_features(model_of(evidence, indicator.Settings()), evidence)

    def after(first, second):
        row = slice(*model.weights.indptr[model.items.index(first) :][:2])
        return SIGNAL_VALUES[
            model.signals[row][model.weights.indices[row] == model.items.index(second), 2]
        ].item()

    assert after("x", "often") / after("x", "seldom") == pytest.approx(15 / 5, rel=0.06)
    assert after("often", "x") == 0


def test_near_sums_equal_a_product_with_the_matrix_of_pairs():
    chance = np.random.default_rng(0)
    user, item = np.sort(chance.integers(5, size=60)), chance.integers(9, size=60)
    worth, columns = chance.random(60, np.float32), chance.random((9, 3), np.float32)
    pairs = np.zeros((9, 9))
    for newer, older in combinations(range(60), 2):
        if user[newer] == user[older]:
            pairs[item[newer], item[older]] += worth[newer] * NEARNESS ** (older - newer - 1)
    assert near_sums(user, item, worth, columns) == pytest.approx((pairs + pairs.T) @ columns, rel=1e-4)


def test_the_second_vector_tells_apart_items_that_the_same_users_take_at_other_times():
    chance = random.Random(0)
    rows = []
    for user in range(300):
        items = [
            f"{aisle}{n}" for aisle in chance.sample("abcdefgh", 8) for n in chance.sample(range(12), 12)
        ]
        rows += [(f"u{user}", item, START + 60 * step) for step, item in enumerate(items)]
    evidence = Evidence(LocalEngine(indicator.read_events(table(rows))), indicator.Settings().training)
    vector = dict(zip(evidence.log.items, traits_of(evidence)[:, -DIMENSIONS:], strict=True))
    own_aisle, others = ([vector["a0"] @ vector[f"{aisle}{n}"] for n in range(1, 12)] for aisle in "ab")
    assert min(own_aisle) > max(others) + 0.2


def test_a_signals_byte_is_within_three_percent():
    values = np.geomspace(1e-4, 50, 1_000)
    assert SIGNAL_VALUES[as_bytes(values)] == pytest.approx(values, rel=0.03)


def test_the_gradients_agree_with_finite_differences():
    chance = np.random.default_rng(0)
    examples = Examples(
        offsets_of(np.array([4, 3])), chance.normal(size=(7, 5)), np.array([0.5, 0, 0.5, 0, 0, 1, 0])
    )
    parameters = [chance.normal(size=shape) for shape in (5, (5, 3), 3, 3)]
    kept = np.array([[1.25, 0, 1.25], [1.25, 1.25, 1.25]])

    def loss():
        linear, hidden, bias, output = parameters
        total = 0
        for query, rows in enumerate((range(4), range(4, 7))):
            odds = {
                row: math.exp(x @ linear + (np.maximum(x @ hidden + bias, 0) * kept[query]) @ output)
                for row, x in zip(rows, examples.features[rows], strict=True)
            }
            hits = [row for row in rows if examples.gains[row]]
            misses = sum(odds[row] for row in rows if row not in hits) / KEPT_MISSES
            total -= np.mean([math.log(odds[row] / (odds[row] + misses)) for row in hits])
        return total / 2

    for array, slope in zip(parameters, descent.gradients(parameters, examples, kept), strict=True):
        for place in np.ndindex(array.shape):
            before = loss()
            array[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slope[place], abs=1e-4)
