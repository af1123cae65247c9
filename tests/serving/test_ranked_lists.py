"""Requests to a model that has a ranker, on a folder and on Solr."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shops import DAY, client, grocery_rows, ids, table

import indicator
from indicator.core.arrays import Ragged
from indicator.data.histories import Histories
from indicator.model.network import VECTORS
from indicator.serving.features import Profiles
from indicator.serving.habits import DAYS, MOMENTS, habits_of
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.query import windowed
from indicator.settings import QuerySettings

ROWS = grocery_rows()
HISTORY = [f"{aisle}{number}" for aisle in "abcdef" for number in (3, 11, 20)]


@pytest.fixture(scope="module")
def model():
    return indicator.train(table(ROWS), clusters=4)


@pytest.fixture(scope="module")
def shop(module_target, model):
    items = pa.table({"item": model.items, "aisle": [item[0] for item in model.items]})
    indicator.publish(model, module_target, histories=table(ROWS), items=items)
    return client(module_target)


def scores(hits):
    return {hit.item: hit.score for hit in hits}


@pytest.mark.parametrize("options", [{}, {"exclude_seen": False}, {"recent": 3, "probe": 2}])
def test_the_client_gives_the_lists_of_batch(shop, module_target, tmp_path, options):
    some = [row for row in ROWS if row[0] < "u14"]
    indicator.batch(module_target, table(some), tmp_path / "out.parquet", **options)
    lists = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pandas().groupby("user")
    assert len(lists) > 30
    for user, rows in lists:
        wanted = dict(zip(rows["item"], rows["score"], strict=True))
        assert scores(shop.recommend(user, **options)) == pytest.approx(wanted, rel=1e-4)


def test_without_reranking_the_list_is_that_of_a_model_with_no_ranker(shop, tmp_path):
    indicator.publish(indicator.train(table(ROWS), ranker=False), tmp_path)
    summed = shop.recommend(history=HISTORY, rerank=False)
    assert scores(summed) == pytest.approx(scores(client(tmp_path).recommend(history=HISTORY)), rel=1e-5)
    assert ids(shop.recommend(history=HISTORY)) != ids(summed)


def test_past_the_candidates_a_list_goes_on_in_the_sums_order_and_pages_add_up(shop):
    whole = shop.recommend(history=HISTORY, k=200)
    assert len(set(ids(whole)) - set(HISTORY)) == 200
    assert sorted(scores(whole).values(), reverse=True) == [hit.score for hit in whole]
    assert whole[-1].score > 0
    tail = ids(whole)[120:]
    assert [
        item for item in ids(shop.recommend(history=HISTORY, k=400, rerank=False)) if item in tail
    ] == tail
    pages = [
        shop.recommend(history=HISTORY, k=k, offset=offset) for offset, k in ((0, 5), (5, 95), (100, 100))
    ]
    assert [hit for page in pages for hit in page] == whole


def test_a_filter_holds_and_changes_no_score(shop):
    everywhere = scores(shop.recommend(history=HISTORY, k=60))
    filtered = scores(shop.recommend(history=HISTORY, k=40, where={"aisle": "b"}, exclude=["b0"]))
    wanted = {item: score for item, score in everywhere.items() if item[0] == "b" and item != "b0"}
    assert ({item[0] for item in filtered}, len(filtered)) == ({"b"}, 40)
    assert {item: filtered[item] for item in wanted} == pytest.approx(wanted, rel=1e-4)


def test_a_boost_multiplies_the_rankers_score(shop):
    plain = scores(shop.recommend(history=HISTORY, k=60))
    boosted = scores(shop.recommend(history=HISTORY, k=30, boost={"aisle": {"a": 3, "b": 0.5}}))
    ratios = {(item[0], round(boosted[item] / plain[item], 3)) for item in boosted.keys() & plain.keys()}
    assert ("a", 3) in ratios
    assert all(ratio == {"a": 3, "b": 0.5}.get(aisle, 1) for aisle, ratio in ratios)


def test_a_cap_keeps_the_best_of_each_value(shop):
    taken, wanted = Counter(), []
    for item in ids(shop.recommend(history=HISTORY[:3], k=400)):
        taken[item[0]] += 1
        wanted += [item] if taken[item[0]] <= 2 else []
    assert ids(shop.recommend(history=HISTORY[:3], k=12, max_per={"aisle": 2})) == wanted


def test_a_hidden_best_seller_is_no_candidate(shop, model):
    best = model.items[model.best_sellers()[0]]
    assert best in ids(shop.recommend(history=["f40"], k=110))
    shop.hide(best)
    assert best not in ids(shop.recommend(history=["f40"], k=400))
    shop.show(best)


def test_the_ranker_sees_no_item_outside_the_window(shop):
    cut = shop.recommend(history=HISTORY, recent=4)
    assert cut == shop.recommend(history=HISTORY[-4:], exclude=HISTORY)


def test_decay_and_weights_take_effect(shop):
    history = {"purchase": ["a1", "b1", "c1"], "view": ["d1", "e1"]}
    options = {}, {"decay": 3}, {"weights": {"view": 20}}, {"weights": {"view": 0}}
    lists = [ids(shop.recommend(history=history, k=20, **one)) for one in options]
    assert len(set(map(tuple, lists))) == 4
    assert lists[3] == ids(shop.recommend(history=history["purchase"], k=20))


def test_a_probe_keeps_every_candidate_inside_its_cluster(shop, model):
    hits = shop.recommend(history=["a0"], k=30, probe=1, backfill="none")
    assert len({model.cluster[model.items.index(item)] for item in ids(hits)}) == 1


def test_reasons_are_history_items(shop):
    reasons = shop.recommend(history=["a1", "a2"], explain=True)[0].reasons
    assert {reason.item for reason in reasons} <= {"a1", "a2"}
    assert sum(reason.share for reason in reasons) == pytest.approx(1)


@pytest.mark.parametrize("request_", [{}, {"user": "nobody"}, {"history": ["brand new"]}])
def test_a_history_that_says_nothing_gets_backfill(shop, request_):
    assert [hit.source for hit in shop.recommend(**request_)] == ["backfill"] * 10


def test_a_history_of_five_thousand_items_is_ranked(shop):
    hits = shop.recommend(history=[*(f"other{n}" for n in range(5_000)), *HISTORY], exclude_seen=False)
    assert [hit.source for hit in hits] == ["indicators"] * 10


def test_recorded_repeats_move_an_item_to_the_top(shop):
    for day in range(6):
        shop.record("regular", ["e33", f"a{day}", f"b{day}"], time=ROWS[-1][2] + day * DAY)
    assert shop.recommend("regular", exclude_seen=False)[0].item == "e33"


def test_exposure_adds_up_an_items_share_of_the_periods_of_the_historys_items(model):
    def period_of(seconds):
        return sum(edge < seconds * 10**6 for edge in model.manifest.periods)

    totals = Counter(period_of(row[2]) for row in ROWS)
    assert max(totals.values()) < 1.3 * min(totals.values())
    days = {"a1": ROWS[0][2], "b2": ROWS[0][2], "c3": ROWS[len(ROWS) // 2][2], "d4": 2 * 10**9}
    sales = Counter(period_of(row[2]) for row in ROWS if row[1] == "e0")
    wanted = sum(100 * sales[period] / totals[period] for period in map(period_of, days.values()))

    index = MemoryIndex(model)
    history = {"purchase": {item: [seconds * 10**6] for item, seconds in days.items()}}
    histories, terms = windowed(
        Histories.of(history, index.numbers, timed=True), model.manifest, QuerySettings()
    )
    features = Profiles(index, histories, terms, QuerySettings()).features(Ragged.of([index.numbers(["e0"])]))
    links_and_matches = (2 + VECTORS) * 3  # at three decays
    assert np.expm1(features[0, links_and_matches]) == pytest.approx(wanted, rel=2e-3)


@given(st.dictionaries(st.sampled_from("abcdef"), st.sets(st.integers(0, 30), min_size=1), min_size=1))
def test_habits_equal_a_naive_count(days_by_item):
    history = {
        item: sorted((day * DAY * 10**6 for day in days), reverse=True) for item, days in days_by_item.items()
    }
    histories = Histories.of({"purchase": history}, lambda names: np.array(list(map(ord, names))), timed=True)
    moments = sorted(set().union(*days_by_item.values()), reverse=True)
    habits = np.expm1(habits_of(histories, histories.time[:1], np.ones(len(history))))
    for item, row in zip(map(chr, histories.item), habits, strict=True):
        days = days_by_item[item]
        faded = [sum(math.exp((day - moments[0]) / span) for day in days) for span in DAYS]
        faded += [sum(math.exp(-moments.index(day) / span) for day in days) for span in MOMENTS]
        baskets = {day: sum(day in other for other in days_by_item.values()) for day in days}
        alone = sum(math.exp(-moments.index(day) / MOMENTS[-1]) / baskets[day] for day in days)
        assert row[1] == pytest.approx(len(days))
        assert row[-len(faded) - 1] == pytest.approx(30 * alone, rel=1e-4)
        assert row[-len(faded) :] == pytest.approx(10 * np.array(faded), rel=1e-4, abs=1e-6)
