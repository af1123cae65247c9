import math
import random
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import log_softmax
from shops import START, grocery_rows, same_model, shop_rows, table

import indicator
from indicator.core.arrays import offsets_of
from indicator.model.network import AS_CANDIDATE, AS_HISTORY, DIMENSIONS, TRAIT_UNIT
from indicator.training.engine import LocalEngine
from indicator.training.evidence import Evidence
from indicator.training.fit import model_of
from indicator.training.ranker import descent, learn, vectors
from indicator.training.ranker.cuts import cuts_of
from indicator.training.ranker.examples import KEPT_MISSES, Examples
from indicator.training.ranker.sample import everyone, sampled
from indicator.training.ranker.svd import NEARNESS, near_sums
from indicator.training.ranker.traits import with_traits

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
        return with_traits(model_of(evidence, indicator.Settings()), evidence)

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


def test_near_sums_equal_a_product_with_the_matrix_of_pairs():
    chance = np.random.default_rng(0)
    user, item = np.sort(chance.integers(5, size=60)), chance.integers(9, size=60)
    worth, columns = chance.random(60, np.float32), chance.random((9, 3), np.float32)
    pairs = np.zeros((9, 9))
    for newer, older in combinations(range(60), 2):
        if user[newer] == user[older]:
            pairs[item[newer], item[older]] += worth[newer] * NEARNESS ** (older - newer - 1)
    assert near_sums(user, item, worth, columns) == pytest.approx((pairs + pairs.T) @ columns, rel=1e-4)


def vectors_for(rows):
    """By item: its second vector as a candidate, and in a history."""
    evidence = Evidence(LocalEngine(indicator.read_events(table(rows))), indicator.Settings().training)
    model = with_traits(model_of(evidence, indicator.Settings()), evidence)
    roles = (model.traits[:, role][:, -DIMENSIONS:] * TRAIT_UNIT for role in (AS_CANDIDATE, AS_HISTORY))
    return (dict(zip(model.items, role, strict=True)) for role in roles)


def test_the_second_vector_tells_apart_items_that_the_same_users_take_at_other_times():
    chance = random.Random(0)
    rows = []
    for user in range(300):
        items = [
            f"{aisle}{n}" for aisle in chance.sample("abcdefgh", 8) for n in chance.sample(range(12), 12)
        ]
        rows += [(f"u{user}", item, START + 60 * step) for step, item in enumerate(items)]
    candidate, history = vectors_for(rows)
    own_aisle, others = ([history["a0"] @ candidate[f"{aisle}{n}"] for n in range(1, 12)] for aisle in "ab")
    assert min(own_aisle) > max(others) + 0.2


def test_the_second_vector_points_from_an_item_to_what_comes_after_it():
    chance = random.Random(0)
    rows = []
    for user in range(3_000):
        first = chance.randrange(30)
        rows += [(f"u{user}", f"i{(first + step) % 30}", START + 60 * step) for step in range(4)]
    candidate, history = vectors_for(rows)
    for n in range(30):
        after, before = (history[f"i{n}"] @ candidate[f"i{(n + step) % 30}"] for step in (1, -1))
        assert after > before


@pytest.mark.parametrize("recipe", vectors.RECIPES)
def test_a_history_is_drawn_from_its_users_earlier_moments_by_their_places(recipe):
    pasts = vectors.Pasts.of(np.array([0, 0, 0, 0, 0, 0, 1, 1]), np.array([9, 9, 7, 5, 5, 1, 8, 2]))
    drawn = pasts.drawn(np.zeros(20_000, int), recipe, np.random.default_rng(0))
    first, second, third, fourth = (quad(lambda r: r**-recipe.decay, n, n + 1)[0] for n in range(1, 5))
    wanted = np.array([0, 0, first, (second + third) / 2, (second + third) / 2, fourth, 0, 0])
    shares = np.bincount(drawn.ravel(), minlength=8) / drawn.size
    assert shares == pytest.approx(wanted / wanted.sum(), rel=0.03)


def test_the_vectors_gradients_agree_with_finite_differences():
    chance = np.random.default_rng(0)
    histories, following = chance.normal(size=(2, 2 * vectors.GROUP, 3))

    def loss():
        asked = histories / np.linalg.norm(histories, axis=1, keepdims=True)
        taken = following / np.sqrt(1 + np.sum(following**2, axis=1, keepdims=True))
        groups = zip(np.split(asked, 2), np.split(taken, 2), strict=True)
        logits = (vectors.SHARPNESS * one @ other.T for one, other in groups)
        return -sum(np.trace(log_softmax(group, axis=1)) for group in logits) / vectors.SHARPNESS

    for array, slope in zip((histories, following), vectors.gradients(histories, following), strict=True):
        for place in np.ndindex(array.shape):
            before = loss()
            array[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slope[place], abs=1e-4)


def test_the_networks_gradients_agree_with_finite_differences():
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
