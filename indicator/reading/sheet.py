"""One table of a source, whatever its format."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice

import pyarrow as pa

from indicator.errors import IndicatorError
from indicator.reading.cells import CellError, shown

Columns = Sequence[pa.Array]
BATCH_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """A table that can be read in batches, any number of times. Each format has a subclass."""

    name: str
    """How messages refer to it; already quoted."""
    columns: Sequence[str]
    exact: bool = True
    """Whether ids are kept exactly as they are."""
    headerless: bool = False
    separator: str = ""
    nested: Sequence[str] = ()
    """The columns that hold lists or objects."""
    partition: Mapping[str, str] = field(default_factory=dict)
    """Columns that the file's folders hold, as in `action=view/part-0.parquet`."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Rows that hold no data, by reason. It is complete once `read` has ended."""

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        """Batches of about this many rows of the columns at these positions."""
        raise NotImplementedError

    def cells(self, column: int) -> Iterator[tuple[str, object]]:
        """Each cell of a column with its place, such as ", line 7". It is slow, and serves messages only."""
        cells = (cell for (batch,) in self.read([column]) for cell in batch.to_pylist())
        return ((f", row {number}", cell) for number, cell in enumerate(cells, 1))

    @contextmanager
    def blame(self, column: int, row: int = 0) -> Iterator[None]:
        """Report a bad cell at the first place, from `row` on, that has the same content."""
        try:
            yield
        except CellError as error:
            cells = islice(self.cells(column), row, None) if column < len(self.columns) else ()
            wanted = str(error.cell).strip()
            place = next((place for place, cell in cells if str(cell).strip() == wanted), "")
            name = [*self.columns, *self.partition][column]
            raise IndicatorError(f"{self.name}{place}, column {shown(name)}: {error}") from None
