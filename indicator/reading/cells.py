"""What the rules for ids, times and numbers share. Each rule takes a column of cells as an Arrow array."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()

_NOTHING = [
    "",
    "-",
    "na",
    "n/a",
    "#n/a",
    "nan",
    "nat",
    "null",
    "none",
    "\\n",
    "0000-00-00",
    "0000-00-00 00:00:00",
]
_FLOAT_DIGITS = 15

Clue = Literal["first", "second", "either"]
Clues = Mapping[Clue, str]
"""A cell that fits only the first reading, one that fits only the second, and one that fits either."""


class CellError(Exception):
    """A cell that breaks a rule. Whoever knows the file and column turns it into an IndicatorError."""

    def __init__(self, cell: object, problem: str) -> None:
        """With no cell, the problem is the whole column's."""
        super().__init__(problem if cell is None else f"{shown(cell)} {problem}")
        self.cell = cell


@dataclass(frozen=True)
class Reading:
    """A column read both ways, where a cell such as 01/02/2024 or 1,234 needs other cells to settle it.

    A cell that fits one way only has that meaning in both arrays.
    """

    first: pa.Array
    second: pa.Array
    clues: Clues = field(default_factory=dict)

    @classmethod
    def certain(cls, values: pa.Array) -> Self:
        return cls(values, values)

    @classmethod
    def weigh(cls, cells: pa.Array, first: pa.Array, second: pa.Array) -> Self:
        """Compare two readings of `cells`, each null where it does not fit."""
        masks: dict[Clue, pa.Array] = {
            "first": pc.and_(first.is_valid(), second.is_null()),
            "second": pc.and_(first.is_null(), second.is_valid()),
            "either": pc.not_equal(first, second),
        }
        clues = {clue: cells.filter(mask)[0].as_py() for clue, mask in masks.items() if any_of(mask)}
        return cls(pc.coalesce(first, second), pc.coalesce(second, first), clues)

    def way(self, clue: Clue) -> pa.Array:
        return self.second if clue == "second" else self.first

    def take(self, positions: pa.Array) -> Self:
        first = self.first.take(positions)
        second = self.second.take(positions) if "either" in self.clues else first
        return type(self)(first, second, self.clues)


def verdict(clues: Clues) -> Clue:
    """The reading that the clues point to, or "either" if they leave a cell in doubt."""
    if "either" not in clues:
        return "first"
    if ("first" in clues) == ("second" in clues):
        return "either"
    return "first" if "first" in clues else "second"


def shown(cell: object) -> str:
    """A user's text as it appears in a message: quoted, escaped and short."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def any_of(mask: pa.Array) -> bool:
    return bool(pc.any(mask).as_py())


def refuse(cells: pa.Array, mask: pa.Array, problem: str) -> None:
    """Raise for the first cell in the mask, if there is one."""
    if any_of(mask):
        raise CellError(cells.filter(mask)[0].as_py(), problem)


def only(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """The cells, null outside the mask."""
    return cells if mask.true_count == len(mask) else pc.if_else(mask, cells, None)


def may_hold(text: pa.Array, *parts: bytes) -> bool:
    """False only if no cell holds any of the parts. Searching all cells as one is far quicker."""
    content = bytes(text.buffers()[2] or b"")
    return any(part in content for part in parts)


def is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def is_number(cells: pa.Array) -> bool:
    kind = cells.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def plain(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, without the encodings that Polars and pandas choose."""
    if pa.types.is_dictionary(cells.type):
        kind = cells.type.value_type
        kind = TEXT if pa.types.is_string_view(kind) else kind
        cells = cells.cast(pa.dictionary(cells.type.index_type, kind)).cast(kind)
    if pa.types.is_string_view(cells.type) or pa.types.is_null(cells.type):
        cells = cells.cast(TEXT)
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


def filled(cells: pa.Array) -> pa.Array:
    """Trimmed text, null where a time or number is empty or spelled like NULL or n/a."""
    text = pc.utf8_trim_whitespace(cells)
    return only(text, pc.invert(pc.is_in(pc.ascii_lower(text), pa.array(_NOTHING))))


def text_of(value: Any) -> str | None:
    """A workbook's, JSON's or Python's value as a CSV file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, float) and value.is_integer():
        # The exponent shows the id rule that the last digits may be lost.
        return str(int(value)) if abs(value) < 10**_FLOAT_DIGITS else f"{value:.16E}"
    return str(value)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python values of any mix of types as text or, if one is a list, as lists of text."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        return pa.array(values, TEXT)
    if not kinds & {list, tuple}:
        return pa.array([text_of(value) for value in values], TEXT)
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return pa.array([[text_of(part) for part in parts] for parts in lists], pa.list_(TEXT))
