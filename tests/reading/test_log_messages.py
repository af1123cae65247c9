"""A log that cannot be read for certain gets a message with the place, the cause and the fix."""

import gzip
import io
import tracemalloc
import zipfile

import pytest
from log_samples import CLEAN, assert_mentions, refusal, save

from indicator import IndicatorError, read_events
from indicator.settings import InputSettings

BAD_FILES = {
    "day or month first": (
        "user,item,time\nu,i,01/01/2024\nu,i,01/02/2024\n",
        ["line 3", "'time'", "01/02/2024", "day-first or month-first", "--time-format"],
    ),
    "both orders of day and month": (
        "user,item,time\nu,i,13/01/2024\nu,i,01/13/2024\nu,i,01/02/2024\n",
        ["13/01/2024", "01/13/2024", "--time-format"],
    ),
    "two user columns": (
        "user_id,customer_id,item\na,b,c\n",
        ["'user_id'", "'customer_id'", "--user-column"],
    ),
    "one name twice": ("user,item,item\na,b,c\n", ["'item'", "Rename"]),
    "missing column": ("user,thing\na,b\n", ["no item column", "'user', 'thing'", "--item-column"]),
    "unknown header": ("Kunde,Ware,Menge\n1,2,3\n", ["'Kunde', 'Ware', 'Menge'", "--user-column"]),
    "not the encoding": (CLEAN.encode("cp1252"), ["line 3", "utf-8", "--encoding"]),
    "not the encoding far down": (
        b"user,item\n" + b"u,i\n" * 50_000 + b"u,caf\xe9\n",
        ["line 50002", "--encoding"],
    ),
    "utf-16 with no mark": ("1,2\n".encode("utf-16-le"), ["--encoding utf-16"]),
    "utf-16": (CLEAN.encode("utf-16"), ["line 1", "--encoding utf-16"]),
    "unreadable time": (CLEAN + "u,i,soon,view,1\n", ["line 5", "'time'", "'soon'", "--time-format"]),
    "no such day": (CLEAN + "u,i,2024-02-31,view,1\n", ["line 5", "2024-02-31"]),
    "days of a spreadsheet": ("user,item,time\nu,i,45352.5\n", ["'time'", "--time-format 'spreadsheet'"]),
    "dates without dashes": ("user,item,time\nu,i,20240301\n", ["'time'", "--time-format '%Y%m%d'"]),
    "unreadable value": (CLEAN + "u,i,2024-01-01,view,many\n", ["line 5", "'many'", "--value-column"]),
    "decimals or thousands": ('user,item,value\nu,i,"1,234"\n', ["line 2", "1,234", "--decimal-mark"]),
    "short row": (CLEAN + "\nu,i\n", ["line 6", "2 cells, not 5"]),
    "long row": ("user,item\nu,i\nu,blue, large\n", ["line 3", "3 cells, not 2", "quotes"]),
    "short row after a cell of two lines": ('user,item,note\nu,i,"a\nb"\nu,i\n', ["line 4", "2 cells"]),
    "open quote": ('user,item\nu,"a\nu,b\nu,c\n', ["line 2", "quote"]),
    "rows between two stray quotes": (
        'user\titem\ttitle\nu\ta\t"Heroes\nu\tb\tLow\nu\tc\tBlue Monday 12"\n',
        ["line 2", "quote"],
    ),
    "a time of day without colons": ("user,item,date,time\nu,i,2024-01-01,0954\n", ["line 2", "09:54"]),
    "guests": ("user,item\n" + "NULL,a\nu,b\n" * 500, ["'NULL' has 50%", "--guest 'NULL'"]),
    "numbered names": ("col1,col2\nK1,A1\n", ["'col1', 'col2'", "--user-column"]),
    "pandas' own numbers": (",0,1\n0,11,21\n1,12,22\n", ["pandas", "names"]),
    "id rounded by R": ("user,item\nu,5.01234e+12\n", ["line 2", "lost digits"]),
    "headerless with some times": ("1,2,1700000000.5\n3,4,\n", ["no header", "--time-column 3"]),
    "open quote between CR line ends": ('user,item\ru,"a\ru,b\ru,c\r', ["line 2", "quote"]),
    "value omitted only far down": ("1,2,3\n" * 400 + "1,2\n", ["line 401", "2 cells, not 3"]),
    "no bytes": ("", ["is empty"]),
    "only blank lines": ("\n \n", ["is empty"]),
    "only a header": ("user,item\n", ["no rows"]),
    "only returns": ("user,item,value\nu,i,-1\n", ["no events", "value of 0 or less: 1"]),
    "ids that would merge": ("user,item\n7,a\n7.0,b\n", ["line 3", "'7.0' and '7'", "same id"]),
    "id rounded by a spreadsheet": ("user,item\nu,5.01234E+12\n", ["line 2", "lost digits"]),
    "an unused column of actions": ("user,item,kind\nu,a,buy\nu,b,read\n", ["'kind'", "--action-column"]),
    "line numbers as items": (
        "Customer,Item #,Variant ID\nu,1,mug\nv,1,tea\nv,2,mug\n",
        ["'Item #'", "'Variant ID'", "--item-column"],
    ),
    "a zero among dates": ("user,item,date\nu,a,20240301\nu,b,0\n", ["--time-format '%Y%m%d'"]),
    "a short year first": ("user,item,date\nu,a,23/12/20\nu,b,24/01/04\n", ["--time-format '%y/%m/%d'"]),
    "a second header in another order": ("user,item\nu,a\nSKU,Customer\nb,u\n", ["line 3", "second header"]),
    "four columns to name": (
        "Kunde,Ware,date,time_utc,qty,rating\n1,2,3,4,5,6\n",
        ["--user-column", "--item-column", "--time-column", "--value-column"],
    ),
    "open quote in a middle cell": ('user,item,n\nu,"a,1\nu,b,2\n', ["line 2", "quote opens"]),
    "open quote in the last line": ('user,item,n\nu,a,1\nu,"b,2', ["line 3", "quote opens"]),
    "a row of megabytes": (
        "user,item\n" + "u,i\n" * 400 + "u," + "x" * 5_000_000,
        ["line 402", "limit of 2 MB"],
    ),
    "headerless with actions": ("u1,purchase,ipad\nu2,view,ipad\n", ["no header", "--action-column 2"]),
    "headerless with times": ("1,2,1700000000\n3,4,1700000001\n", ["no header", "--time-column 3"]),
}


