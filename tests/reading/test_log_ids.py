"""Ids are text, and different ids stay different."""

import json
import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import AWKWARD_IDS, as_csv, pairs, refusal, save, save_workbook

from indicator import read_events

ANY_ID = st.text(st.characters(codec="utf-8"), min_size=1, max_size=12)
CSV_ID = st.text("ab 07é,;|\t\n\"'#\\", max_size=8).map(lambda middle: f"<{middle}>")


def save_pairs(path, rows):
    records = [{"user": user, "item": item} for user, item in rows]
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path)
    elif path.suffix == ".jsonl":
        save(path, "\n".join(json.dumps(record, ensure_ascii=False) for record in records))
    else:
        save(path, as_csv([("user", "item"), *rows]))
    return path


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.parquet"])
def test_awkward_ids_come_back_exactly(tmp_path, name):
    rows = list(zip(AWKWARD_IDS, reversed(AWKWARD_IDS), strict=True))
    assert pairs(read_events(save_pairs(tmp_path / name, rows))) == rows


@pytest.mark.parametrize("name", ["log.jsonl", "log.parquet"])
@given(rows=st.lists(st.tuples(ANY_ID, ANY_ID), min_size=1, max_size=8))
def test_any_unicode_id_comes_back_exactly_and_items_sort_by_code_point(tmp_path_factory, name, rows):
    events = read_events(save_pairs(tmp_path_factory.mktemp("ids") / name, rows))
    assert pairs(events) == rows
    assert events.items.to_pylist() == sorted({item for _, item in rows})


@given(rows=st.lists(st.tuples(CSV_ID, CSV_ID), min_size=1, max_size=8), separator=st.sampled_from(",;|\t"))
def test_ids_with_separators_and_quotes_survive_csv(tmp_path_factory, rows, separator):
    text = as_csv([("user", "item"), *rows], delimiter=separator)
    assert pairs(read_events(save(tmp_path_factory.mktemp("ids") / "log.csv", text))) == rows


def test_csv_ids_are_trimmed_and_whole_numbers_lose_their_point(tmp_path):
    path = save(tmp_path / "log.csv", "user,item\n17850.0, a \n12.00,1.50\n007.0,v1.0\n")
    assert pairs(read_events(path)) == [("17850", "a"), ("12", "1.50"), ("007.0", "v1.0")]


def test_two_files_may_spell_a_whole_number_differently(tmp_path):
    save(tmp_path / "a.csv", "user,item\n7,a\n")
    save(tmp_path / "b.csv", "user,item\n7.0,a\n")
    assert read_events(tmp_path).users.to_pylist() == ["7"]


def test_typed_text_is_neither_trimmed_nor_shortened():
    rows = [(" a", "7.0"), ("a", "7")]
    assert pairs(read_events(pd.DataFrame(rows, columns=["user", "item"]))) == rows


@pytest.mark.parametrize("name", ["log.csv", "log.jsonl", "log.parquet"])
def test_long_numbers_never_pass_through_floats(tmp_path, name):
    path = save_pairs(tmp_path / name, [(2**53 + 1, 2**63 - 1), (None, 1)])
    assert pairs(read_events(path)) == [("9007199254740993", "9223372036854775807")]


def test_whole_numbers_that_pandas_made_floats_are_whole_again():
    events = read_events(pd.DataFrame({"user": [17850, None], "item": ["a", "b"]}))
    assert pairs(events) == [("17850", "a")]


def test_a_float_too_large_to_be_exact_is_refused():
    assert "lost digits" in refusal(pa.table({"user": [2.0**60], "item": ["a"]}))


def test_numbers_in_a_workbook_are_ids_without_a_point(tmp_path):
    path = save_workbook(tmp_path / "log.xlsx", Orders=[["user", "item"], [17850, 5012345678900]])
    assert pairs(read_events(path)) == [("17850", "5012345678900")]


def test_a_number_that_a_workbook_has_rounded_is_refused(tmp_path):
    path = save_workbook(tmp_path / "log.xlsx", Orders=[["user", "item"], ["u", 12345678901234567890]])
    assert "lost digits" in refusal(path)


def test_uuids_are_ids_in_their_usual_spelling():
    user = uuid.UUID(int=1)
    table = pa.table({"user": pa.array([user.bytes], pa.uuid()), "item": ["a"]})
    assert pairs(read_events(table)) == [("00000000-0000-0000-0000-000000000001", "a")]
