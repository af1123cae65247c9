"""Spark reads regular files as the local reader does, and refuses the rest."""

import gzip
import json
import uuid
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from log_samples import (
    AWKWARD_IDS,
    CLEAN,
    EVENTS,
    HEADER,
    MESSY_ORDERS,
    ROWS,
    as_csv,
    assert_mentions,
    listed,
    micros,
    pairs,
    save,
)
from shops import client, ids
from typer.testing import CliRunner

from indicator import IndicatorError, read_events
from indicator.cli.spark import app as job
from indicator.reading.items import read_items
from indicator.settings import InputSettings
from indicator.spark.reading.items import catalogue_source
from indicator.spark.reading.log import read_log
from indicator.spark.reading.scans import plan_scans
from indicator.spark.session import check_target, session


def read_both_ways(spark, path, **options):
    """Spark's events in order of time, once they are found to equal the local reader's."""
    log = read_log(spark, [str(path)], InputSettings(**options))
    frame = log.frame.where("NOT guest") if "guest" in log.frame.columns else log.frame
    rows = frame.select("user", "item", "time", "action").collect()
    local = read_events(path, **options)
    assert (log.timed, log.left_out, log.events) == (local.timed, local.left_out, len(local))
    if log.timed:
        assert sorted(map(tuple, rows)) == sorted(event[:4] for event in listed(local))
    return sorted(map(tuple, rows), key=lambda row: row[2])


@pytest.fixture
def small_blocks(spark):
    spark.conf.set("spark.sql.files.maxPartitionBytes", 2000)
    yield
    spark.conf.unset("spark.sql.files.maxPartitionBytes")


def test_a_folder_of_regular_forms_gives_the_local_events(spark, tmp_path):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    stamps = pa.array([datetime.fromisoformat(row[2]) for row in ROWS], pa.timestamp("ns"))
    save(tmp_path / "plain [1] é%20.csv", CLEAN + "\n,i,2024-01-01,view,1\nu,i,2024-01-01,view,-1\n")
    save(tmp_path / "excel.csv", "\ufeffOrders\r\n" + CLEAN.replace(",", " ; ").replace("\n", "\r\n"))
    save(tmp_path / "packed.csv.gz", gzip.compress(CLEAN.replace("17850", "17850.0").encode()))
    save(tmp_path / "lines.jsonl", "\ufeff" + "\n".join(map(json.dumps, records)))
    pq.write_table(pa.Table.from_pylist(records).set_column(2, "time", stamps), tmp_path / "typed.parquet")
    save(tmp_path / "_SUCCESS", "")
    assert sorted(read_both_ways(spark, tmp_path)) == sorted(event[:4] for event in EVENTS * 5)


def test_awkward_ids_come_back_exactly_and_files_keep_their_order(spark, tmp_path):
    records = [{"user": name, "item": name} for name in AWKWARD_IDS]
    save(tmp_path / "day-1.csv", as_csv([["user", "item"], *([name, name] for name in AWKWARD_IDS)]))
    save(tmp_path / "day-2.jsonl", "\n".join(map(json.dumps, records)))
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "day-10.parquet")
    rows = read_both_ways(spark, f"{tmp_path}/day-*")
    assert [row[:2] for row in rows] == [(name, name) for name in AWKWARD_IDS * 3]


def test_a_headerless_file_cut_into_blocks_keeps_its_row_order(spark, small_blocks, tmp_path):
    path = save(tmp_path / "log.csv", "# pairs\n" + "".join(f"1,{number}\n" for number in range(1000)))
    assert [row[1] for row in read_both_ways(spark, path)] == [str(number) for number in range(1000)]


def test_options_folders_and_other_files_settle_cells_as_they_do_locally(spark, tmp_path):
    save(tmp_path / "action=buy" / "a.csv", "Kunde,item,time\nZoë,i,01/02/2024 10:00\n".encode("cp1252"))
    save(tmp_path / "action=view" / "b.csv", "Kunde,item,time\nu,i,01/13/2024 10:00\n")
    rows = read_both_ways(spark, tmp_path, user="Kunde", encoding="cp1252", time_zone="Europe/Berlin")
    assert rows == [("Zoë", "i", micros(2024, 1, 2, 9), "buy"), ("u", "i", micros(2024, 1, 13, 9), "view")]


