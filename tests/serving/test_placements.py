"""The placements other than `recommend`, and pins."""

import json
import random
import uuid

import pyarrow as pa
import pysolr
import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st
from shops import AWKWARD_IDS, DAY, START, client, history_of, ids, naive_scores, publish, shop_rows
from typer.testing import CliRunner

import indicator
from indicator.cli.main import app

ITEMS = [f"{letter}{digit}" for letter in "abcdef" for digit in range(10)]
ROWS = shop_rows(actions=("purchase", "view"))
# Whoever buys a camera takes a card with it, and comes back for a lens and a tripod.
for number in range(30):
    bought = ("camera", 0), ("lens", DAY), ("tripod", 2 * DAY), *[("card", 0)] * (number < 20)
    ROWS += [(f"photo{number}", item, START + number + later, "purchase") for item, later in bought]
    ROWS += [(f"u{6 * number + 2}", "viewed only", START, "view")]
    ROWS += [(f"browser{number}", item, START, "view") for item in ("window", "e0")]
ROWS += [("regular", "a1", START + day * DAY, "purchase") for day in (1, 8, 15, 22, 29)]
ROWS += [
    ("regular", item, START + day * DAY, "purchase") for item, day in (("b1", 2), ("c1", 28), ("gone", 29))
]
ROWS += [("regular", "d1", START + 30 * DAY, "view")]
ROWS += [(f"odd{n}", item, START, "purchase") for n in range(5) for item in AWKWARD_IDS]
CATALOGUE = pa.Table.from_pylist([{"item": item, "aisle": ord(item[0]) - ord("a")} for item in ITEMS])


@pytest.fixture(scope="module")
def model(module_target):
    return publish(module_target, ROWS, CATALOGUE, force=True)


@pytest.fixture(scope="module")
def shop(module_target, model):
    shop = client(module_target)
    shop.hide(["gone", "f9"])
    return shop


def test_together_is_about_orders_and_similar_about_customers(shop):
    assert ids(shop.together(["camera"], backfill="none")) == ["card"]
    assert ids(shop.similar("camera", backfill="none")) == ["lens", "tripod", "card"]


def test_an_item_that_never_shared_an_order_has_its_similar_items_in_a_cart(shop):
    assert ids(shop.together("lens", k=3)) == ids(shop.similar("lens", k=3))
    assert ids(shop.together(["lens", "camera"], k=2)) == ["card", "tripod"]


def test_an_item_with_views_and_no_sale_has_neighbours(shop):
    assert {hit.item[0] for hit in shop.similar("viewed only", k=5)} == {"c"}
    assert ids(shop.similar("window", backfill="none")) == ["e0"]


def test_buy_again_has_only_available_purchases_with_the_habit_first(shop):
    assert ids(shop.buy_again("regular", rerank=False)) == ["a1", "c1", "b1"]
    assert sorted(ids(shop.buy_again("regular"))) == ["a1", "b1", "c1"]
    assert ids(shop.buy_again("regular", where={"aisle": [1, 2]}, exclude="c1")) == ["b1"]
    assert ids(shop.buy_again(history=["b0", "a0", "b0", "b0", "c0"], rerank=False)) == ["b0", "c0", "a0"]
    assert shop.buy_again("nobody") == []


@given(st.integers(0, 299).map("u{}".format), st.randoms(use_true_random=False))
def test_rank_gives_every_item_by_the_sum_and_the_rest_in_the_callers_order(shop, model, user, chance):
    page = chance.sample([*ITEMS, "lens", "camera", "unknown", "?"], 40)
    scores = naive_scores(model, history_of(ROWS, user), exclude_seen=False) | {"f9": 0}
    hits = shop.rank(page, user, rerank=False)
    assert sorted(ids(hits)) == sorted(page)
    assert [hit.score for hit in hits] == pytest.approx([scores.get(hit.item, 0) for hit in hits], rel=1e-5)
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
    assert [hit.item for hit in hits if not hit.score] == [item for item in page if not scores.get(item)]


def test_rank_keeps_the_order_of_a_thousand_items_for_a_stranger(shop):
    page = [*ITEMS, *(f"other{n}" for n in range(940))]
    random.Random(0).shuffle(page)
    assert ids(shop.rank(page, "nobody")) == ids(shop.rank(page, history=["unknown"])) == page
    ranked = ids(shop.rank(page, "u2"))
    assert (ranked[0][0], sorted(ranked)) == ("c", sorted(page))
    assert [item for item in ranked if item not in ITEMS] == [item for item in page if item not in ITEMS]
    assert shop.rank([], "u2") == []


def test_rank_takes_rules_pins_and_pages(shop):
    page = ["a0", "unknown", "b0", "c0", "c1"]
    assert ids(shop.rank(page, where={"aisle": [0, 2]}, exclude="c0")) == ["a0", "c1"]
    assert ids(shop.rank(page, boost={"aisle": {2: 3, 0: 0.5}})) == ["c0", "c1", "unknown", "b0", "a0"]
    assert ids(shop.rank(page, pin={"c1": 2, "d0": 1}, offset=1, k=2)) == ["c1", "unknown"]
    assert ids(shop.rank(page, max_per={"aisle": 1})) == page[:-1]


