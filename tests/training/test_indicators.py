import json
import math
import random
import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shops import DAY, START, as_dicts, naive_indicators, same_model, shop_rows, table

import indicator
from indicator.training.kernels.llr import llr, log_tables

events = st.tuples(
    st.integers(0, 25).map(str),
    st.integers(0, 15).map(str),
    st.just(START),
    st.sampled_from(["purchase", "view"]),
)
logs = st.lists(events, min_size=5, max_size=150).map(lambda rows: [*rows, ("0", "0", START, "purchase")])


def assert_top_k(rows, k, floor=0.0):
    model = indicator.train(table(rows), indicators=k, min_llr=floor, plain=True)
    for action, matrix in model.scores.items():
        found = as_dicts(matrix, model.items)
        for item, every in naive_indicators(rows, "purchase", action).items():
            wanted = sorted((score for score in every.values() if score >= floor), reverse=True)[:k]
            assert sorted(found[item].values(), reverse=True) == pytest.approx(wanted, abs=1e-8)
            assert found[item] == pytest.approx({other: every[other] for other in found[item]}, abs=1e-8)


@given(logs, st.integers(1, 8), st.sampled_from([0.0, 0.5, 2.0]))
def test_the_kernel_equals_a_naive_oracle(rows, k, floor):
    assert_top_k(rows, k, floor)


@pytest.mark.parametrize(
    ("users", "items", "per_user", "k"), [(900, 30, 25, 4), (400, 900, 12, 3), (60, 400, 90, 5)]
)
def test_the_kernels_short_cuts_hold_on_dense_and_on_sparse_logs(users, items, per_user, k):
    chance = random.Random(users)
    rows = [
        (str(user), str(int(items * chance.random() ** 2)), START, "purchase")
        for user in range(users)
        for _ in range(chance.randint(1, 2 * per_user))
    ]
    assert_top_k(rows, k)


@pytest.mark.parametrize("both", [2**16 - 1, 2**16, 2**16 + 5])
def test_a_count_does_not_overflow_a_narrow_counter(both):
    rows = [(str(user), item, START, "purchase") for user in range(both) for item in "ab"]
    assert_top_k([*rows, *((f"other{user}", "c", START, "purchase") for user in range(9))], 2)


def test_llr_gives_mahouts_values(shared_data):
    for case in json.loads((shared_data / "mahout-values.json").read_text())["llr"]:
        both, row_only, column_only, _ = case["k"]
        totals = both + row_only, both + column_only
        score = llr(both, *totals, *log_tables(sum(case["k"]), max(totals)))
        assert score == pytest.approx(case["expected"], abs=case["abs_tol"])


def read_export(folder):
    found = {}
    for part in folder.glob("part-*"):
        for line in part.read_text().splitlines():
            item, _, pairs = line.partition("\t")
            found[item] = {
                other: float(score) for other, score in (pair.split(":") for pair in pairs.split())
            }
            assert list(found[item].values()) == sorted(found[item].values(), reverse=True)
    return found


@pytest.mark.parametrize("number", range(3))
def test_export_gives_mahouts_scores_less_the_negative_pairs(shared_data, target, tmp_path, number):
    log = json.loads((shared_data / "mahout-values.json").read_text())["logs"][number]
    (tmp_path / "log.csv").write_text("\n".join(["user,action,item", *log["lines"]]))
    indicator.publish(indicator.train(tmp_path / "log.csv"), target)
    indicator.export(target, tmp_path / "out")

    for item, other in log["negatively_associated_cross"]:
        del log["cross_similarity"][item][other]
    for name, wanted in ("similarity", log["similarity"]), ("cross-similarity", log["cross_similarity"]):
        found = read_export(tmp_path / "out" / f"{name}-matrix")
        assert found == {item: pytest.approx(scores, abs=1e-12) for item, scores in wanted.items()}


