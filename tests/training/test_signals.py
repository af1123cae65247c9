import math
import random
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shops import DAY, START, as_dicts, history_of, shop_rows, table

import indicator
from indicator.settings import TrainingSettings
from indicator.training.engine import LocalEngine
from indicator.training.evidence import Evidence

events = st.tuples(
    st.sampled_from("uvw"),
    st.integers(0, 40).map(str),
    st.integers(START, START + 25),
    st.sampled_from(["purchase", "purchase", "view"]),
)
both_actions = [("u", "0", START, "purchase"), ("u", "0", START, "view")]


def naive_neighbours(rows, action):
    counts = defaultdict(lambda: defaultdict(float))
    for user in {row[0] for row in rows}:
        history = history_of(rows, user)
        bought = history["purchase"]
        for item, time in history[action].items():
            later = sorted(t for t in bought.values() if t > time)
            earlier = sorted((t for t in bought.values() if t < time), reverse=True)
            soon_after = time, max([time, *later[:3]])
            near = min([time, *earlier[:10]]), max([time, *later[:10]])
            for first, last in soon_after, near:
                span = [other for other, t in bought.items() if first <= t <= last]
                for other in span:
                    if other != item or action != "purchase":
                        counts[item][other] += 1 / math.sqrt(len(span))
    return counts


@given(
    st.lists(events, min_size=60, max_size=150),
    st.sampled_from(["purchase", "view"]),
    st.sampled_from([2, 50]),
)
def test_neighbours_equal_a_naive_oracle(rows, action, k):
    rows = rows + both_actions
    evidence = Evidence(LocalEngine(indicator.read_events(table(rows))), TrainingSettings(indicators=k))
    found = as_dicts(evidence.neighbours(action, np.ones(len(evidence.buyers))), evidence.log.items)
    wanted = naive_neighbours(rows, action)
    assert found.keys() == wanted.keys()
    for item, counts in wanted.items():
        assert sorted(found[item].values()) == pytest.approx(sorted(counts.values())[-k:], rel=0.01)
        assert found[item] == pytest.approx({other: counts[other] for other in found[item]}, rel=0.01)


def test_regression_equals_a_direct_solution(monkeypatch):
    monkeypatch.setattr("indicator.training.kernels.regression.ITEMS", 40)
    rows = shop_rows()
    log = indicator.read_events(table(rows))
    evidence = Evidence(LocalEngine(log), TrainingSettings(indicators=6))
    items, end = evidence.log.items, max(row[2] for row in rows)
    matrix = np.zeros((300, len(items)))
    for user in range(300):
        history = history_of(rows, f"u{user}")["purchase"]
        for item, time in history.items():
            fading = 1 + (end - time) / (20 * evidence.usual_days * DAY)
            matrix[user, items.index(item)] = 1 / fading / (len(history) + 3) ** 0.25

    found = evidence.regression.toarray()
    covered = np.flatnonzero(found.any(axis=0))
    gram = matrix.T @ matrix
    assert len(covered) == 40
    for item in covered:
        chosen = np.intersect1d(evidence.indicators["purchase"][[item]].indices, covered)
        system = gram[np.ix_(chosen, chosen)] + 5 * np.diag(gram)[covered].mean() * np.eye(len(chosen))
        wanted = np.zeros(len(items))
        wanted[chosen] = np.maximum(np.linalg.solve(system, gram[chosen, item]), 0)
        assert found[:, item] == pytest.approx(wanted, abs=5e-4)


def served(rows, columns=("user", "item", "time", "action"), action="purchase", **options):
    model = indicator.train(table(rows, columns), **options)
    size, block = len(model.items), model.manifest.actions.index(action)
    return as_dicts(model.weights[block * size : (block + 1) * size] * model.manifest.unit, model.items)


def pairs(first, second, day, gap):
    """Forty users who buy one item and, `gap` seconds later, the other."""
    return [
        (f"{second}{n}", item, START + day * DAY + n * 100 + delay, "purchase")
        for n in range(40)
        for item, delay in ((first, 0), (second, gap))
    ]


