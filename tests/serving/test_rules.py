from collections import Counter
from datetime import UTC, date, datetime, timedelta
from functools import partial

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shops import DAY, START, client, ids, publish, shop_rows

import indicator

NOW = datetime.now(UTC)
HISTORY = ["a0", "b0"]
SOLD = [f"{letter}{digit}" for letter in "abcdef" for digit in range(10)]
UNSOLD = ["n1", "n2", "n3"]
CATALOGUE = {
    item: {
        "title": f"Item <{item}>",
        "category": f"aisle {item[0]}",
        "tags": ["sale", "a b, ${c}"][: number % 3],
        "price": -2.5 + number * 7 % 63,
        "fragile": number % 4 != 0,
        "added": datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number),
        "available": NOW + timedelta(days=1 if item == "a5" else -1),
        "expires": NOW + timedelta(days=-1 if item in ("a6", "n3") else 1),
    }
    for number, item in enumerate(SOLD + UNSOLD)
}
ROWS = shop_rows() + [(f"late{n}", "f9", START + 100 * DAY, "purchase") for n in range(9)]
RULES = [
    ("category", "aisle a", lambda value: value == "aisle a"),
    ("category", ["aisle b", "aisle n"], lambda value: value in ("aisle b", "aisle n")),
    ("category", [], lambda value: False),
    ("category", [f"no {n}" for n in range(3_000)] + ["aisle c"], lambda value: value == "aisle c"),
    ("tags", "a b, ${c}", lambda value: "a b, ${c}" in value),
    ("price", {"max": 20}, lambda value: value <= 20),
    ("price", {"min": None, "max": 20}, lambda value: value <= 20),
    ("price", {"min": -2.5, "max": 4.5}, lambda value: -2.5 <= value <= 4.5),
    ("price", {"min": 1e-7}, lambda value: value > 0),
    ("price", [4.5, "11.5"], lambda value: value in (4.5, 11.5)),
    ("fragile", True, lambda value: value),
    ("fragile", "false", lambda value: not value),
    (
        "added",
        {"min": date(2024, 1, 20), "max": "2024-02-10"},
        lambda value: 20 <= value.timetuple().tm_yday <= 41,
    ),
]
some_rules = st.lists(st.sampled_from(RULES), max_size=2, unique_by=lambda rule: rule[0])


@pytest.fixture(scope="module")
def shop(module_target):
    items = pa.Table.from_pylist([{"item": item, **values} for item, values in CATALOGUE.items()])
    publish(module_target, ROWS, items, indicators=12)
    return client(module_target)


@given(some_rules, some_rules, st.sampled_from([HISTORY, []]))
def test_rules_only_take_items_out_of_the_full_list(shop, required, forbidden, history):
    def passes(item):
        holds = [[test(CATALOGUE[item][name]) for name, _, test in rules] for rules in (required, forbidden)]
        return all(holds[0]) and not any(holds[1])

    where, where_not = ({name: wanted for name, wanted, _ in rules} for rules in (required, forbidden))
    wanted = [hit for hit in shop.recommend(history=history, k=100) if passes(hit.item)]
    assert shop.recommend(history=history, k=15, where=where, where_not=where_not) == wanted[:15]


def test_the_full_list_has_unsold_items_and_none_that_is_expired_or_not_yet_available(shop):
    assert set(ids(shop.recommend(history=HISTORY, k=100))) == set(CATALOGUE) - {"a5", "a6", "n3", *HISTORY}


def test_a_category_with_no_sales_is_backfilled_from_inside_the_filter(shop):
    for hits in (
        shop.recommend("nobody", where={"category": "aisle n"}),
        shop.similar("a0", where={"category": "aisle n"}),
    ):
        assert [(hit.item, hit.source) for hit in hits] == [("n1", "backfill"), ("n2", "backfill")]


