"""Items with few or no events, which are known by their titles and categories."""

import pyarrow as pa
import pytest
from shops import START, client, ids, publish, shop_rows, table

import indicator

NOUNS = dict(zip("abcdef", ["mug", "lamp", "緑茶", "กระเป๋า", "кружка", "किताब"], strict=True))


def title(letter, detail):
    """In the scripts that have no spaces, the noun is only part of a run."""
    return {"c": f"宇治の{NOUNS['c']}{detail}", "d": f"{NOUNS['d']}สี{detail}"}.get(
        letter, f"{NOUNS[letter]} {detail}"
    )


SOLD = [
    {"item": f"{letter}{digit}", "title": title(letter, f"x{letter}{digit}"), "tags": [f"aisle {letter}"]}
    for letter in NOUNS
    for digit in range(10)
]
NEW = [{"item": f"new {letter}", "title": title(letter, f"y{letter}").upper()} for letter in NOUNS]
OTHERS = [
    {"item": "untitled", "tags": ["aisle b"]},
    {"item": "unlike any", "title": "Anvil"},
    {"item": "sold once", "title": "Tall mug"},
    {"item": "misnamed", "tags": ["aisle a"]},
]
ROWS = [*shop_rows(), ("u1", "sold once", START, "purchase")]
ROWS += [(f"u{user}", "misnamed", START, "purchase") for user in range(4, 300, 6)]


def catalogue(*parts):
    return pa.Table.from_pylist([{"title": None, "tags": None} | row for part in parts for row in part])


def groups(hits):
    return {hit.item[0] for hit in hits if len(hit.item) == 2 and hit.source == "indicators"}


@pytest.fixture(scope="module")
def shop(module_target):
    publish(module_target, ROWS, catalogue(SOLD, NEW, OTHERS))
    shop = client(module_target)
    shop.update_items([{"item": f"late {letter}", "title": title(letter, "z")} for letter in NOUNS])
    return shop


@pytest.mark.parametrize("letter", NOUNS)
@pytest.mark.parametrize("age", ["new", "late"])
def test_an_item_with_no_events_has_neighbours_and_counts_in_a_history_and_a_cart(shop, age, letter):
    item = f"{age} {letter}"
    for hits in shop.similar(item, k=7), shop.recommend(history=[item], k=5), shop.together(item, k=5):
        assert groups(hits) == {letter}
        assert item not in ids(hits)


def test_a_new_item_is_in_its_neighbours_lists_but_does_not_lead_them(shop):
    lists = [ids(shop.similar(f"b{digit}", k=12)) for digit in range(10)]
    assert all("new b" in found[2:] for found in lists)


def test_a_category_stands_in_for_a_title_and_an_unlike_item_gets_backfill(shop):
    assert groups(shop.similar("untitled", k=8)) == {"b"}
    assert {hit.source for hit in shop.similar("unlike any")} == {"backfill"}


def test_events_take_over_from_the_title(shop):
    assert groups(shop.similar("sold once", k=3)) == {"a"}
    assert groups(shop.similar("misnamed", k=5)) == {"e"}


def test_rules_and_reasons_hold_for_an_item_that_came_after_training(shop):
    hits = shop.similar("late a", k=3, where={"tags": "aisle a"}, exclude="a0", explain=True)
    assert groups(hits) == {"a"}
    assert "a0" not in ids(hits)
    assert all(hit.reasons for hit in hits)


def test_a_catalogue_leaves_the_lists_for_sold_items_as_they_were(shop, tmp_path):
    publish(tmp_path / "bare", ROWS)
    bare = client(tmp_path / "bare")
    for user in "u0", "u1", "u2":
        assert ids(shop.recommend(user, backfill="none")) == ids(bare.recommend(user, backfill="none"))


def test_the_next_training_takes_in_the_stored_catalogue_also_with_clusters(target):
    client(target).update_items(catalogue(SOLD, NEW))
    indicator.publish(indicator.train(table(ROWS), clusters=3), target)
    shop = client(target)
    assert groups(shop.similar("new a", k=5, probe=1)) == {"a"}
    assert "new a" in ids(shop.similar("a0"))
