"""Spark reads regular files as the local reader does, and refuses the rest."""

import gzip
import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from log_samples import (
    AWKWARD_IDS,
    CLEAN,
    EVENTS,
    HEADER,
    ROWS,
    as_csv,
    assert_mentions,
    listed,
    micros,
    save,
)

from indicator import IndicatorError, read_events
from indicator.reading.options import InputSettings
from indicator.spark.reading.log import read_log


def read_both_ways(spark, path, **options):
    """Spark's events in order of time, once they are found to equal the local reader's."""
    log = read_log(spark, [str(path)], InputSettings(**options))
    rows = log.frame.select("user", "item", "time", "action").collect()
    local = read_events(path, **options)
    assert (log.timed, log.left_out) == (local.timed, local.left_out)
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


def test_utf_16_is_refused(spark, tmp_path):
    path = save(tmp_path / "log.csv", CLEAN.encode("utf-16"))
    with pytest.raises(IndicatorError, match="does not read 'utf-16' text"):
        read_log(spark, [str(path)], InputSettings(encoding="utf-16"))


REFUSED = {
    "log.xlsx": ("", ["'.xlsx'", "indicator train"]),
    "log.zip": ("", ["'.zip'", "indicator train"]),
    "array.json": ('[{"user": "u", "item": "i"}]', ["JSON array", "indicator train"]),
    "breaks.csv": ('user,item\nu,"a\nb"\n', ["line breaks", "indicator train"]),
    "widths.csv": ("1,2,3\n1,4\n", ["different widths", "indicator train"]),
    "at 10:00.csv": (CLEAN, ["colon", "Rename"]),
    "guests.csv": ("user,item\n" + "\\N,a\nu,b\n" * 500, ["guests", "--guest"]),
    "empty.csv": ("", ["is empty"]),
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
