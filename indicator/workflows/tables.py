"""Write a job's rows as CSV or Parquet."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from indicator.core.output import for_spreadsheet, replacing
from indicator.errors import IndicatorError

ROWS_PER_GROUP = 200_000


def is_csv(path: Path) -> bool:
    """Whether the ending asks for CSV, and not Parquet. Any other is refused."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise IndicatorError(f"The output {str(path)!r} must end in .csv or .parquet.")
    return path.suffix.lower() == ".csv"


def write_tables(path: Path, schema: pa.Schema, tables: Iterable[pa.Table]) -> None:
    """Parquet keeps all text exactly. In CSV, text that a spreadsheet would run gets an apostrophe."""
    as_csv = is_csv(path)
    writer = pyarrow.csv.CSVWriter if as_csv else pyarrow.parquet.ParquetWriter
    with replacing(path) as draft, writer(str(draft), schema) as file:
        for table in _gathered(tables):
            file.write_table(pa.table(list(map(_as_text, table.columns)), schema=schema) if as_csv else table)


def _gathered(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Small tables joined, as each becomes a row group."""
    waiting, rows = [], 0
    for table in tables:
        waiting.append(table)
        rows += len(table)
        if rows >= ROWS_PER_GROUP:
            yield pa.concat_tables(waiting)
            waiting, rows = [], 0
    if waiting:
        yield pa.concat_tables(waiting)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type != pa.string():
        return column
    distinct = pc.unique(column).drop_null()
    return pa.array(map(for_spreadsheet, distinct.to_pylist()), pa.string()).take(
        pc.index_in(column, distinct)
    )