@given(
    st.lists(st.sampled_from(ITEMS[10:59]), min_size=1, max_size=4, unique=True),
    st.permutations(range(1, 16)),
)
def test_pins_take_their_positions_on_any_page_and_the_rest_keeps_its_order(shop, items, positions):
    pin = dict(zip(items, positions, strict=False))
    wanted = ids(shop.recommend(history=["a0"], k=15, exclude=items))
    for item in sorted(pin, key=pin.get):
        wanted.insert(pin[item] - 1, item)
    pages = [shop.recommend(history=["a0"], k=5, offset=offset, pin=pin) for offset in (0, 5, 10)]
    assert [hit.item for page in pages for hit in page] == wanted[:15]
    assert {hit.item for page in pages for hit in page if hit.source == "pinned"} == set(items)


def test_a_pin_yields_to_availability_and_rules_and_counts_towards_a_cap(shop):
    rules = {"where_not": {"aisle": 3}, "exclude": "e0"}
    pin = {"f9": 1, "unknown": 2, "d0": 3, "e0": 4, "a0": 5}
    assert shop.similar("a0", pin=pin, **rules) == shop.similar("a0", **rules)
    assert ids(shop.together("camera", backfill="none", pin={"b0": 7})) == ["card", "b0"]
    capped = ids(shop.similar("a0", k=4, pin={"a9": 3}, max_per={"aisle": 1}))
    assert [item for item in capped if item in ITEMS[:10]] == ["a9"]


def test_the_command_gives_each_placement(shop, module_target):
    def run(*options):
        return json.loads(CliRunner().invoke(app, ["recommend", module_target, "--json", *options]).stdout)

    def as_json(hits):
        return [hit.as_json() for hit in hits]

    assert run("--together", "camera", "--pin", "b0=2") == as_json(shop.together("camera", pin={"b0": 2}))
    assert run("--user", "regular", "--buy-again") == as_json(shop.buy_again("regular"))
    ranked = shop.rank(["?", "c0"], "u2", explain=True)
    assert run("--user", "u2", "--rank", "?", "--rank", "c0", "--explain") == as_json(ranked)
    assert run("--user", "u2", "--search-boost", "sku") == shop.search_boost("u2", field="sku")
    assert run("--user", "u2", "--exclude-seen", "view") == as_json(shop.recommend("u2", exclude_seen="view"))


@pytest.fixture(scope="module")
def search(solr):
    """A shop's own collection, from Solr's default configset."""
    name, admin = f"test-search-{uuid.uuid4().hex[:8]}", f"{solr}/admin/collections"
    requests.get(admin, {"action": "CREATE", "name": name, "numShards": 2}, timeout=60).raise_for_status()
    search = pysolr.Solr(f"{solr}/{name}", always_commit=True)
    titles = dict.fromkeys([*ITEMS[::2], *AWKWARD_IDS], "blue mug") | dict.fromkeys(ITEMS[1::2], "red plate")
    search.add([{"id": n, "sku_s": item, "title_t": title} for n, (item, title) in enumerate(titles.items())])
    yield search
    requests.get(admin, {"action": "DELETE", "name": name}, timeout=60).raise_for_status()


@pytest.mark.parametrize("history", [["c1"], ["ab"]], ids=["plain ids", "awkward ids"])
def test_search_boost_reorders_the_same_matches(shop, search, history):
    def scores(**boost):
        options = {"defType": "edismax", "qf": "title_t", "q.op": "AND", "fl": "sku_s,score", "rows": 200}
        return {found["sku_s"]: found["score"] for found in search.search("blue mug", **options, **boost)}

    plain, boosted = scores(), scores(**shop.search_boost(history=history, field="sku_s", strength=3))
    hits = shop.recommend(history=history, k=200, backfill="none", exclude_seen=False)
    lift = {hit.item: 3 * (hit.score / hits[0].score) ** 0.5 for hit in hits}
    assert len(plain.keys() & lift.keys()) >= 5
    assert boosted == pytest.approx({item: plain[item] * (1 + lift.get(item, 0)) for item in plain}, rel=1e-4)
    own = shop.search_boost(history=history, field="sku_s", strength=3)
    doubled = scores(**own | {"boost": [own["boost"], "2"]})
    assert doubled == pytest.approx({item: 2 * score for item, score in boosted.items()}, rel=1e-4)
    assert shop.search_boost("nobody", field="sku_s") == {}


@pytest.mark.parametrize(
    ("placement", "options", "message"),
    [
        ("similar", {"item": "a0", "user": "u1"}, "Unknown option 'user'"),
        ("similar", {}, "'item' is needed"),
        ("together", {"items": ["a0"], "recent": 3}, "Unknown option 'recent'"),
        ("buy_again", {"backfill": "popular"}, "Unknown option 'backfill'"),
        ("rank", {"items": list(range(1_001))}, "rank takes 1,000 items"),
        ("rank", {"items": ["a0"], "exclude_seen": True}, "Unknown option 'exclude_seen'"),
        ("search_boost", {"field": "sku} OR *:*"}, "'field' cannot be"),
        ("search_boost", {"k": 501}, "from 1 to 500"),
        ("recommend", {"pin": {"a0": 0}}, "A position must be"),
        ("recommend", {"pin": {"a0": 1, "a1": 1}}, "one position"),
    ],
)
def test_an_option_that_a_placement_lacks_is_refused_by_name(shop, placement, options, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        getattr(shop, placement)(**options)
