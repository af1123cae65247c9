"""Write a published model's raw indicators."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from indicator.core.arrays import Ints
from indicator.core.output import replacing
from indicator.errors import IndicatorError
from indicator.model.model import Model
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, open_target
from indicator.workflows.tables import write_tables

SCHEMA = pa.schema(
    {"item": pa.string(), "action": pa.string(), "indicator": pa.string(), "llr": pa.float64()}
)


def export(target: Location, out: Location) -> list[Path]:
    """Write the raw LLR scores, and return the files.

    An `out` that ends in .csv or .parquet gets a table. Any other is a folder, and gets the text that
    Mahout's spark-itemsimilarity writes.

    >>> [file.name for file in indicator.export("shop", "scores.csv")]
    ['scores.csv']
    """
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    model = opened.load(opened.index().generation)
    if Path(out).suffix.lower() in (".csv", ".parquet"):
        write_tables(Path(out), SCHEMA, _tables(model))
        return [Path(out)]
    return _write_as_mahout(model, out)


def _tables(model: Model) -> Iterator[pa.Table]:
    items = pa.array(model.items, pa.string())
    for action, scores in model.scores.items():
        pairs = scores.tocoo()
        order = np.lexsort((pairs.col, -pairs.data, pairs.row))
        columns = (
            items.take(pairs.row[order]),
            pa.repeat(action, len(order)),
            items.take(pairs.col[order]),
            pairs.data[order],
        )
        yield pa.table(list(columns), schema=SCHEMA)


def _write_as_mahout(model: Model, out: Location) -> list[Path]:
    manifest = model.manifest
    rows = np.flatnonzero(model.buyers)
    for item in np.unique(np.concatenate([rows, *(scores.indices for scores in model.scores.values())])):
        if ":" in model.items[item] or any(map(str.isspace, model.items[item])):
            raise IndicatorError(
                f"Mahout's text format cannot hold the id {model.items[item]!r}: "
                "it has white space or a colon. Give --out a name that ends in .csv or .parquet."
            )
    files = []
    for action, scores in model.scores.items():
        name = "similarity-matrix" if action == manifest.primary else "cross-similarity-matrix"
        if action != manifest.primary and len(manifest.actions) > 2:
            name += f"-{quote(action, safe='')}"
        files.append(Path(out) / name / "part-00000")
        with replacing(files[-1]) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            file.writelines(_mahout_lines(model.items, scores, rows))
    for pattern in "similarity-matrix/part-*", "cross-similarity-matrix*/part-*":
        for earlier in set(Path(out).glob(pattern)) - set(files):
            earlier.unlink()
    return files


def _mahout_lines(items: list[str], scores: csr_array, rows: Ints) -> Iterator[str]:
    for row in rows:
        part = slice(scores.indptr[row], scores.indptr[row + 1])
        columns, values = scores.indices[part], scores.data[part]
        order = np.lexsort((columns, -values))
        pairs = zip(columns[order].tolist(), values[order].tolist(), strict=True)
        indicators = " ".join(f"{items[column]}:{value!r}" for column, value in pairs)
        yield f"{items[row]}\t{indicators}\n" if indicators else f"{items[row]}\n"
