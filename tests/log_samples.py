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
