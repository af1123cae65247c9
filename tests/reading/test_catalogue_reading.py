"""A catalogue's ids agree with the log's, and each property has one type."""

import json
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from log_samples import AWKWARD_IDS, as_csv, assert_mentions, save, save_workbook

from indicator import IndicatorError
from indicator.reading.items import read_items
from indicator.settings import InputSettings

ITEMS = {
    "007": {"title": "Café mug", "price": 9.5, "tags": ["kitchen", "gifts"], "new": True},
    "7": {"title": "Lamp", "price": 1250.75, "tags": ["home"], "new": False},
}
RECORDS = [{"item": item, **properties} for item, properties in ITEMS.items()]
CLEAN = "item,title,price,tags,new\n007,Café mug,9.5,kitchen|gifts,true\n7,Lamp,1250.75,home,false\n"
TEXT_FORMS = {
    "clean": CLEAN,
    "from Excel": "\ufeff" + CLEAN.replace("\n", "\r\n").replace("true", "TRUE"),
    "decimal commas": CLEAN.replace(",", ";").replace("9.5", "9,50 €").replace("1250.75", "1.250,75 €"),
    "title and empty rows": "Our range\n\n" + CLEAN + ",,,,\n",
    "other headers": CLEAN.replace("item,title,price", "SKU,Product Name,Price"),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
    "no-break spaces": CLEAN.replace("Café mug", "Café\xa0mug"),
    "separators at line ends": CLEAN.replace("\n", ",\n"),
    "padded title": "Our range,,,,\n,,,,\n" + CLEAN,
    "index of pandas": "," + CLEAN.replace("\n007", "\n0,007").replace("\n7", "\n1,7"),
    "a row twice": CLEAN + "7,Lamp,1250.75,home,false\n",
}


def column(tmp_path, name, cells):
    text = as_csv([["item", name], *enumerate(cells)])
    return list(read_items(save(tmp_path / "items.csv", text)).values())


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_a_text_form_gives_the_clean_items(tmp_path, form):
    assert read_items(save(tmp_path / "items.csv", TEXT_FORMS[form])) == ITEMS


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_a_table_in_memory_gives_the_clean_items(table):
    assert read_items(table(RECORDS)) == ITEMS


def test_json_lines_give_the_clean_items(tmp_path):
    assert read_items(save(tmp_path / "items.jsonl", "\n".join(map(json.dumps, RECORDS)))) == ITEMS


def test_a_workbook_gives_the_clean_items(tmp_path):
    rows = [
        list(RECORDS[0]),
        ["007", "Café mug", 9.5, "kitchen|gifts", True],
        [7, "Lamp", 1250.75, "home", False],
    ]
    assert read_items(save_workbook(tmp_path / "items.xlsx", Items=rows)) == ITEMS


def test_ids_follow_the_rule_of_logs(tmp_path):
    text = as_csv([["item"], [" 17850.0 "], *([item] for item in AWKWARD_IDS)])
    assert list(read_items(save(tmp_path / "items.csv", text))) == ["17850", *AWKWARD_IDS]


def test_beside_an_id_a_product_column_is_a_property(tmp_path):
    assert read_items(save(tmp_path / "items.csv", "id,product\n1,Mug\n")) == {"1": {"product": "Mug"}}


def test_a_cell_spelled_like_a_header_does_not_make_its_row_the_header(tmp_path):
    path = save(tmp_path / "items.csv", ",item,kind\n0,a,product\n1,b,service\n")
    assert read_items(path) == {"a": {"kind": "product"}, "b": {"kind": "service"}}


def test_a_title_may_be_spelled_like_a_header(tmp_path):
    assert read_items(save(tmp_path / "items.csv", "Product\n" + CLEAN)) == ITEMS


def test_the_decimal_mark_of_a_log_leaves_the_numbers_of_a_workbook_alone(tmp_path):
    path = save_workbook(tmp_path / "items.xlsx", Items=[["item", "price"], ["a", 9.5], ["b", 1.234]])
    items = read_items(path, InputSettings(decimal_mark="comma"))
    assert items == {"a": {"price": 9.5}, "b": {"price": 1.234}}


