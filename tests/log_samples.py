"""A small log, what it means, and helpers that the reader's tests share."""

import csv
import io
from datetime import UTC, datetime, timedelta

import openpyxl
import pytest

from indicator import IndicatorError, read_events

HEADER = ["user", "item", "time", "action", "value"]
ROWS = [
    ["u1", "007", "2024-03-15 10:05:00", "purchase", "2"],
    ["Zoë", "café", "2024-03-02 09:00:00", "view", "1.5"],
    ["17850", "7", "2024-04-25 23:15:00", "purchase", "1"],
]
AWKWARD_IDS = [
    *["AB-12", "007", "7", "size 10 (blue)+", "a,b", "a|b", "x!y", "${q}", '"', "OR", "*", "café"],
    *["x" * 300, "NA", "null", "#1", "12345678901234567890123", "12345678901234567890124", "1e5", "=A1"],
]


def micros(*parts):
    """A UTC calendar time as microseconds since 1970."""
    since_1970 = datetime(*parts, tzinfo=UTC) - datetime(1970, 1, 1, tzinfo=UTC)
    return since_1970 // timedelta(microseconds=1)


EVENTS = [
    ("u1", "007", micros(2024, 3, 15, 10, 5), "purchase", 2.0),
    ("Zoë", "café", micros(2024, 3, 2, 9), "view", 1.5),
    ("17850", "7", micros(2024, 4, 25, 23, 15), "purchase", 1.0),
]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **({"lineterminator": "\n"} | dialect)).writerows(rows)
    return text.getvalue()


CLEAN = as_csv([HEADER, *ROWS])

MESSY_ORDERS = """order_id,customer_id,date,status,sku,qty
1,ann,2024-03-01,paid,mug,2
1,,,,tea,1
2,bob,2024-03-02,Cancelled,mug,1
2,,,,pot,1
3,,2024-03-03,paid,mug,1
3,,,,pot,1
3,,,,sold to guests only,1
4,cem,2024-03-04,paid,pot,2
4,cem,2024-03-04,paid,tea,2
5,cem,2024-03-05,paid,pot,-2
5,cem,2024-03-05,paid,tea,-1
6,dee,2024-03-06,paid,mug,1
7,dee,2024-03-07,paid,mug,-1
8,dee,2024-03-08,paid,mug,3
9,eve,2024-03-09,paid,caf\u00e9,1
9,eve,2024-03-09,paid,(not set),1
9,eve,2024-03-09,cancelled,tea,1
9,eve,2024-03-09,paid,pot,1
Order_ID,Customer_ID,Date,Status,SKU,Qty
10,fay,2024-03-10,paid,cafe\u0301,1
11,fay,2099-01-01,paid,tea,1
12,gus,2024-03-11,paid,tea,-5
13,gus,2024-03-12,paid,tea,3
14,gus,2024-03-13,paid,tea,-1
15,hal,2024-03-14,paid,mug,1
15,hal,2024-03-14,paid,tea,1
15,hal,2024-03-14,paid,pot,1
,ida,2024-03-15,paid,pot,1
"""


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def save_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def pairs(events):
    users = events.users.take(events.user).to_pylist()
    items = events.items.take(events.item).to_pylist()
    return list(zip(users, items, strict=True))


def listed(events):
    """Each event as user, item, time, action and value."""
    actions = [events.actions[action] for action in events.action]
    values = [None] * len(events) if events.value is None else events.value.tolist()
    details = zip(events.time.tolist(), actions, values, strict=True)
    return [(*pair, *detail) for pair, detail in zip(pairs(events), details, strict=True)]


def refusal(source, **options):
    with pytest.raises(IndicatorError) as caught:
        read_events(source, **options)
    return str(caught.value)


def assert_mentions(message, *parts):
    missing = [part for part in parts if part not in message]
    assert not missing, message
