"""Each way of saving a log gives the clean file's events."""

import bz2
import csv
import gzip
import json
import subprocess
import sys
import zipfile
from collections import Counter
from datetime import datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from log_samples import CLEAN, EVENTS, HEADER, ROWS, as_csv, listed, pairs, save, save_workbook

from indicator import read_events

TABLE = [HEADER, *ROWS]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
TYPED = [[user, item, datetime.fromisoformat(at), action, float(n)] for user, item, at, action, n in ROWS]
COLUMNS = {name: [row[position] for row in TYPED] for position, name in enumerate(HEADER)}

TEXT_FORMS = {
    "commas": CLEAN,
    "semicolons": as_csv(TABLE, delimiter=";"),
    "tabs": as_csv(TABLE, delimiter="\t"),
    "pipes": as_csv(TABLE, delimiter="|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "all quoted": as_csv(TABLE, quoting=csv.QUOTE_ALL),
    "line breaks in quotes": as_csv([[*HEADER, "note"], *([*row, 'one,\n"two"'] for row in ROWS)]),
    "spaces around cells": CLEAN.replace(",", " , "),
    "spaces before quotes": as_csv(TABLE, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of separators": CLEAN.replace("\n", "\n,,,,\n"),
    "a comment and a line of spaces": CLEAN + "# the end\n  \n",
    "title": "Orders, spring 2024\n\n" + CLEAN,
    "title with another separator": "Orders, spring 2024\n" + as_csv(TABLE, delimiter=";"),
    "separator hint": "sep=;\n" + as_csv(TABLE, delimiter=";"),
    "extra columns": as_csv([["", *HEADER, "country"], *(["1", *row, "UK"] for row in ROWS)]),
    "other column order": as_csv([row[::-1] for row in TABLE]),
    "actions in any case": CLEAN.replace("purchase", "PURCHASE", 1).replace("view", "View"),
    "decimal commas": as_csv(TABLE, delimiter=";").replace("1.5", "1,5"),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "repeated header": as_csv([HEADER, ROWS[0]]) + "\ufeff" + as_csv([HEADER, *ROWS[1:]]),
    "repeated header in other words": as_csv([HEADER, ROWS[0], ["User ID", "SKU", "At", "", ""], *ROWS[1:]]),
    "repeated header in quotes": as_csv([HEADER, ROWS[0]])
    + "\ufeff"
    + as_csv([HEADER, *ROWS[1:]], quoting=csv.QUOTE_ALL),
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_a_text_form_gives_the_clean_events(tmp_path, form):
    assert listed(read_events(save(tmp_path / "log.csv", TEXT_FORMS[form]))) == EVENTS


@pytest.mark.parametrize(
    "header",
    [
        "User ID,SKU,Timestamp,event,Quantity",
        "customer_id,product_id,created_at,event_type,qty",
        "visitorid,itemid,timestamp,event,value",
        "customer_id,product_id,date_created,action,product_qty",
        "user_id,item_id,time_stamp,feedback_type,value",
        "userId,movieId,TIME,ACTION,rating",
        "CustomerID,StockCode,InvoiceDate,Action,Quantity",
        "user_id:token,item_id:token,timestamp:float,action:token,rating:float",
    ],
)
def test_usual_headers_need_no_option(tmp_path, header):
    assert listed(read_events(save(tmp_path / "log.csv", f"{header}\n{as_csv(ROWS)}"))) == EVENTS


def test_an_ending_in_capitals_still_tells_the_compression(tmp_path):
    assert listed(read_events(save(tmp_path / "LOG.CSV.GZ", gzip.compress(CLEAN.encode())))) == EVENTS


def test_the_guest_option_says_whether_null_is_a_user(tmp_path):
    path = save(tmp_path / "log.csv", "user,item\n" + "NULL,a\nu,b\n" * 500)
    assert read_events(path, guest="NULL").left_out == {"no user": 500}
    assert len(read_events(path, guest="")) == 1000


def test_the_chosen_columns_are_logged(tmp_path, caplog):
    with caplog.at_level("INFO", "indicator"):
        read_events(save(tmp_path / "log.csv", "Customer,SKU,When\nu,i,2024-01-01\n"))
    assert caplog.messages == [
        "Columns: user 'Customer', item 'SKU'; none for the time, so row order is time"
    ]


def test_options_name_other_headers_in_any_case(tmp_path):
    path = save(tmp_path / "log.csv", "Kunde,Artikel,Wann,Was,Menge\n" + as_csv(ROWS))
    events = read_events(path, user="kunde", item="ARTIKEL", time="Wann", action="Was", value="Menge")
    assert listed(events) == EVENTS


def test_a_usual_spelling_wins_over_a_rare_one(tmp_path):
    path = save(tmp_path / "log.csv", "session_id,user_id,item\ns,u,i\n")
    assert pairs(read_events(path)) == [("u", "i")]


def test_none_switches_a_column_off(tmp_path):
    events = read_events(save(tmp_path / "log.csv", CLEAN), time="none", action="none", value="none")
    assert (events.timed, events.actions, events.value) == (False, ("purchase",), None)
    assert events.time.tolist() == [0, 1, 2]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_the_encoding_option_decodes_the_file(tmp_path, encoding):
    path = save(tmp_path / "log.csv", CLEAN.encode(encoding))
    assert listed(read_events(path, encoding=encoding)) == EVENTS


@pytest.mark.parametrize("separator", [",", "\t"])
def test_a_headerless_file_is_user_item_and_optional_value(tmp_path, separator):
    text = "# from Myrrix\n1,101,5\n1,102\n# more\n2,101,2.5\n".replace(",", separator)
    events = read_events(save(tmp_path / "log.csv", text))
    assert pairs(events) == [("1", "101"), ("1", "102"), ("2", "101")]
    assert events.value.tolist() == [5, 1, 2.5]


def test_a_headerless_file_of_two_columns_keeps_its_first_row(tmp_path):
    events = read_events(save(tmp_path / "log.csv", "u1,iphone\nu2,ipad\n"))
    assert pairs(events) == [("u1", "iphone"), ("u2", "ipad")]


def test_the_first_row_of_a_headerless_file_may_omit_its_value(tmp_path):
    assert read_events(save(tmp_path / "log.csv", "1,101\n2,101,4\n")).value.tolist() == [1, 4]


def test_a_file_without_values_counts_1_beside_one_with_them(tmp_path):
    save(tmp_path / "a.csv", "user,item\nu,a\n")
    save(tmp_path / "b.csv", "user,item,qty\nu,b,3\n")
    assert read_events(tmp_path).value.tolist() == [1, 3]


def test_numbers_name_the_columns_of_a_headerless_file(tmp_path):
    path = save(tmp_path / "log.csv", as_csv(ROWS))
    assert listed(read_events(path, user="1", item="2", time="3", action="4", value="5")) == EVENTS


def test_each_row_left_out_is_counted_under_one_reason(tmp_path):
    rows = ",,2024-01-01,buy,0\nu,,2024-01-01,buy,1\nu,i,2024-01-01,,1\nu,i,,buy,1\n"
    rows += "u,i,2024-01-01,buy,0\nu,i,2024-01-01,buy,-2\n"
    events = read_events(save(tmp_path / "log.csv", "Orders\n" + CLEAN + rows))
    assert listed(events) == EVENTS
    assert events.actions == ("purchase", "view")
    assert events.left_out == {
        "above the header": 1,
        "no user": 1,
        "no item": 1,
        "no action": 1,
        "no time": 1,
        "value of 0 or less": 2,
    }


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234.5", "2"], {}, [1234.5, 2]),
        (["1.234,5", "2"], {}, [1234.5, 2]),
        (["1,234", "2,5"], {}, [1.234, 2.5]),
        (["1,234", "2.5"], {}, [1234, 2.5]),
        (["1,234", "2"], {"decimal_mark": "comma"}, [1.234, 2]),
        (["1,234", "2"], {"decimal_mark": "point"}, [1234, 2]),
        (["$3.50", "4 €"], {}, [3.5, 4]),
        (["\N{MINUS SIGN}1", "2"], {}, [2]),
        (["", "n/a"], {}, [1, 1]),
    ],
)
def test_values_follow_the_decimal_mark_of_their_column(tmp_path, cells, options, values):
    text = as_csv([["user", "item", "value"], *(["u", "i", cell] for cell in cells)])
    assert read_events(save(tmp_path / "log.csv", text), **options).value.tolist() == values


@pytest.mark.parametrize(("ending", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress)])
def test_a_compressed_file_is_read(tmp_path, ending, compress):
    assert listed(read_events(save(tmp_path / f"log.csv.{ending}", compress(CLEAN.encode())))) == EVENTS


