import numpy as np
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st
from shops import client, history_of, naive_scores, shop_rows, table
from sklearn.metrics import roc_auc_score

import indicator
from indicator.data.histories import Histories
from indicator.demo.shop import synthetic_shop
from indicator.evaluation import metrics
from indicator.evaluation.baselines import faded_counts, general_baselines
from indicator.evaluation.intervals import estimate
from indicator.evaluation.scoring import Arm, run
from indicator.evaluation.splits import split_in_time
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import EvaluationSettings


def measured(ranking, relevant, k):
    hits = np.zeros((1, max(k, len(relevant), len(ranking))), bool)
    hits[0, : len(ranking)] = [item in relevant for item in ranking]
    return {
        name: value[0] for name, value in metrics.list_metrics(hits, np.array([len(relevant)]), k).items()
    }


def test_the_list_a_to_f_with_a_and_c_relevant_has_an_ap_of_0_8333():
    assert measured("abcdef", {"a", "c"}, 6)["map"] == pytest.approx(0.8333, abs=5e-5)


def test_no_list_scores_zero():
    assert set(measured("", {"a"}, 10).values()) == {0}


@given(
    st.permutations("abcdefghijklmnop"),
    st.sets(st.sampled_from("abcdefghxyz"), min_size=1),
    st.integers(1, 12),
)
def test_list_metrics_agree_with_trec_eval(ranking, relevant, k):
    names = {
        "ndcg": f"ndcg_cut_{k}",
        "precision": f"P_{k}",
        "recall": f"recall_{k}",
        "hit_rate": f"success_{k}",
    }
    judge = pytrec_eval.RelevanceEvaluator(
        {"q": dict.fromkeys(relevant, 1)}, {*names.values(), f"map_cut_{k}", "Rprec", "recip_rank"}
    )
    whole, top = (
        judge.evaluate({"q": {item: -rank for rank, item in enumerate(ranking[:n])}})["q"] for n in (99, k)
    )
    wanted = {ours: whole[theirs] for ours, theirs in names.items()}
    wanted |= {"r_precision": whole["Rprec"], "mrr": top["recip_rank"]}
    # trec_eval divides by all the relevant items, even where k places cannot hold them.
    wanted["map"] = whole[f"map_cut_{k}"] * len(relevant) / min(k, len(relevant))
    assert measured(ranking, relevant, k) == pytest.approx(wanted)


def test_auc_agrees_with_scikit_learn_and_strength_with_its_formula():
    rows = shop_rows()
    split = split_in_time(indicator.read_events(table(rows)), 0.2)
    earlier = [row for row, held in zip(rows, split.held, strict=True) if not held]
    model = indicator.train(split.training, indicators=5)
    cases = split.cases("purchase", "holdout", EvaluationSettings(), repeats=False)
    cases = cases.where(cases.lengths > 0)
    outcome = run(Arm(MemoryIndex(model), model.manifest.query), cases, 10, every_metric=True)

    assert len(outcome.users) > 50
    for place, code in enumerate(outcome.users):
        user = split.events.users[code].as_py()
        history = history_of(earlier, user)
        scores = naive_scores(model, history)
        others = [item for item in model.items if item not in history["purchase"]]
        relevant = np.array([item in history_of(rows, user)["purchase"] for item in others])
        values = np.array([scores.get(item, 0) for item in others])
        assert outcome.metrics["auc"][place] == pytest.approx(roc_auc_score(relevant, values))
        strength = np.mean(1 - values[relevant] / values.max())
        assert outcome.metrics["strength"][place] == pytest.approx(strength, abs=1e-6)


@pytest.mark.parametrize("arm", ["ranked", "popular"])
def test_auc_and_strength_follow_the_order_that_is_served(arm, tmp_path):
    events = indicator.read_events(synthetic_shop(users=700).events)
    split = split_in_time(events, 0.1)
    model = indicator.train(split.training, ranker=arm == "ranked")
    assert model.manifest.has_ranker == (arm == "ranked")
    indicator.publish(model, tmp_path / "shop", histories=split.training)
    cases = split.cases("purchase", "holdout", EvaluationSettings(users=40), repeats=False)
    cases, index, shop = cases.where(cases.lengths > 0), MemoryIndex(model), client(tmp_path / "shop")
    chosen = Arm(index, model.manifest.query) if arm == "ranked" else general_baselines(index, 0)[arm]
    outcome = run(chosen, cases, 10, every_metric=True)

    for place, code in enumerate(outcome.users):
        hits = shop.recommend(events.users[code].as_py(), k=len(model.items))
        numbers = [model.items.index(hit.item) for hit in hits]
        scores = np.array([hit.score for hit in hits]) if arm == "ranked" else model.popular[numbers]
        relevant = np.isin(numbers, cases.relevant.row(place))
        assert outcome.metrics["auc"][place] == pytest.approx(roc_auc_score(relevant, scores), abs=1e-3)
        strength = np.mean(1 - scores[relevant] / scores.max())
        assert outcome.metrics["strength"][place] == pytest.approx(strength, abs=1e-4)


def test_own_items_count_one_over_the_rank_of_each_of_their_moments():
    history = {"purchase": {"a": [30, 10]}, "view": {"b": [30], "a": [20]}}
    histories = Histories.of(history, lambda ids: np.array([ord(item) for item in ids]), timed=True)
    assert faded_counts(histories.take(np.array([0, 0]))) == pytest.approx([1 + 1 / 3, 1, 1 / 2] * 2)


@pytest.mark.parametrize("users", [900, 3_600])
def test_the_interval_is_near_the_normal_one(users):
    values = np.random.default_rng(0).normal(3, 2, users)
    half = 1.96 * values.std() / users**0.5
    assert estimate(values) == pytest.approx(
        (values.mean(), values.mean() - half, values.mean() + half), abs=0.015
    )
