"""Shape the input with a query, in DuckDB."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from indicator.errors import IndicatorError
from indicator.reading.files import File
from indicator.reading.header import Purpose
from indicator.reading.records import Records
from indicator.reading.sheet import Sheet
from indicator.reading.typed import Parquet, open_parquet

_JSON_OPTIONS: dict[str, Any] = {
    "sample_size": -1,
    "hive_partitioning": False,
    "field_appearance_threshold": 0.0,  # Objects stay structs, however rare their keys.
    "date_format": "%Y-%m-%d",  # Left to guess, DuckDB may swap day and month.
    "timestamp_format": "%Y-%m-%d %H:%M:%S",
}


def run_query(sheets: Sequence[Sheet], purpose: Purpose, scratch: Path) -> Sheet:
    """The result, kept in a Parquet file so that it need not fit in memory."""
    option, table = purpose.option, purpose.table
    result = scratch / "result.parquet"
    # The old casts let a query compare a column of text with a number or a date.
    config = {"autoinstall_known_extensions": False, "old_implicit_casting": True}
    try:
        with duckdb.connect(scratch / "input.duckdb", config={**config}) as database:
            database.sql("SET TimeZone = 'UTC'")
            parts = [_load(database, sheet, f"part_{number}") for number, sheet in enumerate(sheets)]
            if parts:
                database.sql(f"CREATE VIEW {table} AS {' UNION ALL BY NAME '.join(parts)}")
            rows = database.sql(purpose.query or "")
            if rows is None:
                raise IndicatorError(f"{option} gives no rows. End it with a SELECT.")
            columns = [_portable(place, rows) for place in range(len(rows.columns))]
            rows.select(", ".join(columns)).to_parquet(str(result))
    except duckdb.Error as error:
        raise IndicatorError(f"{option} failed. The input is its table {table!r}. {error}") from None
    shaped = open_parquet(File(f"The result of {option}", result))
    return replace(shaped, exact=all(sheet.exact for sheet in sheets))


def _load(database: duckdb.DuckDBPyConnection, sheet: Sheet, name: str) -> str:
    """Make a sheet known under this name, and give the query that reads it with its folders' columns."""
    if isinstance(sheet, Parquet):
        database.read_parquet(_path(sheet.file), hive_partitioning=False).to_view(name)
    elif isinstance(sheet, Records):
        database.read_json(_path(sheet.file), **_JSON_OPTIONS).to_table(name)
    else:
        names = [column or f"column{place}" for place, column in enumerate(sheet.columns, 1)]
        empty = [pa.array([], pa.string())] * len(names)
        batches = (database.from_arrow(pa.table(batch, names)) for batch in sheet.read(range(len(names))))
        first = next(batches, database.from_arrow(pa.table(empty, names)))
        first.select("*" if sheet.exact else "nullif(COLUMNS(*), '') AS '\\0'").to_table(name)
        for batch in batches:
            batch.select("*" if sheet.exact else "nullif(COLUMNS(*), '')").insert_into(name)
    folders = [folder for folder in sheet.partition if folder not in sheet.columns]
    constants = [f"{duckdb.ConstantExpression(sheet.partition[one])} AS {_quoted(one)}" for one in folders]
    return f"SELECT {', '.join(['*', *constants])} FROM {name}"


def _portable(place: int, rows: duckdb.DuckDBPyRelation) -> str:
    """A column as text if Parquet would round its numbers, or keep JSON's quotes."""
    casts = {"JSON": "->> '$'", "HUGEINT": "::VARCHAR", "UUID": "::VARCHAR"}
    return f"#{place + 1} {casts.get(str(rows.types[place]), '')} AS {_quoted(rows.columns[place])}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _path(file: File) -> str:
    """DuckDB takes every path for a glob."""
    return glob.escape(str(file.content))