@pytest.mark.parametrize("fault", BAD_FILES)
def test_a_bad_csv_file_is_explained(tmp_path, fault):
    content, parts = BAD_FILES[fault]
    assert_mentions(refusal(save(tmp_path / "orders.csv", content)), "orders.csv", *parts)


GOOD_RECORD = '{"user": "u", "item": "i"}\n'
BAD_JSON = {
    "cut off": (GOOD_RECORD + '{"user": "u", "it', ["line 2", "JSON"]),
    "not an object": (GOOD_RECORD + "7\n", ["line 2", "not an object"]),
    "a list of items": ('{"user": "u", "item": ["a", "b"]}', ["'item'", "list"]),
    "half a character": ('{"user": "u", "item": "\\ud83d"}', ["half a character"]),
    "late times": (GOOD_RECORD * 1000 + '{"user": "u", "item": "i", "time": 5}', ["--time-column none"]),
    "no bytes": ("", ["is empty"]),
}


@pytest.mark.parametrize("fault", BAD_JSON)
def test_a_bad_json_file_is_explained(tmp_path, fault):
    content, parts = BAD_JSON[fault]
    assert_mentions(refusal(save(tmp_path / "orders.jsonl", content)), "orders.jsonl", *parts)


def zipped(text):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("inner.csv", text)
    return content.getvalue()


LONG = "user,item\n" + "".join(f"u{row},i{row}\n" for row in range(50_000))
TRUNCATED = {
    "short.csv.gz": gzip.compress(CLEAN.encode())[:-20],
    "long.csv.gz": gzip.compress(LONG.encode())[:-20],
    "log.zip": zipped(CLEAN)[:-20],
    "log.parquet": b"PAR1 and no more",
    "log.xlsx": b"PK\3\4 and no more",
}


