"""Parquet files and tables in memory, whose columns have types."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from indicator.errors import IndicatorError
from indicator.reading.cells import column_of, plain
from indicator.reading.sheet import Columns, Shape, Sheet

_BATCH_ROWS = 250_000
_NAME = "The table"


def open_parquet(path: Path, name: str) -> Sheet:
    with pq.ParquetFile(path) as file:
        schema = parquet_schema(file)

    def read(positions: Sequence[int]) -> Iterator[Columns]:
        wanted = [schema.field(position) for position in positions]
        names = [field.name for field in wanted]
        with pq.ParquetFile(path, pre_buffer=False, coerce_int96_timestamp_unit="us") as file:
            for batch in file.iter_batches(_BATCH_ROWS, columns=names, use_threads=False):
                yield [plain(batch.column(field.name).cast(field.type)) for field in wanted]

    return Sheet(Shape(name, schema.names, exact=True), read, partial(_numbered, read))


def parquet_schema(file: pq.ParquetFile) -> pa.Schema:
    """Spark writes times as INT96, which are UTC although Arrow gives them no zone."""
    instants = {column.path for column in file.schema if column.physical_type == "INT96"}
    utc = pa.timestamp("us", "UTC")
    return pa.schema(field.with_type(utc) if field.name in instants else field for field in file.schema_arrow)


def open_table(source: Any) -> Sheet:
    """A pandas, Polars or Arrow table."""
    column: Callable[[int], pa.Array]
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        indexes = [name for name in source.index.names if name is not None and name not in source.columns]
        frame = source.reset_index(indexes) if indexes else source
        names, column = [str(name) for name in frame.columns], partial(_pandas_column, frame)
    else:
        table = _arrow_table(source)
        names, column = table.column_names, table.column

    def read(positions: Sequence[int]) -> Iterator[Columns]:
        columns = [column(position) for position in positions]
        for start in range(0, len(columns[0]), _BATCH_ROWS):
            yield [plain(cells.slice(start, _BATCH_ROWS)) for cells in columns]

    return Sheet(Shape(_NAME, names, exact=True), read, partial(_numbered, read))


def _arrow_table(source: Any) -> pa.Table:
    try:
        return pa.table(source)
    except (TypeError, ValueError):
        raise IndicatorError(
            f"A {type(source).__name__} cannot be read. Pass a path, a list of paths, "
            "or a pandas, Polars or Arrow table."
        ) from None


def _pandas_column(frame: Any, position: int) -> pa.Array:
    """Only the columns in use are converted, since others may hold objects that Arrow refuses."""
    series = frame.iloc[:, position]
    try:
        return pa.array(series, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return column_of(series.astype(object).where(series.notna(), None).tolist())


def _numbered(
    read: Callable[[Sequence[int]], Iterator[Columns]], column: int
) -> Iterator[tuple[str, object]]:
    cells = (cell for (batch,) in read([column]) for cell in batch.to_pylist())
    for number, cell in enumerate(cells, 1):
        yield f"row {number}", cell