def test_of_two_equally_related_items_the_one_that_sells_now_weighs_more():
    rows = shop_rows() + pairs("x", "old", 1, 0) + pairs("x", "new", 99, 0)
    assert served(rows)["x"]["new"] > 2 * served(rows)["x"]["old"]
    timeless = served(rows, freshness=0, trending=0, regression=0)
    assert timeless["x"]["new"] == timeless["x"]["old"]


def test_trending_multiplies_a_weight_by_a_power_of_the_items_sales():
    alone = [(f"only{n}", "hit", START, "purchase") for n in range(120)]
    rows = shop_rows() + pairs("x", "hit", 0, 0) + pairs("x", "niche", 0, 0) + alone

    def lead(trending):
        weights = served(rows, ("user", "item"), trending=trending, regression=0, neighbours=0)["x"]
        return weights["hit"] / weights["niche"]

    assert lead(1) / lead(0) == pytest.approx(160 / 40, rel=0.1)


def test_what_follows_an_item_weighs_more_than_what_comes_before_it():
    weights = served(
        shop_rows() + pairs("x", "after", 50, 5) + pairs("x", "before", 50, -5), freshness=0, regression=0
    )
    assert weights["x"]["after"] > 1.2 * weights["x"]["before"]


def test_items_of_one_moment_make_no_directed_pair():
    weights = served(shop_rows() + pairs("x", "y", 50, 0))
    assert weights["x"]["y"] == weights["y"]["x"]


def test_with_no_times_the_last_rows_do_not_count_as_fresh():
    rows = pairs("x", "top", 0, 0) + shop_rows() + pairs("x", "bottom", 0, 0)
    weights = served(rows, ("user", "item"))
    assert weights["x"]["top"] == weights["x"]["bottom"]


def test_a_log_of_one_moment_trains():
    rows = [(user, item, START, action) for user, item, _, action in shop_rows()]
    assert max(served(rows)["a0"], key=served(rows)["a0"].get).startswith("a")


def test_a_viewed_item_leads_where_views_precede_purchases_even_if_nobody_bought_it(tmp_path):
    rows = shop_rows()
    rows += [(user, item, time - 60, "view") for user, item, time, _ in rows] + [
        ("u0", "unsold", START, "view")
    ]
    indicator.publish(indicator.train(table(rows)), tmp_path)
    for item in "c7", "unsold":
        assert indicator.Recommender(tmp_path).recommend(history={"view": [item]})[0].item == item


def test_categories_are_terms_and_never_hits(tmp_path):
    rows = shop_rows()
    rows += [(user, f"aisle {item[0]}", time, "category") for user, item, time, _ in rows]
    indicator.publish(indicator.train(table(rows)), tmp_path)
    hits = indicator.Recommender(tmp_path).recommend(history={"category": ["aisle c"]}, k=100)
    assert [hit.item[0] for hit in hits[:10]] == ["c"] * 10
    assert len(hits) == 60


def test_an_action_of_noise_weighs_far_less_than_one_with_signal():
    chance = random.Random(0)
    rows = shop_rows(actions=("purchase", "wish"))
    rows += [(user, f"term{chance.randrange(60)}", time, "noise") for user, _, time, _ in rows]

    def usual_best(action):
        return np.median([max(row.values()) for row in served(rows, action=action, own_items=0).values()])

    assert usual_best("noise") < usual_best("wish") / 4


def test_with_repeats_allowed_what_people_buy_again_comes_back(tmp_path):
    again = [(f"u{n}", "milk", START + day * DAY, "purchase") for n in range(100) for day in (50, 95)]
    indicator.publish(indicator.train(table(shop_rows() + again)), tmp_path)
    shop = indicator.Recommender(tmp_path)
    assert shop.recommend(history=["milk", "a9"], exclude_seen=False)[0].item == "milk"
    assert "milk" not in [hit.item for hit in shop.recommend(history=["milk", "a9"], k=100)]