@pytest.mark.parametrize("history", [HISTORY, [f"unknown{n}" for n in range(900)] + HISTORY])
def test_a_boost_multiplies_the_score(shop, history):
    boost = {"category": {"aisle a": 3, "aisle b": 0.001}, "fragile": {True: 2}}
    wanted = {
        hit.item: hit.score * {"a": 3, "b": 0.001}.get(hit.item[0], 1) * (1 + CATALOGUE[hit.item]["fragile"])
        for hit in shop.recommend(history=history, k=100, backfill="none")
    }
    boosted = shop.recommend(history=history, k=100, backfill="none", boost=boost)
    assert {hit.item: hit.score for hit in boosted} == pytest.approx(wanted, rel=1e-5)
    assert [hit.score for hit in boosted] == sorted((hit.score for hit in boosted), reverse=True)


@pytest.mark.parametrize(("factor", "total"), [(1e6, 1e12), (1e-6, 1e-12)])
def test_many_large_boosts_on_one_item_leave_finite_scores(target, factor, total):
    sold = sorted({row[1] for row in ROWS})
    publish(target, ROWS, pa.table({"item": sold, "tags": ["|".join("abcdefghi")] * len(sold)}))
    ask = partial(client(target).recommend, history=HISTORY, k=30, backfill="none")
    wanted = {hit.item: hit.score * total for hit in ask()}
    boosted = ask(boost={"tags": dict.fromkeys("abcdefghi", factor)})
    assert {hit.item: hit.score for hit in boosted} == pytest.approx(wanted, rel=1e-5, abs=0)


def test_a_boost_holds_on_backfill(shop):
    boost = {"category": {"aisle n": 1_000}}
    assert ids(shop.recommend(k=2, boost=boost)) == ["n1", "n2"]
    assert ids(shop.recommend(k=2, boost=boost, backfill="-added")) == ["n2", "n1"]


@pytest.mark.parametrize("cap", [1, 2])
def test_a_cap_per_value_keeps_the_best_of_each(shop, cap):
    taken, wanted = Counter(), []
    for hit in shop.recommend(history=HISTORY, k=100):
        taken[hit.item[0]] += 1
        wanted += [hit] if taken[hit.item[0]] <= cap else []
    assert shop.recommend(history=HISTORY, k=10, max_per={"category": cap}) == wanted[:10]
    assert shop.recommend(history=HISTORY, k=3, offset=3, max_per={"category": cap}) == wanted[3:6]


def test_backfill_can_be_trending_or_ordered_by_a_property(shop):
    offered = set(CATALOGUE) - {"a5", "a6", "n3"}
    by_price = sorted(offered, key=lambda item: (CATALOGUE[item]["price"], item))
    assert ids(shop.recommend(k=100, backfill="price")) == by_price
    assert ids(shop.recommend(k=3, backfill="-added")) == ["n2", "n1", "f9"]
    assert shop.recommend(backfill="trending")[0].item == "f9"
    assert "f9" not in ids(shop.recommend(backfill="popular"))


def test_hits_carry_the_chosen_properties(shop):
    for hit in shop.recommend(history=HISTORY, properties=["Title", "price", "added"]):
        assert hit.properties == {name: CATALOGUE[hit.item][name] for name in ("title", "price", "added")}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"where": {"colour": "red"}}, "Unknown property 'colour'. Known properties: 'added', 'available'"),
        ({"boost": {"colour": {"red": 2}}}, "Unknown property 'colour'"),
        ({"max_per": {"colour": 1}}, "Unknown property 'colour'"),
        ({"max_per": {"category": None}}, "A cap in max_per must be"),
        ({"backfill": "colour"}, "Unknown property 'colour'"),
        ({"backfill": "title"}, "number or a date"),
        ({"where": {"price": "cheap"}}, "holds number values"),
        ({"where": {"price": {"below": 3}}}, "'min', 'max' or both"),
        ({"where": {"price": list(range(201))}}, "may have 200 rules"),
        ({"where_not": {"price": {"min": 30, "max": 5}}}, "'min' above its 'max'"),
        ({"where": "price < 3"}, "must be a mapping"),
        ({"boost": {"category": {"aisle a": -1}}}, "A boost is a multiplier"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(shop, rule, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        shop.recommend(history=HISTORY, **rule)