def test_typed_parquet_columns_give_the_local_events(spark, tmp_path):
    written = spark.sql("SELECT 'u' user, 7 item, timestamp'2024-03-15 14:05:00Z' time, 1.5 value")
    written.write.parquet(str(tmp_path / "from-spark"))
    columns = {
        "user": pa.array([2**64 - 1], pa.uint64()),
        "item": pa.array(["a"]).dictionary_encode(),
        "time": pa.array([datetime(2024, 3, 15, 16)], pa.timestamp("ms")),
    }
    pq.write_table(pa.table(columns), tmp_path / "from-arrow.parquet")
    assert read_both_ways(spark, tmp_path, time_zone="Europe/Berlin") == [
        ("u", "7", micros(2024, 3, 15, 14, 5), "purchase"),
        ("18446744073709551615", "a", micros(2024, 3, 15, 15), "purchase"),
    ]


def test_a_date_and_a_time_column_are_joined_and_guests_left_out(spark, tmp_path):
    path = save(tmp_path / "log.csv", "user,item,Date,Time\nu,i,2024-03-15,14:05\n0,i,2024-03-15,14:06\n")
    assert read_both_ways(spark, path, guest="0") == [("u", "i", micros(2024, 3, 15, 14, 5), "purchase")]


def test_a_parquet_column_may_have_a_dot_in_its_name(spark, tmp_path):
    pq.write_table(pa.table({"user.id": ["u"], "item.id": ["a"]}), tmp_path / "log.parquet")
    assert [row[:2] for row in read_both_ways(spark, tmp_path)] == [("u", "a")]


def test_orders_returns_and_stray_rows_are_cleaned_as_they_are_locally(spark, tmp_path):
    path = save(tmp_path / "orders.csv", MESSY_ORDERS)
    assert len(read_both_ways(spark, path)) == 12
    guests = read_log(spark, [str(path)], InputSettings()).frame.where("guest AND item NOT LIKE 'sold%'")
    local = read_events(path).guests
    wanted = sorted((*pair, order) for pair, order in zip(pairs(local), local.order.tolist(), strict=True))
    assert sorted(map(tuple, guests.select("user", "item", "order").collect())) == wanted


def test_empty_parts_are_skipped_and_parts_with_no_ending_are_read(spark, tmp_path):
    records = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "000000_0")
    save(tmp_path / "000001_0", "\n".join(map(json.dumps, records)))
    save(tmp_path / "000002_0.gz", gzip.compress(b""))
    save(tmp_path / "dt=1_$folder$", "")
    assert len(read_both_ways(spark, tmp_path)) == 6


