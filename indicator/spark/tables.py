"""A share of the log as an Arrow table. The workers that pack one need not load numba or SciPy."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from indicator.spark.kept import parts_of

NO_ROWS = pa.schema({"user": "string", "item": "string", "action": "string", "time": "int64"}).empty_table()


def packed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One table of the partition's rows, with each distinct text kept once."""
    arrived = list(batches)
    table = pa.Table.from_batches(arrived) if arrived else NO_ROWS
    for name in "user", "item", "action":
        coded = table[name].cast(pa.large_string()).combine_chunks().dictionary_encode()
        table = table.set_column(table.column_names.index(name), name, coded)
    for part in parts_of(table.combine_chunks()):
        yield pa.record_batch({"part": [part]})
