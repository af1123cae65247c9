"""What the rules for ids, times and numbers share. Each rule takes a column of cells as an Arrow array."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
_NOTHING = r"(?i)^(-?|n/?a|#n/a|nan|nat|null|none|\\n|0000-00-00( 00:00:00)?)$"
_FLOAT_DIGITS = 15


class CellError(Exception):
    """A cell that breaks a rule. Whoever knows the file and column turns it into an IndicatorError."""

    def __init__(self, cell: object, problem: str) -> None:
        super().__init__(f"{shown(cell)} {problem}")
        self.cell = cell


@dataclass
class Ambiguity:
    """What a column has shown about cells such as 01/02/2024 or 1,234, which have two readings."""

    prefer_second: bool = False
    examples: dict[str, str] = field(default_factory=dict)
    """A cell that fits only the "first" reading, one only the "second", and one that fits "either"."""

    def choose(self, cells: pa.Array, first: pa.Array, second: pa.Array) -> pa.Array:
        """Of two readings, each null where it does not fit, the one that fits or else the preferred."""
        masks = {
            "first": pc.and_(first.is_valid(), second.is_null()),
            "second": pc.and_(first.is_null(), second.is_valid()),
            "either": pc.not_equal(first, second),
        }
        for fit, mask in masks.items():
            if mask.true_count:
                self.examples.setdefault(fit, cells.filter(mask)[0].as_py())
        return pc.coalesce(second, first) if self.prefer_second else pc.coalesce(first, second)

    @property
    def chose_wrongly(self) -> bool:
        """Whether the column must be read again, preferring the other reading."""
        return set(self.examples) == {"either", "first" if self.prefer_second else "second"}

    def corrected(self) -> "Ambiguity":
        return Ambiguity(self.prefer_second != self.chose_wrongly)

    @property
    def is_open(self) -> bool:
        """Whether a cell is in doubt and the others do not settle it."""
        return "either" in self.examples and len(self.examples) != 2


def shown(cell: object) -> str:
    """A user's text as it appears in a message: quoted, escaped and short."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:60] + "...")


def refuse(cells: pa.Array, mask: pa.Array, problem: str) -> None:
    """Raise for the first cell in the mask, if there is one."""
    if mask.true_count:
        raise CellError(cells.filter(mask)[0].as_py(), problem)


def only(cells: pa.Array, mask: pa.Array) -> pa.Array:
    """The cells, null outside the mask."""
    return cells if mask.true_count == len(mask) else pc.if_else(mask, cells, None)


def without(cells: pa.Array, pattern: str) -> pa.Array:
    """The text, null where the pattern matches."""
    return only(cells, pc.invert(pc.match_substring_regex(cells, pattern)))


def filled(cells: pa.Array) -> pa.Array:
    """Trimmed text, null where a time or number is empty or spelled like NULL or n/a."""
    return without(pc.utf8_trim_whitespace(cells), _NOTHING)


def may_hold(text: pa.Array, *parts: bytes) -> bool:
    """False only if no cell holds any of the parts. Searching all cells as one is far quicker."""
    content = bytes(text.buffers()[2] or b"")
    return any(part in content for part in parts)


def is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), TEXT)


def is_number(cells: pa.Array) -> bool:
    kind = cells.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def text_of(value: Any) -> str | None:
    """A workbook's, JSON's or Python's value as a CSV file would hold it."""
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        # The exponent shows the id rule that the last digits may be lost.
        return str(int(value)) if abs(value) < 10**_FLOAT_DIGITS else f"{value:.16E}"
    return value.isoformat() if isinstance(value, date) else str(value)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python values of any mix of types as text or, if one is a list, as lists of text."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds & {list, tuple}:
        return pa.array(values if kinds <= {str} else map(text_of, values), TEXT)
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return pa.array([[text_of(part) for part in parts] for parts in lists], pa.list_(TEXT))
