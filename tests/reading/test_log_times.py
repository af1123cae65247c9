"""Every spelling of a time becomes microseconds since 1970 UTC."""

from datetime import UTC, date, datetime, time, timedelta, timezone

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_samples import assert_mentions, micros, refusal, save

from indicator import read_events

AFTERNOON = micros(2024, 3, 15, 14, 5)
MOMENTS = st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=6)


def log_at(cells):
    return pa.table({"user": ["u"] * len(cells), "item": ["i"] * len(cells), "time": cells})


def times(cells, **options):
    return read_events(log_at(cells), **options).time.tolist()


@pytest.mark.parametrize(
    ("day", "clock"),
    [
        ("2024-03-15", "14:05"),
        ("15.03.2024", "2:05:00 PM"),
        (date(2024, 3, 15), time(14, 5)),
        (datetime(2024, 3, 15), "14:05:00"),
        ("2024-03-15", "2024-03-15T14:05:00Z"),
        ("2024-03-15", AFTERNOON // 10**6),
        ("2024-03-15 14:05", None),
    ],
)
def test_a_date_and_a_time_column_are_joined(day, clock):
    log = pa.table({"user": ["u"], "item": ["i"], "Order Date": [day], "Time": [clock]})
    assert read_events(log).time.tolist() == [AFTERNOON]


SPELLINGS = [
    "2024-03-15 14:05:00",
    "2024-03-15T14:05",
    "2024-03-15T14:05:00.000000000Z",
    "2024-03-15T15:05:00+01:00",
    "2024-03-15 09:05:00 -0500",
    "2024-03-15 19:35:00+05:30",
    "2024-03-15 14:05:00 UTC",
    "2024/03/15 14:05",
    "1710511500",
    "1710511500.0",
    "1710511500000",
    "1710511500000000",
    "1710511500000000000",
    "15/03/2024 14:05",
    "15.03.2024 14:05",
    "3/15/24 2:05 PM",
    "15-Mar-2024 14:05",
    "March 15th, 2024 at 2:05pm",
    "Fri, 15 Mar 2024 14:05:00 GMT",
]


@pytest.mark.parametrize("cell", SPELLINGS)
def test_a_spelling_gives_its_moment(cell):
    assert times([cell]) == [AFTERNOON]


def test_spellings_may_mix_in_a_column():
    assert times(SPELLINGS) == [AFTERNOON] * len(SPELLINGS)


@pytest.mark.parametrize(
    "cell",
    [
        1710511500,
        1710511500000,
        1710511500.0,
        datetime(2024, 3, 15, 14, 5),
        datetime(2024, 3, 15, 14, 5, tzinfo=UTC),
    ],
)
def test_a_typed_cell_gives_its_moment(cell):
    assert times([cell]) == [AFTERNOON]


def test_a_date_is_its_midnight():
    assert times([date(2024, 3, 15)]) == times(["15 March 2024"]) == [micros(2024, 3, 15)]


def test_twelve_am_is_midnight_and_twelve_pm_is_noon():
    expected = [micros(2024, 3, 15), micros(2024, 3, 15, 12)]
    assert times(["3/15/2024 12:00 AM", "3/15/2024 12:00 PM"]) == expected


def test_fractions_of_a_second_are_kept():
    assert times(["1710511500.25", "2024-03-15 14:05:00,5"]) == [AFTERNOON + 250_000, AFTERNOON + 500_000]


@pytest.mark.parametrize(("clue", "month", "day"), [("13/01/2024", 2, 1), ("01/13/2024", 1, 2)])
def test_one_date_settles_the_order_for_its_column(clue, month, day):
    assert times(["01/02/2024", clue]) == [micros(2024, month, day), micros(2024, 1, 13)]


def test_another_file_settles_the_order_for_a_file_of_one_day(tmp_path):
    save(tmp_path / "a.csv", "user,item,time\nu,i,01/02/2024\n")
    save(tmp_path / "b.csv", "user,item,time\nu,i,01/13/2024\n")
    assert read_events(tmp_path).time.tolist() == [micros(2024, 1, 2), micros(2024, 1, 13)]


@pytest.mark.parametrize(
    ("cell", "time_format", "expected"),
    [
        ("01/02/2024", "day-first", micros(2024, 2, 1)),
        ("01/02/2024", "month-first", micros(2024, 1, 2)),
        ("01/02/2024 03h04", "%d/%m/%Y %Hh%M", micros(2024, 2, 1, 3, 4)),
        ("01/02/24", "%d/%m/%Y", micros(2024, 2, 1)),
        ("15/03/24", "%d/%m/%Y", micros(2024, 3, 15)),
        ("15|03|2024 02:05 PM", "%d|%m|%Y %I:%M %p", AFTERNOON),
        ("20240315 140500.25", "%Y%m%d %H%M%S.%f", AFTERNOON + 250_000),
        ("24-03-05", "%y-%m-%d", micros(2024, 3, 5)),
        ("20240301", "%Y%m%d", micros(2024, 3, 1)),
        (20240301, "%Y%m%d", micros(2024, 3, 1)),
        ("15/Mar/2024:15:05:00 +0100", "%d/%b/%Y:%H:%M:%S %z", AFTERNOON),
        ("45352.5", "spreadsheet", micros(2024, 3, 1, 12)),
        ("45352", "seconds", 45_352_000_000),
        ("45352", "milliseconds", 45_352_000),
    ],
)
def test_the_time_format_settles_a_cell(cell, time_format, expected):
    assert times([cell], time_format=time_format) == [expected]


def test_a_zero_is_no_date_under_a_format():
    assert read_events(log_at(["20240301", "0"]), time_format="%Y%m%d").left_out == {"no time": 1}


def test_short_years_come_last_in_dates_whose_days_vary():
    assert times(["20/12/23", "04/01/24"]) == [micros(2023, 12, 20), micros(2024, 1, 4)]


@pytest.mark.parametrize(("cell", "time_format"), [("31/02/2024", "%d/%m/%Y"), ("01/13/2024", "day-first")])
def test_a_cell_that_does_not_fit_the_format_is_refused(cell, time_format):
    assert_mentions(refusal(log_at([cell]), time_format=time_format), "row 1", cell, time_format)


def test_a_format_with_an_unknown_directive_is_refused():
    assert_mentions(refusal(log_at(["15.3."]), time_format="%Q"), "--time-format", "%Q")


def test_a_format_cannot_take_the_name_of_a_zone():
    assert_mentions(refusal(log_at(["20240315 14 UTC"]), time_format="%Y%m%d %H %Z"), "%Z", "--time-zone")


def test_the_zone_applies_only_to_times_without_an_offset():
    cells = ["2024-03-15 15:05", "2024-07-15 16:05", "2024-03-15T14:05Z", "1710511500"]
    expected = [AFTERNOON, micros(2024, 7, 15, 14, 5), AFTERNOON, AFTERNOON]
    assert times(cells, time_zone="Europe/Berlin") == expected


def test_the_zone_applies_to_a_format_unless_it_has_an_offset():
    berlin = {"time_zone": "Europe/Berlin"}
    assert times(["20240315 1505"], time_format="%Y%m%d %H%M", **berlin) == [AFTERNOON]
    assert times(["20240315 1405Z"], time_format="%Y%m%d %H%M%z", **berlin) == [AFTERNOON]


def test_an_hour_that_happens_twice_is_its_first_pass():
    assert times(["2024-10-27 02:30"], time_zone="Europe/Berlin") == [micros(2024, 10, 27, 0, 30)]


@given(moments=MOMENTS, quarters=st.integers(-48, 56))
def test_iso_times_keep_their_moment_at_any_offset(moments, quarters):
    zone = timezone(timedelta(minutes=15 * quarters))
    cells = [moment.replace(tzinfo=UTC).astimezone(zone).isoformat() for moment in moments]
    assert times(cells) == [micros(*moment.timetuple()[:6], moment.microsecond) for moment in moments]


@given(
    moments=MOMENTS, pattern=st.sampled_from(["%d %B %Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%d-%b-%y %X"])
)
def test_dates_with_month_names_need_no_option(moments, pattern):
    cells = [moment.strftime(pattern) for moment in moments]
    assert times(cells) == [micros(*moment.timetuple()[:6]) for moment in moments]