def test_the_zero_date_of_mysql_is_no_date(tmp_path):
    found = column(tmp_path, "expires", ["0000-00-00", "2024-03-15"])
    assert found == [{}, {"expires": datetime(2024, 3, 15, tzinfo=UTC)}]


def test_the_item_option_names_the_ids_only_if_the_catalogue_has_that_column(tmp_path):
    path = save(tmp_path / "items.csv", "item,ref\n1,a\n")
    assert list(read_items(path, InputSettings(item="ref"))) == ["a"]
    assert list(read_items(path, InputSettings(item="StockCode"))) == ["1"]


@pytest.mark.parametrize(
    ("name", "cells", "values"),
    [
        ("size", ["10", "12"], [10, 12]),
        ("size", ["10", "10.5"], [10.0, 10.5]),
        ("size", ["10", "XL"], ["10", "XL"]),
        ("zip", ["01234", "56789"], ["01234", "56789"]),
        ("title", ["1984", "A|B"], ["1984", "A|B"]),
        ("organic", ["Yes", "no"], [True, False]),
        ("added", ["2024-03-15"], [datetime(2024, 3, 15, tzinfo=UTC)]),
        ("available", ["0", "12"], [0, 12]),
        ("available", ["In stock", "out of stock"], [True, False]),
        ("available", ["15/03/2024"], [datetime(2024, 3, 15, tzinfo=UTC)]),
        ("expires", ["1710460800"], [datetime(2024, 3, 15, tzinfo=UTC)]),
    ],
)
def test_a_column_takes_the_one_type_that_fits_every_cell(tmp_path, name, cells, values):
    found = [properties[name] for properties in column(tmp_path, name, cells)]
    assert found == values
    assert list(map(type, found)) == list(map(type, values))


def test_an_empty_cell_gives_no_property(tmp_path):
    assert column(tmp_path, "price", ["2", "", "n/a"]) == [{"price": 2}, {}, {}]


@pytest.mark.parametrize(("header", "name"), [("Valid From", "available"), ("expiry_date", "expires")])
def test_usual_spellings_of_the_special_dates_are_renamed(tmp_path, header, name):
    assert column(tmp_path, header, ["2024-03-15"]) == [{name: datetime(2024, 3, 15, tzinfo=UTC)}]


def test_a_property_has_one_type_across_files(tmp_path):
    save(tmp_path / "a.csv", "item,size\n1,10\n")
    save(tmp_path / "b.csv", "item,size,colour\n2,XL,red\n")
    assert read_items(tmp_path) == {"1": {"size": "10"}, "2": {"size": "XL", "colour": "red"}}


BAD_FILES = {
    "no ids": ("ref,title\n1,Mug\n", ["'ref', 'title'", "--catalogue-id"]),
    "two different rows": ("item,price\n1,2\n1,3\n", ["'1'", "twice", "'price'"]),
    "a row without an id": ("item,title\n1,Mug\n,Lamp\n", ["line 3", "no item id"]),
    "totals": ("item,title,price\n1,Mug,2\nTotal,,2\n", ["line 3", "totals"]),
    "a price in words": ("item,price\n1,2\n2,ask\n", ["line 3", "'price'", "'ask'"]),
    "decimals or thousands": ("item;price\n1;1.250\n", ["line 2", "--decimal-mark"]),
    "day or month first": ("item,expires\n1,01/02/2024\n", ["line 2", "--time-format"]),
    "one name twice": ("item,Colour,colour\n1,a,b\n", ["'Colour'", "'colour'", "Rename"]),
    "only a header": ("item,title\n", ["no items"]),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_catalogue_is_explained(tmp_path, fault):
    text, parts = BAD_FILES[fault]
    with pytest.raises(IndicatorError) as caught:
        read_items(save(tmp_path / "items.csv", text))
    assert_mentions(str(caught.value), "items.csv", *parts)


@pytest.mark.parametrize("name", ["online-retail.items.csv", "movietweetings.items.csv"])
def test_a_real_catalogue_has_the_ids_and_titles_that_pandas_finds(shared_data, name):
    frame = pd.read_csv(shared_data / name, dtype=str, keep_default_na=False)
    titles = {item: found.get("title", "") for item, found in read_items(shared_data / name).items()}
    assert titles == dict(zip(frame["item"], frame["title"].str.strip().str.normalize("NFC"), strict=True))