@pytest.mark.parametrize("name", TRUNCATED)
def test_a_truncated_file_is_refused(tmp_path, name):
    assert_mentions(refusal(save(tmp_path / name, TRUNCATED[name])), name, "truncated")


@pytest.mark.parametrize("name", ["log.csv.gz", "log.jsonl.gz"])
def test_an_endless_line_is_refused_before_it_is_all_in_memory(tmp_path, name):
    path = save(tmp_path / name, gzip.compress(b"x" * 2**20) * 1000)
    tracemalloc.start()
    message = refusal(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_mentions(message, name, "limit of 2 MB")
    assert peak < 100 * 2**20


@pytest.mark.parametrize("marker", ["_delta_log/0.json", ".hoodie/x", "metadata/v1.metadata.json"])
@pytest.mark.parametrize("inside", ["", "*/*.csv"])
def test_the_folder_of_a_table_is_refused(tmp_path, marker, inside):
    save(tmp_path / "dt=1" / "part-0.csv", CLEAN)
    save(tmp_path / marker, "{}")
    assert_mentions(refusal(tmp_path / inside), "deleted rows", "--sql")


def test_a_fault_in_an_archive_names_the_member(tmp_path):
    assert_mentions(
        refusal(save(tmp_path / "log.zip", zipped(CLEAN + "u\n"))), "inner.csv", "log.zip", "line 5"
    )


def test_a_missing_path_and_an_empty_folder_are_told_apart(tmp_path):
    assert_mentions(refusal(tmp_path / "gone.csv"), "gone.csv", "does not exist")
    assert_mentions(refusal(tmp_path), "holds no data file")


def test_an_option_that_names_no_column_lists_those_found(tmp_path):
    message = refusal(save(tmp_path / "log.csv", CLEAN), time="when")
    assert_mentions(message, "'when'", "'user', 'item', 'time', 'action', 'value'", "--time-column")


def test_one_column_cannot_have_two_roles(tmp_path):
    message = refusal(save(tmp_path / "log.csv", CLEAN), user="user", item="user")
    assert_mentions(message, "--user-column", "--item-column")


def test_files_with_and_without_times_do_not_mix(tmp_path):
    save(tmp_path / "a.csv", CLEAN)
    save(tmp_path / "b.csv", "user,item\nu,i\n")
    assert_mentions(refusal(tmp_path), "a.csv", "b.csv", "--time-column none")


@pytest.mark.parametrize("option", ["encoding", "time_format", "time_zone"])
def test_a_bad_option_is_refused_by_name(option):
    assert_mentions(refusal("log.csv", **{option: "Mars"}), "Mars", "--" + option.replace("_", "-"))


def test_an_unknown_setting_is_refused_with_the_known_ones():
    with pytest.raises(IndicatorError, match=r"'timezone'.*time_zone"):
        InputSettings(timezone="UTC")


@pytest.mark.parametrize("source", [7, None, [], [("u", "i")]])
def test_what_is_neither_a_path_nor_a_table_is_refused(source):
    assert "Pass a path" in refusal(source)


def test_a_message_escapes_terminal_codes(tmp_path):
    assert "\x1b" not in refusal(save(tmp_path / "log.csv", "user,item,time\nu,i,\x1b[2J\n"))


def test_an_id_may_have_1000_characters_and_no_more(tmp_path):
    assert len(read_events(save(tmp_path / "log.csv", f"user,item\nu,{'é' * 1000}\n"))) == 1
    message = refusal(save(tmp_path / "log.csv", f"user,item\nu,{'é' * 1001}\n"))
    assert_mentions(message, "line 2", "'item'", "1,000")
    assert len(message) < 400


def test_a_log_may_have_100_actions_and_no_more(tmp_path):
    save(tmp_path / "a.csv", "user,item,action\n" + "".join(f"u,i,a{number}\n" for number in range(100)))
    assert len(read_events(tmp_path).actions) == 100
    save(tmp_path / "b.csv", "user,item,action\nu,i,another\n")
    assert_mentions(refusal(tmp_path), "b.csv", "100", "--action-column")
