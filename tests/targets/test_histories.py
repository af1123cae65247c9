from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pytest
from shops import DAY, START, client, ids, publish, shop_rows, table

import indicator
from indicator.targets.histories.stored import user_key
from indicator.targets.target import open_target

ROWS = shop_rows()


def prices(**by_item):
    return pa.table({"item": list(by_item), "price": list(by_item.values())})


@pytest.fixture(scope="module")
def shop(module_target):
    publish(module_target, ROWS, prices(a1=5.0, a2=6.0))
    return client(module_target)


@pytest.fixture(scope="module")
def other_client(module_target, shop):
    other = client(module_target)
    other.recommend()
    return other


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
