import json
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shops import AWKWARD_IDS, DAY, START, client, ids, prices, publish, shop_rows, table

import indicator
from indicator.data.histories import TIMES_PER_ITEM
from indicator.targets.histories import snapshot
from indicator.targets.histories.keys import user_key
from indicator.targets.histories.log import recorded_actions
from indicator.targets.target import open_target

ROWS = shop_rows()


@pytest.mark.parametrize("user", ["u0", "a newcomer"])
def test_a_recorded_event_shapes_the_very_next_request(shop, other_client, user):
    shop.record(user, "e0")
    hits = other_client.recommend(user, recent=1, k=5)
    assert {hit.item[0] for hit in hits} == {"e"}
    assert "e0" not in ids(hits)


def test_many_events_are_recorded_in_order_with_their_own_times_and_actions(shop):
    long_ago = datetime(2020, 1, 1, tzinfo=UTC)
    shop.record(
        [("m", "c2"), ("m", "c1"), indicator.Event("m", "c3", time=long_ago), {"user": "n", "item": 7}]
    )
    shop.record("m", ["b2", "b1"], action="View")
    assert shop.history("m") == {"purchase": ["c3", "c2", "c1"], "view": ["b2", "b1"]}
    assert shop.history("n") == {"purchase": ["7"]}


def test_a_bad_event_stores_none_of_its_batch(shop):
    with pytest.raises(indicator.IndicatorError, match="datetime or epoch seconds"):
        shop.record([("careful", "a0"), ("careful", "a1", "purchase", "yesterday")])
    with pytest.raises(indicator.IndicatorError, match="a user and an item"):
        shop.record("careful")
    assert shop.history("careful") == {}


