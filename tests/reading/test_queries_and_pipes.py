"""--sql and pipes: the way in for every other layout."""

import gzip
import io
import json
import re
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from log_samples import CLEAN, EVENTS, HEADER, ROWS, assert_mentions, listed, pairs, refusal, save

from indicator import IndicatorError, read_events
from indicator.reading.items import read_items
from indicator.settings import InputSettings


def lines(*records):
    return "\n".join(map(json.dumps, records))


def suggested(message):
    return re.search(r'sql "(.*)"\.$', message)[1]


VISIT = {"event_date": "20240310", "event_timestamp": "1710061200000000", "user_pseudo_id": "1.10"}
LOGS = {
    "nested.jsonl": lines(VISIT | {"items": [{"item_id": "007"}, {"item_id": "7"}]}),
    "sessions.jsonl": lines({"session": "1.10", "events": [{"aid": "007", "ts": 1}, {"aid": 7, "ts": 2}]}),
    "ratings.dat": "1.10::007::4::1710061200\n1.10::7::5::1710061200\n",
    "000000_0": "1.10\x01007\x014\x011710061200\n1.10\x017\x015\x011710061200\n",
}


@pytest.mark.parametrize("name", LOGS)
def test_a_log_in_another_layout_reads_with_the_query_that_its_message_gives(tmp_path, name):
    path = save(tmp_path / name, LOGS[name])
    assert pairs(read_events(path, sql=suggested(refusal(path)))) == [("1.10", "007"), ("1.10", "7")]


CATALOGUES = {
    "long.csv": "timestamp,itemid,property,value\n2,a,size,4\n1,a,size,3\n",
    "events.json": lines(
        *[{"entityType": "user", "entityId": "u", "targetEntityId": "a", "properties": {}}] * 30,
        {"entityType": "item", "entityId": "a", "properties": {"size": 4}},
    ),
}


@pytest.mark.parametrize("name", CATALOGUES)
def test_a_catalogue_in_another_layout_reads_with_the_query_that_its_message_gives(tmp_path, name):
    path = save(tmp_path / name, CATALOGUES[name])
    with pytest.raises(IndicatorError) as caught:
        read_items(path)
    assert read_items(path, InputSettings(items_sql=suggested(str(caught.value)))) == {"a": {"size": 4}}


def test_a_query_sees_all_files_with_their_folders_and_keeps_ids_and_order(tmp_path):
    save(tmp_path / "shop=uk" / "a [1].csv", "Orders\n" + CLEAN.replace("17850", "17850.0"))
    (tmp_path / "shop=de").mkdir()
    table = pa.Table.from_pylist([dict(zip(HEADER, row, strict=True)) for row in ROWS])
    pq.write_table(table, tmp_path / "shop=de" / "b [2].parquet")
    query = "SELECT * FROM log WHERE shop = 'uk' OR value > 1.7"
    assert listed(read_events(tmp_path, sql=query)) == [EVENTS[0], *EVENTS]


def test_a_query_may_join_other_files_or_need_none(tmp_path):
    orders = save(tmp_path / "orders.csv", "id,customer\n1,ann\n")
    query = f"SELECT customer, sku FROM log JOIN '{orders}' AS o ON o.id = log.parent"
    assert pairs(read_events(pa.table({"parent": [1], "sku": ["mug"]}), sql=query)) == [("ann", "mug")]
    assert pairs(read_events([], sql="SELECT 'u' AS user, 7 AS item")) == [("u", "7")]


def test_a_query_that_fails_says_why_and_installs_nothing(tmp_path):
    path = save(tmp_path / "log.csv", CLEAN)
    assert_mentions(refusal(path, sql="SELECT colour FROM log"), "--sql", "colour")
    query = "SELECT 'u' AS user, current_setting('autoinstall_known_extensions')::VARCHAR AS item"
    assert pairs(read_events(path, sql=query)) == [("u", "false")]


@pytest.mark.parametrize("content", [CLEAN.encode(), gzip.compress(CLEAN.encode())], ids=["plain", "gzip"])
def test_a_dash_reads_standard_input(monkeypatch, content):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert listed(read_events("-")) == EVENTS