@pytest.mark.parametrize("marker", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
def test_the_folder_of_a_table_is_refused(spark, tmp_path, marker):
    save(tmp_path / "dt=1" / "part-0.csv", CLEAN)
    save(tmp_path / marker, "{}")
    with pytest.raises(IndicatorError, match=r"deleted rows.*--sql"):
        read_log(spark, [str(tmp_path)], InputSettings())


def test_planning_takes_no_more_calls_to_the_jvm_for_more_files(spark, tmp_path, monkeypatch):
    client, calls = spark.sparkContext._gateway._gateway_client, []
    send = client.send_command
    for number in range(200):
        save(tmp_path / f"part-{number}.csv", CLEAN)
    monkeypatch.setattr(client, "send_command", lambda *a, **k: calls.append(a[0]) or send(*a, **k))
    _, files = plan_scans(spark, [str(tmp_path)], InputSettings())
    assert len(files) == 200
    assert sum(call.startswith("c") for call in calls) < 400


def test_a_query_shapes_files_and_names_the_tables_of_a_catalogue(spark, tmp_path):
    table = f"products_{uuid.uuid4().hex}"
    products = spark.sql("SELECT '007' sku, 'mug' name, 0 stock UNION SELECT '7', 'lamp', 3")
    products.write.saveAsTable(table, path=str(tmp_path / "table"))
    query = f"SELECT user, name AS item, time FROM log JOIN {table} ON item = sku"
    settings = InputSettings(sql=query, items_sql=f"SELECT * FROM {table}")
    log = read_log(spark, [str(save(tmp_path / "log.csv", CLEAN))], settings)
    assert sorted(map(tuple, log.frame.collect())) == [
        ("17850", "lamp", "purchase", micros(2024, 4, 25, 23, 15)),
        ("u1", "mug", "purchase", micros(2024, 3, 15, 10, 5)),
    ]
    items = read_items(catalogue_source(spark, None, settings, tmp_path))
    assert {item: found["available"] for item, found in items.items()} == {"007": False, "7": True}
    with pytest.raises(IndicatorError, match=r"--sql.*nowhere"):
        read_log(spark, [], InputSettings(sql="SELECT * FROM nowhere"))


def test_a_catalogue_is_fetched_through_the_file_systems_of_spark(spark, tmp_path):
    path = save(tmp_path / "remote" / "items.csv.gz", gzip.compress(b"item,title\n7,Lamp\n"))
    source = catalogue_source(spark, f"file://{path}", InputSettings(), tmp_path / "copies")
    assert read_items(source) == {"7": {"title": "Lamp"}}


def test_the_job_takes_its_config_and_catalogue_through_spark_and_its_log_from_a_table(spark, tmp_path):
    table = f"sales_{uuid.uuid4().hex}"
    sales = [(f"c{user}", item) for user in range(9) for item in (["a", "b"] if user % 2 else ["c", "d"])]
    spark.createDataFrame(sales, "who string, sku string").write.saveAsTable(table, path=str(tmp_path / "t"))
    config = save(tmp_path / "shop.toml", '[input]\nuser = "who"\n')
    items = save(tmp_path / "items.csv", "sku,stock\na,1\nb,1\nc,0\nd,1\n")
    options = [
        "--config",
        f"file://{config}",
        "--items",
        f"file://{items}",
        "--sql",
        f"SELECT * FROM {table}",
    ]
    result = CliRunner().invoke(
        job, ["--to", str(tmp_path / "shop"), "--plain", *options], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    assert ids(client(str(tmp_path / "shop")).recommend("c1")) == ["d"]
    assert spark.range(3).count() == 3


def test_the_session_of_a_caller_is_used_and_spark_connect_is_refused(spark, monkeypatch):
    assert session() is spark
    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    with pytest.raises(IndicatorError, match="Spark Connect"):
        session()


@pytest.mark.parametrize(
    ("target", "mode"), [("dbfs:/x", None), ("s3a://b/x", "client"), ("shop", "cluster")]
)
def test_a_target_that_would_be_lost_is_refused(target, mode):
    check_target("https://solr.example/solr/shop", mode)
    with pytest.raises(IndicatorError, match="Solr URL"):
        check_target(target, mode)


def test_utf_16_is_refused(spark, tmp_path):
    path = save(tmp_path / "log.csv", CLEAN.encode("utf-16"))
    with pytest.raises(IndicatorError, match="does not read 'utf-16' text"):
        read_log(spark, [str(path)], InputSettings(encoding="utf-16"))


REFUSED = {
    "log.xlsx": ("PK", ["'.xlsx'", "indicator train"]),
    "log.zip": ("PK", ["'.zip'", "indicator train"]),
    "array.json": ('[{"user": "u", "item": "i"}]', ["JSON array", "indicator train"]),
    "breaks.csv": ('user,item\nu,"a\nb"\n', ["line breaks", "indicator train"]),
    "at 10:00.csv": (CLEAN, ["colon", "Rename"]),
    "guests.csv": ("user,item\n" + "\\N,a\nu,b\n" * 500, ["guests", "--guest"]),
    "empty.csv": ("", ["holds no data"]),
    "ragged.csv": ("user,item\nu,i\nu,i,x\n", ["3 cells, not 2"]),
    "dates.csv": ("user,item,time\nu,i,01/02/2024\n", ["01/02/2024", "--time-format"]),
    "merged.csv": ("user,item\n7,a\n7.0,b\n", ["'7.0' and '7'"]),
    "bytes.csv": (CLEAN.encode("cp1252"), ["--encoding"]),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-20], ["truncated"]),
}


@pytest.mark.parametrize("name", REFUSED)
def test_other_forms_and_faults_are_refused(spark, tmp_path, name):
    content, parts = REFUSED[name]
    with pytest.raises(IndicatorError) as caught:
        read_log(spark, [str(save(tmp_path / name, content))], InputSettings())
    assert_mentions(str(caught.value), name, *parts)