def test_a_folder_may_mix_plain_gzip_and_zip_files(tmp_path):
    save(tmp_path / "day-1.csv", as_csv([HEADER, ROWS[0]]))
    save(tmp_path / "day-2.csv.gz", gzip.compress(as_csv([HEADER, ROWS[1]], delimiter=";").encode()))
    with zipfile.ZipFile(tmp_path / "day-10.zip", "w") as archive:
        archive.writestr("export/orders.csv", as_csv([HEADER, ROWS[2]]))
        archive.writestr("__MACOSX/._orders.csv", b"\0\5")
    for clutter in ("_SUCCESS", ".DS_Store", "README.md", "~$orders.xlsx"):
        save(tmp_path / clutter, "not data")
    assert listed(read_events(tmp_path)) == EVENTS


def test_empty_parts_are_skipped_and_parts_with_no_ending_are_read(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "000000_0")
    save(tmp_path / "000001_0", "\n".join(map(json.dumps, RECORDS)))
    for name in "part-2.csv", "part-3.parquet", "part-4.json", "dt=1_$folder$":
        save(tmp_path / name, "")
    assert listed(read_events(tmp_path)) == EVENTS * 2


def test_reading_without_a_query_does_not_load_duckdb(tmp_path):
    program = "import sys, indicator; indicator.read_events(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program, save(tmp_path / "log.csv", CLEAN)])
    assert b"pyarrow" in modules.split()
    assert b"duckdb" not in modules.split()


