from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pyarrow as pa
import pytest
from shops import client, command, ids, publish, shop_rows

import indicator
from indicator.targets.target import open_target

ROWS = shop_rows()
ITEMS = sorted({item for _, item, *_ in ROWS})


def on_sale(shop, **options):
    return sorted(ids(shop.recommend(k=200, **options)))


def feed(folder, *lines):
    (folder / "feed.csv").write_text("\n".join(lines), encoding="utf-8")
    return folder / "feed.csv"


@pytest.fixture(scope="module")
def shop(module_target):
    publish(module_target, ROWS, pa.table({"item": ITEMS, "title": ITEMS, "price": [1] * len(ITEMS)}))
    return client(module_target)


def test_a_new_shop_starts_empty_and_serves_its_catalogue(target):
    shop = client(target)
    with pytest.raises(indicator.IndicatorError, match="No model is published"):
        shop.hide("a0")
    shop.update_items([{"item": "a0", "price": 2}, {"item": 7}])
    shop.record("ann", "a0")
    assert [(hit.item, hit.source) for hit in shop.recommend("ann")] == [("7", "backfill")]

    publish(target, ROWS)
    assert on_sale(shop) == ["7", *ITEMS]
    with pytest.raises(indicator.IndicatorError, match="no earlier generation"):
        indicator.rollback(target)


def test_clients_that_come_at_once_create_one_target(target):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda item: client(target).update_items([{"item": item}]), "abcd"))
    assert on_sale(client(target)) == list("abcd")
    assert len(open_target(target, timeout=30).names()) == 1


def test_dicts_tables_and_files_change_only_the_properties_that_they_have(shop, tmp_path):
    shop.update_items([{"item": "a0", "price": 10}, {"item": "a1", "price": "11.5", "title": None}])
    shop.update_items(pa.table({"item": ["a2", "a3"], "price": [12, None]}))
    shop.update_items(feed(tmp_path, "sku,price,title", "a4,14,"))
    assert list(shop.properties(["a0", "a1", "a2", "a3", "a4"]).values()) == [
        {"title": "a0", "price": 10},
        {"price": 11.5},
        {"title": "a2", "price": 12},
        {"title": "a3", "price": 1},
        {"title": "a4", "price": 14},
    ]
    assert on_sale(shop, where={"price": {"min": 10, "max": 14}}) == ["a0", "a1", "a2", "a4"]


def test_stock_takes_an_item_off_sale_and_back_in_dicts_as_in_a_table(shop):
    shop.update_items(pa.table({"item": ["d0", "d1"], "stock": [0, 3]}))
    assert {"d0", "d1"} & set(on_sale(shop)) == {"d1"}
    shop.update_items([{"item": "d0", "stock": 5}, {"item": "d1", "stock": 0}])
    assert {"d0", "d1"} & set(on_sale(shop)) == {"d0"}


def test_a_refused_feed_changes_nothing(shop):
    for rows, message in (
        ([{"item": "b0", "price": 5}, {"item": "b1", "price": "dear"}], "Item 'b1'.*holds number values"),
        ([{"item": "b0", "price": 5}, {"sku": "b1"}], "Row 2 has no key 'item'"),
        ([{"item": "b0", "size": 5}, {"item": "b1", "size": True}], "Item 'b1'.*holds number values"),
    ):
        with pytest.raises(indicator.IndicatorError, match=message):
            shop.update_items(rows)
    assert shop.properties("b0") == {"b0": {"title": "b0", "price": 1}}


def test_an_edit_outlives_a_feed_file_until_its_value_changes(shop, tmp_path):
    shop.update_items(feed(tmp_path, "item,available", "c0,5"))
    shop.update_item("c0", available=0)
    for stock, is_on_sale in (5, False), (40, True), (0, False):
        shop.update_items(feed(tmp_path, "item,available", f"c0,{stock}"))
        assert ("c0" in on_sale(shop)) == is_on_sale


def test_replace_takes_unlisted_items_off_sale_unless_the_feed_looks_cut_off(target, tmp_path):
    catalogue = pa.table({"item": ITEMS[5:], "price": [1] * len(ITEMS[5:])})
    publish(target, ROWS, catalogue)
    shop = client(target)
    with pytest.raises(indicator.IndicatorError, match="leaves out 50 of the 55 items"):
        shop.update_items(feed(tmp_path, "item,price", *(f"{item},2" for item in ITEMS[5:10])), replace=True)
    assert on_sale(shop, where_not={"price": 2}) == ITEMS

    whole = feed(tmp_path, "item,price", "new,", *(f"{item},2" for item in ITEMS[10:]))
    assert command("items", target, whole, "--replace").stdout == "Loaded 51 items, and took 10 off sale.\n"
    publish(target, ROWS, catalogue)
    assert on_sale(shop) == [*ITEMS[10:], "new"]
    assert on_sale(shop, where={"price": 1}) == ITEMS[10:]  # the later file wins

    shop.update_items([{"item": "a0"}, {"item": "a7"}], replace=True, force=True)
    assert on_sale(shop) == ["a0", "a7"]


def test_available_follows_the_stored_properties_and_the_latest_file(target, tmp_path):
    launch = datetime(2999, 1, 1)
    columns = {"stock": [5, 0, 5, 5, 0], "published": [1, 1, 0, 1, 1], "price": [10] * 5}
    items = pa.table({"item": ITEMS[:5], "available": [None] * 3 + [launch] * 2, **columns})
    publish(target, ROWS, items)
    shop, (first, second) = client(target), ITEMS[:2]

    def selling():
        return set(on_sale(shop)) & set(ITEMS[:5])

    shop.update_item(first, stock=0)
    shop.update_item(second, stock=9)
    assert selling() == {second}
    shop.update_items(feed(tmp_path, "item,stock,price", *(f"{item},7,7" for item in ITEMS[:5])))
    assert selling() == {first, second}
    shop.update_items(feed(tmp_path, "item,stock", f"{first},0"))
    shop.update_item(second, price=8)
    assert selling() == {second}

    publish(target, ROWS, items)
    shop = client(target)
    assert selling() == {first}
    assert [own["price"] for own in shop.properties([first, second]).values()] == [10, 8]
