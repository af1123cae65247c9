"""Events and erasures that release 0.1 stored, with no user ids, under today's calls."""

import pytest
from shops import client, publish, shop_rows
from test_format_1 import earlier, written  # noqa: F401

import indicator
from indicator.targets.histories.everyone import stored_histories
from indicator.targets.target import open_target

IN_2099 = [("early", "a0", 4_080_000_000, "purchase")]


def test_they_can_be_merged_retracted_and_forgotten_through_a_publish_and_a_rollback(earlier, written):  # noqa: F811
    assert earlier(f"publish({written!r}, shop_rows() + {IN_2099}) and None") is None
    assert earlier("shop.forget('early')") is None
    shop, opened = client(written), open_target(written, timeout=30)
    with pytest.raises(indicator.IndicatorError, match="Train again"):
        list(stored_histories(opened, opened.index().generation))

    logged = shop.history("u2")["purchase"]
    shop.merge("new", into="u2")
    shop.retract("u2", ["d0", logged[0]])
    shop.forget("u0")
    shop.record("early", "b0")
    wanted = [[*(item for item in logged[1:] if item not in ("d0", "d1")), "d1"], None, ["c0"], ["b0"]]
    for step in lambda _: None, lambda target: publish(target, shop_rows()), indicator.rollback:
        step(written)
        assert [shop.history(user).get("purchase") for user in ("u2", "u0", "u1", "early")] == wanted
