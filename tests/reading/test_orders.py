"""Orders, guests, returns, stray dates and placeholders: which rows of a log are events."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import MESSY_ORDERS, as_csv, assert_mentions, listed, pairs, refusal, save

from indicator import read_events
from indicator.data.events import concatenate, hash_orders

DAY, START = 86_400, 1_700_000_000
BASKETS = [(f"c{user}", f"SKU-{(user + line) % 6}") for user in range(8) for line in range(2)]


def test_a_messy_export_keeps_what_was_bought_and_counts_the_rest(tmp_path):
    events = read_events(save(tmp_path / "orders.csv", MESSY_ORDERS))
    assert [" ".join(pair) for pair in pairs(events)] == [
        *["ann mug", "ann tea", "cem tea", "dee mug", "eve café", "eve pot", "fay café", "gus tea"],
        *["hal mug", "hal tea", "hal pot", "ida pot"],
    ]
    assert events.left_out == {
        "repeated header": 1,
        "no user": 3,
        "no item": 1,
        "value of 0 or less": 5,
        "cancelled": 3,
        "stray date": 1,
        "returned": 2,
    }
    assert events.order[[0, 1, -1]].tolist() == hash_orders(pa.array(["1", "1", None])).tolist()
    assert [item for _, item in pairs(events.guests)] == ["mug", "pot"]
    assert len(events.guests.users) == 1


def test_shopify_names_its_orders_and_fills_only_their_first_lines(tmp_path):
    text = """Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem sku,Cancelled at
