"""What training gives the placements, against naive counts, and on the real logs."""

from collections import Counter
from functools import cache
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array, random_array
from shops import DAY, START, as_dicts, client, ids, table

import indicator
from benchmarks import placements
from indicator.demo.shop import synthetic_shop
from indicator.training.kernels.products import top_products

COLUMNS = ("user", "item", "time", "order")


def together_of(model):
    start = model.manifest.block_of(["together"]) * len(model.items)
    return as_dicts(model.weights[start : start + len(model.items)], model.items)


@given(st.integers(0, 1_000), st.integers(1, 12))
def test_top_products_are_the_dense_products_largest_off_the_diagonal(seed, k):
    left, right = (random_array(shape, density=0.3, rng=seed).tocsr() for shape in ((12, 20), (20, 12)))
    dense = (left @ right).toarray()
    np.fill_diagonal(dense, 0)
    dense[dense < np.sort(dense)[:, -k, None]] = 0
    assert top_products(left, right, k).toarray() == pytest.approx(dense, rel=1e-5)


def test_of_a_common_word_only_a_window_counts():
    everyone = csr_array(np.ones((50, 1)))
    found = top_products(everyone, everyone.T.tocsr(), 50, window=6)
    assert [sorted(found[[row]].indices) for row in (0, 20)] == [[1, 2, 3, 4, 5], [17, 18, 19, 21, 22]]


def test_together_follows_its_formula_over_orders_moments_and_guests():
    random = np.random.default_rng(0)
    baskets = [random.choice(list("abcdefgh"), random.integers(2, 5)).tolist() for _ in range(90)]
    rows = []
    for number, basket in enumerate(baskets):
        user, order = [(f"u{number % 7}", f"o{number}"), (None, f"o{number}"), (f"u{number % 7}", None)][
            number % 3
        ]
        # An order's lines come seconds apart, and repeat items.
        rows += [
            (user, item, START + number * DAY + line * bool(order), order) for line, item in enumerate(basket)
        ]
    counts, shared = Counter(item for basket in baskets for item in set(basket)), Counter()
    for basket in map(set, baskets):
        shared.update(dict.fromkeys(permutations(basket, 2), len(basket) ** -0.5))
    wanted = {(j, i): (n / (counts[j] + 10) / (counts[i] + 10) ** 0.3) ** 2 for (j, i), n in shared.items()}
    found = together_of(indicator.train(table(rows, COLUMNS)))
    scale = 1e6 / max(wanted.values())
    assert {(j, i): weight / scale for j in found for i, weight in found[j].items()} == pytest.approx(
        wanted, rel=0.01
    )


def test_baskets_keep_to_the_training_window_and_a_log_without_them_has_no_block():
    old = [(f"u{n}", item, START, f"old{n}") for n in range(5) for item in "ab"]
    new = [(f"u{n}", item, START + 9 * DAY, f"new{n}") for n in range(5) for item in "ac"]
    assert together_of(indicator.train(table(old + new, COLUMNS), window_days=1))["a"].keys() == {"c"}
    assert indicator.train(table(old + new, COLUMNS[:2])).manifest.placements == ("similar",)
    assert indicator.train(table(old + new, COLUMNS), plain=True).manifest.placements == ()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_placements_use_a_models_ranker(module_target):
    events, items = synthetic_shop(users=1_200)
    new = {"item": "new", "title": "Copper teapot", "category": "kitchen", "price": 9.0}
    catalogue = pa.Table.from_pylist([*items.to_pylist(), new])
    generation = indicator.publish(ranked_model(), module_target, histories=events, items=catalogue)
    assert generation.manifest.has_ranker
    shop = client(module_target)
    shop.update_items([new | {"item": "late"}])
    for item in "new", "late":
        hits = shop.recommend(history=[item], k=5, properties=["category"])
        assert {(hit.source, hit.properties["category"]) for hit in hits} == {("indicators", "kitchen")}

    scores = {hit.item: hit.score for hit in shop.recommend("customer-1", k=20, exclude_seen=False)}
    ranked = shop.rank(["unknown", *sorted(scores), "late"], "customer-1")
    assert ids(ranked) == [*scores, "unknown", "late"]
    assert ids(shop.rank(sorted(scores), "nobody")) == sorted(scores)
    again = shop.buy_again("customer-1", k=100)
    assert sorted(ids(again)) == sorted(shop.history("customer-1")["purchase"])
    assert ids(again) == ids(shop.rank(sorted(ids(again)), "customer-1"))


@cache
def ranked_model():
    return indicator.train(synthetic_shop(users=1_200).events)


def test_new_online_retail_items_find_their_true_neighbours(shared_data, tmp_path):
    found = placements.new_items(placements.Lab(shared_data, tmp_path))
    assert min(found["in the catalogue"], found["added after training"]) >= 0.40


def test_no_film_is_similar_to_a_tenth_of_the_top_films(shared_data, tmp_path):
    assert max(placements.hubs(placements.Lab(shared_data, tmp_path)).values()) <= 100


def test_together_beats_similar_and_popularity_on_real_baskets(shared_data, tmp_path):
    found = placements.carts(placements.Lab(shared_data, tmp_path))
    assert found["together"] > found["similar"] > found["popular"]
