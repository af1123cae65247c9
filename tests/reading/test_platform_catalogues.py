"""Synthetic catalogues in the layouts of shop platforms."""

import logging
from datetime import UTC, datetime

import pytest
from log_samples import assert_mentions, save

from indicator import IndicatorError
from indicator.reading.items import read_items

STOCK = {
    "WooCommerce": """SKU,Published,Visibility in catalog,In stock?,Stock,Backorders allowed?
on-untracked,1,visible,1,,0
on-backorder,1,visible,backorder,-2,1
off-sold-out,1,visible,0,0,0
off-draft,-1,visible,1,4,0
off-hidden,1,hidden,1,4,0
""",
    "Shopify": """\
Handle,Status,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,Variant Inventory Policy
cup,active,on-small,shopify,4,deny
cup,,off-large,shopify,0,deny
cup,,on-untracked,,0,deny
cup,,on-backorder,shopify,-1,continue
hat,draft,off-red,shopify,4,deny
hat,,off-blue,shopify,4,deny
""",
    "Shopify, all untracked": "Variant SKU,Variant Inventory Tracker,Variant Inventory Qty\non,,0\n",
    "Magento": """sku,product_online,visibility,qty,is_in_stock
on-simple,1,"Catalog, Search",9.0000,1
on-configurable,1,Catalog,0.0000,1
off-disabled,2,"Catalog, Search",9.0000,1
off-child,1,Not Visible Individually,9.0000,1
off-sold-out,1,Search,0.0000,0
""",
    "Merchant Center": "id\tavailability\non-1\tin_stock\non-2\tpreorder\noff-1\tout of stock\n",
    "schema.org": "id,availability\non,https://schema.org/InStock\noff,https://schema.org/SoldOut\n",
    "underscores": "id,available\non,in_stock\noff,out_of_stock\n",
    "odd counts": "id,available\non-1,3\non-2,10000\noff-1,0\noff-2,-1\n",
    "a partial feed": "id,price,stock\non,2,5\noff,2,0\n",
    "a negative flag": "id,discontinued\non,no\noff,yes\n",
}


def items_of(tmp_path, text):
    return read_items(save(tmp_path / "items.csv", text))


@pytest.mark.parametrize("layout", STOCK)
def test_the_columns_of_a_platform_take_items_off_sale(tmp_path, caplog, layout):
    with caplog.at_level(logging.INFO, "indicator"):
        items = items_of(tmp_path, STOCK[layout])
    on_sale = {item: found["available"] > 0 for item, found in items.items()}
    assert on_sale == {item: item.startswith("on") for item in items}
    assert f"{STOCK[layout].count('off')} of {len(items)} items are off sale, by '" in caplog.text


@pytest.mark.parametrize(("name", "cell"), [("warehouse stock", "0"), ("availability", "ausverkauft")])
def test_a_column_that_looks_like_stock_is_never_passed_over_in_silence(tmp_path, caplog, name, cell):
    assert "available" not in items_of(tmp_path, f"id,{name}\na,{cell}\n")["a"]
    assert_mentions(caplog.text, name, "--items-sql")


def test_stock_and_a_launch_date_both_count(tmp_path):
    text = (
        "id,availability,availability_date\na,preorder,2030-01-01\nb,out_of_stock,2020-01-01\nc,in_stock,\n"
    )
    found = [item["available"] for item in items_of(tmp_path, text).values()]
    assert found == [datetime(2030, 1, 1, tzinfo=UTC), False, True]


def test_commas_part_categories_but_not_titles_or_brands(tmp_path):
    text = (
        'sku,name,brand,categories\na,"Mug, blue","Acme, Inc","Home > Kitchen, Gifts"\nb,Pot,Acme,"A\\, B"\n'
    )
    assert items_of(tmp_path, text) == {
        "a": {"title": "Mug, blue", "brand": "Acme, Inc", "categories": ["Home > Kitchen", "Gifts"]},
        "b": {"title": "Pot", "brand": "Acme", "categories": ["A, B"]},
    }


@pytest.mark.parametrize("cell", ["10.50 USD", "EUR 10.50", '"10,50 kr"', "R$ 10.50"])
def test_a_price_may_name_its_currency(tmp_path, cell):
    assert items_of(tmp_path, f"id,price\na,{cell}\n") == {"a": {"price": 10.5}}


def test_variants_share_their_product_and_rows_of_images_are_no_items(tmp_path):
    text = (
        "Handle,Title,Variant SKU,Variant Price,Image Src\ncup,Cup,S,8,1.jpg\ncup,,L,,2.jpg\ncup,,,,3.jpg\n"
    )
    assert items_of(tmp_path, text) == {
        "S": {"handle": "cup", "title": "Cup", "variant price": 8, "image src": "1.jpg"},
        "L": {"handle": "cup", "title": "Cup", "image src": "2.jpg"},
    }


def test_a_store_view_does_not_replace_the_default_row(tmp_path):
    text = "sku,store_view_code,name,price\na,de,Becher,\na,,Mug,8\n"
    assert items_of(tmp_path, text) == {"a": {"title": "Mug", "price": 8}}


def test_partly_empty_rows_merge_unless_they_conflict(tmp_path):
    assert items_of(tmp_path, "sku,name,price\na,Mug,\na,,8\n") == {"a": {"title": "Mug", "price": 8}}
    with pytest.raises(IndicatorError, match="twice"):
        items_of(tmp_path, "sku,name,price\na,Mug,\na,Cup,8\n")


def test_a_word_among_counts_is_named(tmp_path):
    with pytest.raises(IndicatorError, match=r"line 4.*'soon'"):
        items_of(tmp_path, "id,available\na,1\nb,0\nc,soon\n")