def test_a_plain_model_serves_the_root_of_each_items_own_indicators():
    model = indicator.train(table(shop_rows()), plain=True, indicators=3)
    served = as_dicts(model.weights.T * model.manifest.unit, model.items)
    for item, scores in as_dicts(model.scores["purchase"], model.items).items():
        assert served[item] == pytest.approx({other: math.sqrt(s) for other, s in scores.items()}, rel=1e-4)
    assert model.manifest.query.decay == 0


def test_each_action_may_have_its_own_cut():
    actions = {"view": {"indicators": 2, "min_llr": 30.0}}
    model = indicator.train(table(shop_rows(actions=("purchase", "view"))), indicators=5, actions=actions)
    assert np.diff(model.scores["purchase"].indptr).max() == 5
    assert np.diff(model.scores["view"].indptr).max() == 2
    assert model.scores["purchase"].data.min() < 30 <= model.scores["view"].data.min()


def test_a_time_window_trains_as_the_log_cut_to_it_would():
    rows = shop_rows()
    end = max(time for _, _, time, _ in rows)
    windowed = indicator.train(table(rows), window_days=30)
    found = as_dicts(windowed.scores["purchase"], windowed.items)
    wanted = naive_indicators([row for row in rows if row[2] >= end - 30 * DAY], "purchase", "purchase")
    assert {item: found[item] for item in wanted} == {item: pytest.approx(s) for item, s in wanted.items()}


def test_shuffled_rows_and_other_thread_counts_give_the_same_model(monkeypatch):
    rows = shop_rows(actions=("purchase", "view"))
    first = indicator.train(table(rows), indicators=4, clusters=3)
    random.Random(1).shuffle(rows)
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 5)
    assert same_model(first, indicator.train(table(rows), indicators=4, clusters=3))


def test_a_bot_keeps_only_its_latest_items_and_the_summary_says_so():
    bot = [("bot", f"junk{n}", START + n, "purchase") for n in range(200_000)]
    everyone = [(f"u{n}", "bag", START, "purchase") for n in range(300)] + [
        ("bot", "bag", START + DAY * 9, "purchase")
    ]
    model = indicator.train(table(shop_rows() + bot + everyone))
    summary = model.manifest.summary
    assert (summary.capped_users, summary.capped_items) == (1, 190_001)
    assert model.buyers[model.items.index("junk199999")] == 1
    assert model.buyers[model.items.index("junk0")] == 0
    assert "bag" not in as_dicts(model.scores["purchase"], model.items)


def test_a_million_items_need_no_square_matrix():
    item = np.arange(1_000_000)
    log = indicator.read_events(pa.table({"user": item // 2, "item": item}))
    tracemalloc.start()
    model = indicator.train(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.manifest.summary.indicators == 1_000_000
    assert peak < 2e9


@pytest.mark.parametrize(
    ("actions", "options", "message"),
    [
        (("click", "view"), {}, "'click', 'view'. Say which one to predict with --primary"),
        (
            ("click", "view"),
            {"primary": "buy"},
            "primary action 'buy'. The actions found are: 'click', 'view'",
        ),
        (("purchase",), {"weights": {"veiw": 2}}, "weight for 'veiw'"),
        (("purchase",), {"actions": {"veiw": {"indicators": 2}}}, "action 'veiw'"),
        (("purchase",), {"indicatorz": 2}, "Unknown setting 'indicatorz'"),
        (("purchase",), {"indicators": 0}, "'indicators' cannot be 0"),
        (("purchase",), {"clusters": 200}, "too few for --clusters 200"),
    ],
)
def test_a_mistake_in_the_settings_is_named(actions, options, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        indicator.train(table(shop_rows(users=30, actions=actions)), **options)


def test_a_window_in_days_needs_times():
    with pytest.raises(indicator.IndicatorError, match="needs a log with times"):
        indicator.train(table(shop_rows(), ("user", "item")), window_days=3)