def test_concurrent_writers_lose_no_event(module_target, shop):
    def write(writer):
        own = client(module_target)
        for number in range(10):
            own.record("busy", f"{writer}-{number}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(8)))
    assert set(shop.history("busy")["purchase"]) == {f"{w}-{n}" for w in range(8) for n in range(10)}


def test_only_past_the_bound_do_the_oldest_items_drop_out(shop):
    items = [f"i{n}" for n in range(20_003)]
    shop.record("hoarder", items[:20_000])
    assert shop.history("hoarder")["purchase"] == items[:20_000]
    shop.record("hoarder", items[20_000:])
    assert shop.history("hoarder")["purchase"] == items[3:]


@pytest.mark.parametrize("bad", [pd.NaT, float("nan"), 9e10])
def test_a_missing_or_absurd_time_is_refused_and_harms_nothing(shop, bad):
    with pytest.raises(indicator.IndicatorError, match="time"):
        shop.record("u7", "a0", time=bad)
    with pytest.raises(indicator.IndicatorError, match="expires"):
        shop.update_item("a0", expires=bad)
    assert len(shop.recommend("u7")) == 10


def test_events_and_edits_survive_retraining_and_rollback(target):
    catalogue = prices(a1=5.0, a2=6.0)
    publish(target, ROWS, catalogue)
    shop = client(target)
    shop.record("fan", "b1", time=START + 200 * DAY)
    shop.record("fan", "c1")
    shop.hide("a3")
    shop.update_item("a1", price=99)
    publish(target, [*ROWS, ("fan", "b1", START + 200 * DAY, "purchase")], catalogue)
    shop.hide("a4")
    for step in lambda _: None, indicator.rollback:
        step(target)
        assert shop.recommend("fan") == shop.recommend(history=["b1", "c1"])
        assert not {"a3", "a4"} & set(ids(shop.recommend(history=["a0"], k=100)))
        assert ids(shop.recommend(where={"price": 99})) == ["a1"]

    publish(target, ROWS, prices(a1=7.0))
    assert shop.properties(["a1", "a2"]) == {"a1": {"price": 7.0}, "a2": {"price": 6.0}}


def test_a_forgotten_user_is_erased_everywhere_and_stays_so(target):
    def stored():
        opened, key = open_target(target, timeout=30), user_key("u1")
        snapshots = [opened.snapshot(generation.name).get([key]) for generation in opened.generations()]
        return [found for found in (*snapshots, opened.live.get([f"user/{key}"])) if found]

    publish(target, ROWS)
    publish(target, ROWS)
    shop = client(target)
    shop.record("u1", "f0")
    assert len(stored()) == 3
    shop.forget("u1")
    assert stored() == []
    publish(target, ROWS)
    assert stored() == []
    assert shop.recommend("u1") == shop.recommend("nobody")
    assert shop.history("u2")
    shop.record("u1", "c0")
    assert shop.history("u1") == {"purchase": ["c0"]}


def test_histories_may_come_from_another_log(target):
    model = indicator.train(table(shop_rows(actions=("buy", "view"))))
    indicator.publish(model, target, histories=table([("h", "c1"), ("h", "c0")]))
    assert client(target).history("h") == {"buy": ["c1", "c0"]}
    assert client(target).history("u0") == {}


def days_later(days):
    return patch("indicator.targets.histories.times.time_ns", lambda: time.time_ns() + days * DAY * 10**9)


def times_of(shop, user):
    return shop._history_of(shop._target.index(), user).get("purchase", {})


def counts_of(shop, user):
    return {item: len(times) for item, times in times_of(shop, user).items()}


def test_a_repeated_call_counts_once_and_a_repeated_purchase_twice(module_target, shop):
    for _ in range(2):
        shop.record("again", ["a0", "a1"])
    for order in "o1", "o2", "o1":
        shop.record("again", "b0", order=order)
    for item in "c0", "c1", "c0":
        shop.record("again", item)
    assert counts_of(shop, "again") == {"a0": 1, "a1": 1, "b0": 2, "c0": 2, "c1": 1}
    assert shop.history("again")["purchase"][-1] == "c0"
    assert len(indicator.recorded(module_target, "again")) == 7


def test_a_history_keeps_an_items_latest_times_and_the_log_keeps_all(module_target, shop):
    for first in 0, 300:
        shop.record([("regular", "a0", None, START + hour * 3_600) for hour in range(first, first + 300)])
    wanted = [(START + hour * 3_600) * 10**6 for hour in range(599, 599 - TIMES_PER_ITEM, -1)]
    assert times_of(shop, "regular") == {"a0": wanted}
    assert len(indicator.recorded(module_target, "regular")) == 600


def test_what_a_request_reads_stops_growing_with_a_users_events(shop):
    shop.record([("busy bee", f"i{n % 200}", None, START + n) for n in range(5_000)])
    times = times_of(shop, "busy bee")
    assert len(times) == 200
    assert sorted(chain(*times.values())) == [(START + n) * 10**6 for n in range(3_800, 5_000)]


def test_more_items_than_the_bound_at_one_time_lose_nothing(shop):
    shop.record("importer", "earlier", time=START - DAY)
    shop.record("importer", [f"i{n}" for n in range(20_001)], time=START)
    assert len(shop.history("importer")["purchase"]) == 20_002


def test_actions_are_bounded_and_the_refusal_stores_nothing(module_target, shop):
    with pytest.raises(indicator.IndicatorError, match="100 different actions"):
        shop.record([("bot", "a0", f"action {n}") for n in range(101)])
    assert shop.history("bot") == {}
    shop.record("bot", "a0", action="purchsae")
    assert "purchsae" in recorded_actions(shop._target.live)


@pytest.mark.parametrize("bad", [-1, float("nan"), float("inf"), "19.9", True])
def test_a_value_that_is_no_amount_is_refused(shop, bad):
    with pytest.raises(indicator.IndicatorError, match="value must be a number"):
        shop.record("u7", "a0", value=bad)


def test_merges_may_form_chains_and_cycles_but_never_join_two_customers(shop):
    for number in range(3):
        shop.record(f"link{number}", f"d{number}")
    shop.merge("link0", into="link1")
    shop.merge("link1", into="link2")
    shop.merge("link2", into="link0")
    shop.merge("link0", into="link1")
    shop.record("link0", "d3")
    with pytest.raises(indicator.IndicatorError, match="another customer"):
        shop.merge("link0", into="stranger")
    assert shop.history("link2") == shop.history("link0") == {"purchase": ["d0", "d1", "d2", "d3"]}
    assert shop.history("stranger") == {}


def test_events_recorded_during_a_merge_reach_the_customer(module_target, shop):
    def act(step):
        own = client(module_target)
        if step == 6:
            own.merge("logging in", into="member")
        for number in range(4):
            own.record("logging in", f"{step}-{number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(act, range(12)))
    wanted = sorted(f"{step}-{number}" for step in range(12) for number in range(4))
    assert sorted(shop.history("member")["purchase"]) == wanted
    assert sorted(indicator.recorded(module_target, "member")["item"].to_pylist()) == wanted


def test_forget_says_whether_it_knew_the_user_and_leaves_no_id(module_target, shop):
    shop.record("secret-visitor", "a0", order="secret-order")
    shop.merge("secret-visitor", into="u9")
    shop.retract("u9", "a1")
    assert (shop.forget("u9"), shop.forget("u9"), shop.forget("mistyped")) == (True, False, False)
    opened = open_target(module_target, timeout=30)
    stores = [opened.live, *(opened.snapshot(generation.name) for generation in opened.generations())]
    text = str([list(store.scan("")) for store in stores])
    assert "'u8'" in text
    assert "secret" not in text
    assert "'u9'" not in text
    assert not any(b"secret" in file.read_bytes() for file in Path(module_target).rglob("*.sqlite*"))


def test_an_erasure_covers_events_that_are_dated_ahead_and_later_ones_count(target):
    hour, present = 3_600, int(time.time())
    ahead = [("early", "a0", present + 3 * DAY, "purchase")]
    # Beside others of these days, the event is no stray that the reader would leave out.
    ahead += [(f"today{n}", "c0", present - n * hour, "purchase") for n in range(100)]
    publish(target, ROWS + ahead)
    shop = client(target)
    shop.record("early", "a1", time=present + 20 * hour)
    shop.forget("early")
    shop.record("early", "b0")
    in_sydney = [("early", "a2", present + 10 * hour, "purchase")]
    later = [("early", "b1", present + 2 * DAY, "purchase")]
    with days_later(2):
        publish(target, ROWS + ahead + in_sydney + later)
        assert shop.history("early") == {"purchase": ["b0", "b1"]}


def test_a_stray_date_does_not_bring_a_forgotten_user_back_when_its_day_comes(target):
    def log_after(days):
        others = [
            (f"day{day}-{n}", "c0", present + day * DAY, "purchase") for day in range(-9, days) for n in "ab"
        ]
        return [*ROWS, *others, ("gone", "a0", present + 30 * DAY, "purchase")]

    present = int(time.time())
    assert publish(target, log_after(0)).manifest.summary.left_out == {"stray date": 1}
    shop = client(target)
    shop.forget("gone")
    for days in 27, 33:
        with days_later(days):
            publish(target, log_after(days))
            assert shop.history("gone") == {}


@given(
    st.lists(
        st.tuples(
            st.sampled_from([*AWKWARD_IDS[:4], '"']),
            st.sampled_from(["a", "\\", "😀"]),
            st.integers(START, START + 60),
            st.sampled_from(["purchase", "view"]),
        ),
        min_size=1,
        max_size=30,
    ),
    st.integers(0, 50),
)
def test_a_snapshot_holds_each_items_latest_times(rows, repeats):
    rows = rows + [("regular", "a", START + n, "view") for n in range(repeats)]
    wanted = {}
    for user, item, moment, action in sorted(rows, key=lambda row: -row[2]):
        times = wanted.setdefault(user, {}).setdefault(action, {}).setdefault(item, [])
        if len(times) < TIMES_PER_ITEM:
            times.append(moment * 10**6)
    with patch.object(snapshot, "EVENTS_PER_CHUNK", 7):
        documents = [json.loads(text) for _, text in snapshot.encoded(indicator.read_events(table(rows)))]
    assert {document["user"]: document["history"] for document in documents} == wanted