def test_a_glob_reads_only_its_matches(tmp_path):
    save(tmp_path / "a" / "log.csv", CLEAN)
    save(tmp_path / "a" / "items.txt", "item,title\n")
    assert listed(read_events(f"{tmp_path}/**/*.csv")) == EVENTS


def test_a_file_named_twice_is_read_once(tmp_path):
    assert listed(read_events([save(tmp_path / "log[1].csv", CLEAN), tmp_path])) == EVENTS


def test_partition_folders_are_columns(tmp_path):
    save(tmp_path / "action=buy" / "part-0.csv", "user,item\nu,a\n")
    save(tmp_path / "action=view" / "part-0.csv", "user,item\nu,b\n")
    assert listed(read_events(tmp_path)) == [("u", "a", 0, "buy", None), ("u", "b", 1, "view", None)]


def test_a_date_folder_gives_way_to_the_times_in_the_file(tmp_path):
    save(tmp_path / "date=2020-01-01" / "log.csv", CLEAN)
    assert listed(read_events(tmp_path)) == EVENTS


def test_a_workbook_is_read_below_its_title_and_its_notes_are_counted(tmp_path):
    path = save_workbook(tmp_path / "log.xlsx", Notes=[["Read me"]], Orders=[["Spring"], [], HEADER, *TYPED])
    events = read_events(path)
    assert listed(events) == EVENTS
    assert events.left_out == {"above the header": 1, "on another sheet": 1}


def test_a_workbook_may_have_no_header(tmp_path):
    path = save_workbook(tmp_path / "log.xlsx", Ratings=[[1, 101, 5], [2, 102, 3]])
    assert listed(read_events(path)) == [("1", "101", 0, "purchase", 5), ("2", "102", 1, "purchase", 3)]


def test_every_worksheet_with_a_header_is_read(tmp_path):
    path = save_workbook(tmp_path / "log.xlsx", March=[HEADER, *TYPED[:2]], April=[HEADER, TYPED[2]])
    assert listed(read_events(path)) == EVENTS


@pytest.mark.parametrize(
    "text", ["\n\n".join(map(json.dumps, RECORDS)), json.dumps(RECORDS, indent=2)], ids=["lines", "array"]
)
def test_json_is_read(tmp_path, text):
    assert listed(read_events(save(tmp_path / "log.json", text))) == EVENTS


def test_blank_lines_may_come_before_a_json_array(tmp_path):
    assert listed(read_events(save(tmp_path / "log.json", "\n" + json.dumps(RECORDS)))) == EVENTS


def test_parquet_is_read(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "log.parquet", row_group_size=2)
    assert listed(read_events(tmp_path / "log.parquet")) == EVENTS


TABLES = {
    "arrow": lambda: pa.table(COLUMNS),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas categories": lambda: pd.DataFrame(COLUMNS).astype({"user": "category", "action": "category"}),
    "pandas index": lambda: pd.DataFrame(COLUMNS).set_index(["user", "time"]),
    "pandas objects": lambda: pd.DataFrame(COLUMNS | {"user": ["u1", "Zoë", 17850], "x": [object()] * 3}),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categories": lambda: pl.DataFrame(COLUMNS).cast({"item": pl.Categorical}),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_in_memory_is_read(kind):
    assert listed(read_events(TABLES[kind]())) == EVENTS


def test_events_pass_through():
    events = read_events(pa.table(COLUMNS))
    assert read_events(events) is events


def test_a_log_of_several_chunks_keeps_every_row_in_order(tmp_path):
    count = 1_200_000
    text = "".join(f"u{row % 1009},{row % 7},{1_700_000_000 + row}\n" for row in range(count))
    events = read_events(save(tmp_path / "log.csv", "user,item,time\n" + text))
    assert events.time.tolist() == [(1_700_000_000 + row) * 10**6 for row in range(count)]
    assert pairs(events) == [(f"u{row % 1009}", str(row % 7)) for row in range(count)]


def test_the_raw_retail_log_has_the_events_of_its_cleaned_copy(shared_data):
    raw = read_events(shared_data / "online-retail.csv.gz")
    cleaned = pq.read_table(shared_data / "online-retail.parquet").to_pydict()
    bought = Counter(zip(cleaned["user"], cleaned["item"], cleaned["time"], strict=True))
    read = Counter((user, item, time // 10**6) for user, item, time, *_ in listed(raw))
    assert read <= bought
    assert (bought - read).total() == raw.left_out["returned"]
    assert "12346" not in raw.users.to_pylist()
    assert raw.left_out["no user"] == 135_080
    assert len(raw) + sum(raw.left_out.values()) == 541_909