#1,a@example.invalid,paid,2024-03-10 09:00:00 -0500,1,mug,
#1,,,,1,tea,
#2,b@example.invalid,paid,2024-03-11 09:00:00 -0500,1,mug,2024-03-12 09:00:00 -0500
#2,b@example.invalid,,2024-03-11 09:00:00 -0500,1,pot,
"""
    events = read_events(save(tmp_path / "orders.csv", text))
    assert pairs(events) == [("a@example.invalid", "mug"), ("a@example.invalid", "tea")]
    assert events.left_out == {"cancelled": 2}


def test_an_order_number_that_several_users_share_names_no_user():
    log = pa.table({"user": ["a", "b", None], "item": ["x", "y", "x"], "order": [1, 1, 1]})
    assert pairs(read_events(log)) == [("a", "x"), ("b", "y")]


@pytest.mark.parametrize("cells", [[[1], [2]], [2.0**60, 2.0**61], ["5.5E+12", "(not set)"]])
def test_an_unusable_order_column_does_no_harm(cells):
    events = read_events(pa.table({"user": ["a", "b"], "item": ["x", "y"], "order_id": cells}))
    assert len(events) == 2
    assert events.order is None or not events.order.any()


def test_the_order_option_names_the_column_or_turns_it_off():
    log = pa.table({"user": ["a"], "item": ["x"], "order_id": [1], "Beleg": ["B-7"]})
    assert read_events(log, order="Beleg").order.tolist() == hash_orders(pa.array(["B-7"])).tolist()
    assert read_events(log, order="none").order is None


@given(st.lists(st.text(max_size=12), max_size=30))
def test_orders_share_a_hash_only_if_they_share_their_text(ids):
    hashes = hash_orders(pa.array(ids, pa.string())).tolist()
    assert len(set(hashes)) == len(set(ids))
    assert hashes == [hash_orders(pa.array([one]))[0] for one in ids]
    assert [number == 0 for number in hashes] == [not one for one in ids]


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(-3, 3)), max_size=12))
def test_a_return_removes_the_purchases_that_it_wholly_cancels(lines):
    held = {"a": 0, "b": 0}
    kept = []
    for item, quantity in lines:
        held[item] = max(0, held[item] + quantity)
        if quantity > 0:
            kept.append((item, quantity))
        elif not held[item]:
            kept = [line for line in kept if line[0] != item]
    rows = [{"user": "u", "item": item, "qty": quantity} for item, quantity in [*lines, ("z", 1)]]
    events = read_events(pa.Table.from_pylist(rows))
    assert [(item, value) for _, item, _, _, value in listed(events)] == [*kept, ("z", 1)]


def test_a_negative_rating_is_no_return_and_a_return_leaves_views_alone():
    assert len(read_events(pa.table({"user": ["u", "u"], "item": ["a", "a"], "rating": [1, -1]}))) == 1
    log = {"user": ["u"] * 3, "item": ["a"] * 3, "action": ["view", "buy", "refund"], "qty": [None, 1, -1]}
    assert read_events(pa.table(log)).actions == ("view",)


def test_the_export_of_recorded_events_keeps_free_items(tmp_path):
    text = "user,item,action,time,value,order\nu,a,purchase,2024-03-01,0,o-1\nu,b,view,2024-03-01,,\n"
    events = read_events(save(tmp_path / "recorded.csv", text))
    assert (len(events), events.left_out, events.order[1]) == (2, {}, 0)


def test_a_log_with_the_columns_of_that_export_still_loses_its_negative_values():
    log = {"user": ["u"] * 2, "item": ["a", "b"], "action": ["buy"] * 2, "time": [START] * 2}
    assert pairs(read_events(pa.table(log | {"value": [1, -1], "order": [1, 2]}))) == [("u", "a")]


def left_out_of(days):
    log = {"user": ["u"] * len(days), "item": ["i"] * len(days), "time": START + DAY * np.array(days)}
    return read_events(pa.table(log)).left_out


YEAR = [day for day in range(365) for _ in range(10) if not 100 < day < 112]


@pytest.mark.parametrize("strays", [[-START // DAY + 1], [27_000], [394], [-1000], [394, 27_000]])
def test_stray_dates_are_left_out_and_counted(strays):
    assert left_out_of(YEAR + strays) == {"stray date": len(strays)}


@pytest.mark.parametrize(
    "days",
    [
        [*range(20), 900, 900],
        YEAR + [400] * 10,
        [*YEAR, 368],
        [-60, *YEAR],
        [month * 30 for month in range(12) for _ in range(200)] + [360],
    ],
    ids=["tiny log", "after a closure", "after a weekend", "slow start", "monthly"],
)
def test_real_gaps_lose_nothing(days):
    assert left_out_of(days) == {}


@pytest.mark.parametrize("nobody", ["0", "-1", "guest", "NULL"])
def test_a_user_who_looks_like_all_the_guests_gets_a_question(tmp_path, nobody):
    rows = [*BASKETS, *((nobody, item) for _, item in BASKETS[:6])]
    text = as_csv([["order_id", "user", "item"], *([number // 2, *row] for number, row in enumerate(rows))])
    path = save(tmp_path / "log.csv", text)
    assert_mentions(refusal(path), f"--guest '{nobody}'")
    events = read_events(path, guest=nobody)
    assert (events.left_out, len(events.guests.users)) == ({"no user": 6}, 3)


def test_users_may_be_numbered_from_zero():
    assert len(read_events(pa.table({"user": [0] * 8 + [1, 2, 3, 4] * 6, "item": [0] * 32})).users) == 5


@pytest.mark.parametrize("nothing", ["(not set)", "undefined", "NULL"])
def test_a_placeholder_is_no_item(tmp_path, nothing):
    rows = [*BASKETS, *((user, nothing) for user, _ in BASKETS[:6])]
    events = read_events(save(tmp_path / "log.csv", as_csv([["user", "item"], *rows])))
    assert (pairs(events), events.left_out) == (BASKETS, {"no item": 6})


def test_two_logs_concatenate_into_one_numbering(tmp_path):
    first = read_events(save(tmp_path / "orders.csv", MESSY_ORDERS))
    second = read_events(
        pa.table(
            {
                "user": ["zed", "ann"],
                "item": ["axe", "mug"],
                "action": ["click"] * 2,
                "time": [START] * 2,
                "value": [1, 2],
            }
        )
    )
    both = concatenate(first, second)
    assert listed(both) == listed(first) + listed(second)
    assert listed(both.guests) == listed(first.guests)
    assert both.order.tolist() == [*first.order.tolist(), 0, 0]
    assert both.items.to_pylist() == sorted(both.items.to_pylist())
