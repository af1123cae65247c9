"""Like every test in this folder, each runs on a folder and on Solr."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shops import AWKWARD_IDS, START, best, client, history_of, ids, naive_scores, publish, shop_rows

import indicator

ACTIONS = ("cart", "purchase", "view")
ROWS = shop_rows(actions=ACTIONS)
ROWS += [(f"twin{n}", item, START, "purchase") for n in range(5) for item in ("lead", "t3", "t1", "t4", "t2")]
ROWS += [(user, item, START, "purchase") for user in AWKWARD_IDS for item in AWKWARD_IDS]
ITEMS = [f"{letter}{digit}" for letter in "abcdef" for digit in range(10)]


@pytest.fixture(scope="module")
def model(module_target):
    return publish(module_target, ROWS, indicators=30)


@pytest.fixture(scope="module")
def shop(module_target, model):
    return client(module_target)


def assert_follows(hits, scores, k):
    matched = [hit for hit in hits if hit.source == "indicators"]
    assert [hit.score for hit in matched] == pytest.approx(
        [scores[item] for item in best(scores, k)], rel=1e-5
    )
    assert [hit.score for hit in matched] == pytest.approx([scores[hit.item] for hit in matched], rel=1e-5)


@given(
    user=st.integers(0, 299).map("u{}".format),
    recent=st.sampled_from([1, 2, 3, 5, "all"]),
    decay=st.sampled_from([0, 0.75, 3]),
    view=st.sampled_from([0, 0.00001, 1, 2.5]),
)
def test_a_stored_users_scores_are_the_weighted_sum(shop, model, user, recent, decay, view):
    hits = shop.recommend(user, recent=recent, decay=decay, weights={"view": view})
    assert_follows(hits, naive_scores(model, history_of(ROWS, user), recent, decay, {"view": view}), 10)


@given(
    st.lists(st.sampled_from([*ITEMS, "unknown"]), min_size=1, max_size=80), st.sampled_from([1, 4, "all"])
)
def test_a_passed_history_is_ordered_by_position(shop, model, history, recent):
    times = {item: place for place, item in enumerate(history)}
    assert_follows(
        shop.recommend(history=history, recent=recent), naive_scores(model, {"purchase": times}, recent), 10
    )


def test_one_more_event_than_recent_drops_the_oldest(shop):
    before = shop.recommend(history=["a0", "b0"], recent=2)
    after = shop.recommend(history=["a0", "b0", "c0"], recent=2)
    assert after == shop.recommend(history=["b0", "c0"], recent=2, exclude=["a0"])
    assert ids(after) != ids(before)


def test_repeats_collapse_before_the_cut(shop):
    five = ["a0", "b0", "c0", "d0", "e0"]
    repeated = shop.recommend(history={"view": five + ["f0"] * 100}, recent=6)
    assert repeated == shop.recommend(history={"view": [*five, "f0"]}, recent="all")


def test_recent_1_keeps_the_latest_item_of_each_action(shop, model):
    history = {"purchase": ["a0", "b0"], "view": ["c0", "d0"], "cart": ["e0", "f0"]}
    times = {action: {older: 1, newer: 2} for action, (older, newer) in history.items()}
    hits = shop.recommend(history=history, recent=1, k=30, explain=True)
    assert_follows(hits, naive_scores(model, times, recent=1), 30)
    assert {reason.item for hit in hits for reason in hit.reasons} == {"b0", "d0", "f0"}


def test_an_item_bought_long_ago_stays_excluded_unless_asked_for(shop):
    history = ["a0", "b0", "c0", "a1"]
    assert "a0" not in ids(shop.recommend(history=history, recent=1, k=200))
    assert "a0" in ids(shop.recommend(history=history, recent=1, exclude_seen=False))


def test_equal_scores_are_ordered_by_id(shop):
    assert ids(shop.similar("lead", k=4)) == ["t1", "t2", "t3", "t4"]


def test_a_tie_that_reaches_past_the_page_is_ordered_by_id(shop):
    assert ids(shop.similar("007", k=2)) == sorted(set(AWKWARD_IDS) - {"007"})[:2]


def test_a_short_list_is_a_prefix_and_pages_add_up(shop):
    whole = shop.recommend(history=["lead"], k=20)
    assert shop.recommend(history=["lead"], k=5) == whole[:5]
    pages = [shop.recommend(history=["lead"], k=k, offset=offset) for offset, k in ((0, 3), (3, 7), (10, 10))]
    assert [hit for page in pages for hit in page] == whole


@pytest.mark.parametrize(
    ("request_", "matched"),
    [({"history": ["lead"]}, 4), ({"user": "nobody"}, 0), ({"history": ["brand new"]}, 0), ({}, 0)],
)
def test_a_short_list_is_filled_with_popular_items_marked_as_backfill(shop, request_, matched):
    buyers = Counter(item for _, item in {(row[0], row[1]) for row in ROWS if row[3] == "purchase"})
    most_popular, *rest = best(buyers, 20)
    hits = shop.recommend(**request_, exclude=[most_popular])
    assert [hit.source for hit in hits] == ["indicators"] * matched + ["backfill"] * (10 - matched)
    assert ids(hits)[matched:] == rest[: 10 - matched]
    assert len(shop.recommend(**request_, backfill="none")) == matched


@pytest.mark.parametrize("awkward", AWKWARD_IDS)
def test_awkward_ids_stay_distinct_and_come_back_exactly(shop, awkward):
    assert ids(shop.similar(awkward, k=100, backfill="none")) == sorted(set(AWKWARD_IDS) - {awkward})
    assert shop.history(awkward) == {"purchase": sorted(AWKWARD_IDS)}


def test_five_thousand_items_in_a_history_a_cart_or_an_exclusion_list(shop, model):
    many = [*ITEMS[:25], *(f"other{n}" for n in range(4_970)), *ITEMS[25:30]]
    times = {item: place for place, item in enumerate(many)}
    assert_follows(shop.recommend(history=many), naive_scores(model, {"purchase": times}), 10)
    assert set(ids(shop.similar(many, k=30))) == set(ITEMS[30:])
    allowed = [item for item in ids(shop.recommend(history=["d0"], k=200)) if item not in many]
    assert ids(shop.recommend(history=["d0"], exclude=many)) == allowed[:10]


def test_similar_items_are_of_the_same_group_and_a_cart_has_no_order(shop):
    assert sorted(ids(shop.similar("c0", k=9))) == ITEMS[21:30]
    assert shop.similar(["a0", "b0"]) == shop.similar(["b0", "a0"])


def test_reasons_give_each_history_items_share(shop, model):
    hit = shop.recommend(history=["a1", "a2"], decay=0, explain=True)[0]
    weights = model.weights.toarray()[len(model.items) :, model.items.index(hit.item)]
    given_by = {item: weights[model.items.index(item)] for item in ("a1", "a2")}
    shares = {item: weight / sum(given_by.values()) for item, weight in given_by.items()}
    assert {reason.item: reason.share for reason in hit.reasons} == pytest.approx(shares)
    assert hit.reasons[0].share >= hit.reasons[1].share


def test_a_passed_history_follows_the_stored_one(shop):
    stored = shop.history("twin0")["purchase"]
    assert shop.recommend("twin0", history=["b0"], recent=1) == shop.recommend(history=["b0"], exclude=stored)


def test_an_action_that_the_model_has_not_seen_personalises_and_excludes_nothing(shop):
    wished = shop.recommend(history={"wish": ["a0", "a1"]}, k=30)
    assert wished == shop.recommend(history=["a0", "a1"], exclude_seen=False, k=30)
    assert shop.recommend(history={"wish": ["a0"]}, weights={"wish": 0}) == shop.recommend()


def test_a_synonym_of_the_primary_action_stands_for_it(shop):
    wanted = shop.recommend(history=["a0", "a1"])
    assert shop.recommend(history={"buy": ["a0"], "purchase": ["a1"]}, exclude_seen=["buy"]) == wanted
    assert shop.recommend(history=["a0"], weights={"buy": 0}) == shop.recommend(exclude=["a0"])


def test_exclude_seen_may_name_actions(shop):
    history = {"purchase": ["a0"], "view": ["a1"], "wish": ["a2"]}
    for named, absent in (True, {"a0"}), ("view", {"a1"}), (["purchase", "wish"], {"a0", "a2"}):
        assert {"a0", "a1", "a2"} - set(
            ids(shop.recommend(history=history, exclude_seen=named, k=200))
        ) == absent


def test_an_action_that_is_recorded_passed_or_unlike_any_other_is_no_typo(target, caplog, tmp_path):
    publish(target, shop_rows(actions=("purchase", "view")))
    shop = client(target)
    shop.record([("ann", "a0", "views"), ("ann", "a1", "wish")])
    assert "a0" not in ids(shop.recommend("ann", k=100, exclude_seen="views"))
    assert shop.recommend(history={"viewd": ["a0"]}, weights={"viewd": 0}) == shop.recommend()
    assert not caplog.records
    with pytest.raises(indicator.IndicatorError, match="Did you mean 'wish'"):
        indicator.batch(target, out=tmp_path / "out.csv", weights={"whish": 2})
    absent = f"review on {tmp_path.name}"  # a process warns once of each name
    for _ in range(2):
        assert shop.recommend("u1", weights={absent: 2}) == shop.recommend("u1")
    assert caplog.text.count("is in no history") == 1


def test_a_mistyped_action_in_the_config_stops_the_training(tmp_path):
    with pytest.raises(indicator.IndicatorError, match="Did you mean 'view'"):
        publish(tmp_path, ROWS, exclude_seen=["viev"])


def test_whole_numbers_stand_for_their_digits(shop):
    assert shop.recommend(history=np.array([7])) == shop.recommend(history=["7"])


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"k": 0}, "k must be a whole number from 1"),
        ({"k": 10**9}, "k must be a whole number from 1 to 10,000"),
        ({"offset": -1}, "offset must be"),
        ({"recent": 0}, "'recent' cannot be 0"),
        ({"recent": "some"}, "'recent' cannot be 'some'"),
        ({"weights": {"view": -1}}, "'weights' cannot be"),
        ({"weights": {"veiw": 2}}, "no action 'veiw'"),
        ({"weights": {"purchse": 2}}, "no action 'purchse'. Did you mean 'purchase'"),
        ({"weights": {"views": 2}}, "no action 'views'"),
        ({"exclude_seen": ["view", "cary"]}, "no action 'cary'. Did you mean 'cart'"),
        ({"history": [1.5]}, "text or a whole number"),
        ({"history": ["x" * 1_001]}, "1 to 1,000 characters"),
        ({"history": ["x"] * 100_001}, "100,000 item ids"),
        ({"user": "\ud800"}, "not valid Unicode"),
        ({"wehre": {}}, "Unknown option 'wehre'"),
        ({"where": {"colour": "red"}}, "load a catalogue with --items"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(shop, request_, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        shop.recommend(**request_)
