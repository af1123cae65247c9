"""A target's recorded events as a log."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arguments import Id, as_id
from indicator.core.output import for_spreadsheet
from indicator.errors import IndicatorError
from indicator.targets.histories import log
from indicator.targets.histories.amendments import merges
from indicator.targets.histories.event import as_microseconds
from indicator.targets.histories.keys import LOG, USER
from indicator.targets.histories.stored import customer_of
from indicator.targets.store import Document, Store
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, open_target
from indicator.workflows.tables import is_csv, write_tables

SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "item": pa.string(),
        "action": pa.string(),
        "time": pa.timestamp("us", "UTC"),
        "value": pa.float64(),
        "order": pa.string(),
    }
)
ROWS_PER_BATCH = 100_000


def recorded(target: Location, user: Id | None = None, since: datetime | float | None = None) -> pa.Table:
    """The recorded events, oldest first, as a log that `train`, `evaluate` and `tune` read.

    Its columns are user, item, action, time, value and order. A merged visitor's events are the
    customer's. `since` is a datetime (UTC if it has no zone) or epoch seconds, and is included.

    >>> shop.record("ann", "mug", value=9.5)
    >>> indicator.recorded("shop", user="ann").select(["item", "action", "value"]).to_pylist()
    [{'item': 'mug', 'action': 'purchase', 'value': 9.5}]
    """
    start = None if since is None else as_microseconds(since, "since")
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    opened.index()  # raises if there is no such target
    if user is None:
        return everything(opened.live, merges(opened.live), start)
    customer = customer_of(opened.live, as_id(user, "user"))
    pages = opened.live.get(log.page_keys(opened.live.get([USER + key for key in customer.members])))
    return _table((page | {"user": customer.id} for page in pages.values()), start)


def everything(live: Store, merged: Mapping[str, str], start: int | None) -> pa.Table:
    pages = (stored.document for stored in live.scan(LOG) if stored.document)
    return _table((page | {"user": merged.get(page["user"], page["user"])} for page in pages), start)


def write_recorded(table: pa.Table, out: Path) -> None:
    if is_csv(out):
        _refuse_formulas(table)
    write_tables(out, SCHEMA, [table])


def _table(pages: Iterable[Document], start: int | None) -> pa.Table:
    batches, rows = [], []
    for page in pages:
        rows += [(page["user"], *row) for row in page["rows"]]
        if len(rows) >= ROWS_PER_BATCH:
            batches.append(_batch(rows))
            rows = []
    table = pa.Table.from_batches([*batches, _batch(rows)], SCHEMA)
    if start is not None:
        table = table.filter(pc.greater_equal(table["time"].cast(pa.int64()), start))
    # A call that was repeated may have put its rows on a second page.
    distinct = table.group_by(SCHEMA.names).aggregate([])
    return distinct.sort_by([(name, "ascending") for name in ("time", "user", "item", "action", "order")])


def _batch(rows: list[tuple[object, ...]]) -> pa.RecordBatch:
    columns = [[row[place] for row in rows] for place in range(len(SCHEMA))]
    return pa.record_batch(columns, schema=SCHEMA)


def _refuse_formulas(table: pa.Table) -> None:
    """An apostrophe would keep a spreadsheet from running such an id, but training would read another id."""
    for name in "user", "item", "action", "order":
        for text in pc.unique(table[name]).drop_null().to_pylist():
            if for_spreadsheet(text) != text:
                raise IndicatorError(
                    f"A spreadsheet would run the {name} {text!r:.80} as a formula. "
                    "Write a .parquet file, which keeps every id as it is."
                )
