"""One table of a source, whatever its format."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa

from indicator.errors import IndicatorError
from indicator.reading.cells import CellError, shown

Columns = Sequence[pa.Array]


@dataclass(frozen=True)
class Shape:
    """What is known of a table before its rows are read."""

    name: str
    """How messages refer to it; already quoted."""
    columns: Sequence[str]
    exact: bool
    """Whether ids are kept exactly as they are."""
    headerless: bool = False
    semicolons: bool = False
    partition: Mapping[str, str] = field(default_factory=dict)
    """Columns that the file's folders hold, as in `action=view/part-0.parquet`."""


@dataclass(frozen=True)
class Sheet:
    """A table that can be read in batches."""

    shape: Shape
    read: Callable[[Sequence[int]], Iterator[Columns]]
    """Batches of the columns at these positions."""
    numbered: Callable[[int], Iterable[tuple[str, object]]]
    """Each cell of a column with its place, such as "line 7". It is slow, and serves messages only."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Rows that hold no data, by reason. It is complete once `read` has ended."""


@contextmanager
def blame(shape: Shape, column: int, sheet: Sheet | None = None, row: int = 0) -> Iterator[None]:
    """Report a bad cell with its file and column and, given the sheet, its line: the first from `row` on."""
    try:
        yield
    except CellError as error:
        place = [shape.name, f"column {shown([*shape.columns, *shape.partition][column])}"]
        if sheet is not None and error.cell is not None and column < len(shape.columns):
            place[1:1] = _first_place(sheet, column, error.cell, row)
        raise IndicatorError(f"{', '.join(place)}: {error}") from None


def _first_place(sheet: Sheet, column: int, cell: object, row: int) -> list[str]:
    """A rule sees one cell at a time, so the first cell with the same content breaks it too."""
    wanted = str(cell).strip()
    for place, other in islice(sheet.numbered(column), row, None):
        if str(other).strip() == wanted:
            return [place]
    return []
