"""The rules for ids, actions and numbers, and what all rules share. Each takes cells as an Arrow array."""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import normal_name
from indicator.data.events import hash_orders
from indicator.errors import shown
from indicator.limits import MAX_ID_LENGTH

TEXT = pa.large_string()
PLACEHOLDERS = (
    r"(?i)^(\((not set|none|other|unknown)\)|<(other|na)>|undefined|\[object Object\]|0{8}-[0-]{27})$"
)
_NOTHING = r"(?i)^(-?|n/?a|#n/a|nan|nat|null|none|\\n|0000-00-00( 00:00:00)?)$"
_SAVED_AS_FLOAT = r"^(-?(?:0|[1-9]\d*))\.0+$"
_ROUNDED = r"^\d[.,]\d+(E\+\d\d|e\+[1-9]\d)$"
_CALLED_OFF = r"(?i)^(wc-)?(cancell?ed|void(ed)?|(fully[ _])?refunded|returned|failed|declined|trash)$"
_NOT_A_VALUE = "is not a number. Correct it, or pass --value-column with another column or none."
_LOST_DIGITS = "is an id that was rounded as a number and has lost digits. Export the column as text."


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

    def corrected(self) -> Ambiguity:
        return Ambiguity(self.prefer_second != self.chose_wrongly)

    @property
    def is_open(self) -> bool:
        """Whether a cell is in doubt and the others do not settle it."""
        return "either" in self.examples and len(self.examples) != 2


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


def on_distinct(cells: pa.Array, rule: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Apply a slow rule once to each different cell."""
    coded = cells.dictionary_encode(null_encoding="encode")
    return rule(coded.dictionary).take(coded.indices)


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
        return str(int(value)) if abs(value) < 1e15 else f"{value:.16E}"
    return value.isoformat() if isinstance(value, date) else str(value)


def column_of(values: Sequence[Any]) -> pa.Array:
    """Python values of any mix of types as text or, if one is a list, as lists of text."""
    kinds = set(map(type, values)) - {type(None)}
    if not kinds & {list, tuple}:
        return pa.array(values if kinds <= {str} else map(text_of, values), TEXT)
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return pa.array([[text_of(part) for part in parts] for parts in lists], pa.list_(TEXT))


def read_numbers(cells: pa.Array, marks: Ambiguity) -> pa.Array:
    """Text as float64, null if no number. The first reading has a decimal point, the second a comma."""
    text = pc.replace_substring_regex(filled(cells), r"^[$€£¥₹]\s*|[\s\x{a0}]*[$€£¥₹]$", "")
    text, readings = pc.replace_substring(text, "\N{MINUS SIGN}", "-"), []
    for mark, thousands in (".", ","), (",", "."):
        spacer = rf"[{thousands} '\x{{a0}}\x{{202f}}\x{{2019}}]"
        whole = rf"(\d+|[1-9]\d{{0,2}}({spacer}\d{{3}})+)"
        pattern = rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d{{1,2}})?$"
        digits = pc.replace_substring_regex(only(text, pc.match_substring_regex(text, pattern)), spacer, "")
        readings.append(pc.replace_substring(digits, mark, ".").cast(pa.float64()))
    return marks.choose(cells, *readings)


def check_decimal_mark(marks: Ambiguity, decimal_mark: str | None, separators: str) -> None:
    """Refuse a number that is still in doubt. Only semicolons between cells put 1.234 in doubt."""
    if marks.is_open and not decimal_mark:
        cell = marks.examples["either"]
        if ";" in separators or "," in cell or "second" in marks.examples:
            advice = "Pass --decimal-mark point or --decimal-mark comma."
            raise CellError(cell, f"could have decimals or thousands. {advice}")


def as_text(cells: pa.Array) -> pa.Array:
    """Ids of any type as text. pandas turns a column of whole numbers into floats if one is missing."""
    if pa.types.is_floating(cells.type):
        exact_below = 2.0**53 if pa.types.is_float64(cells.type) else 2.0**24
        numbers = cells.cast(pa.float64())
        refuse(cells, pc.greater_equal(pc.abs(numbers), exact_below), _LOST_DIGITS)
        whole = only(numbers, pc.equal(pc.floor(numbers), numbers))
        return pc.coalesce(whole.cast(pa.int64()).cast(TEXT), only(numbers, whole.is_null()).cast(TEXT))
    if isinstance(cells.type, pa.UuidType):
        return pa.array([cell and str(cell) for cell in cells.to_pylist()], TEXT)
    try:
        return cells.cast(TEXT)
    except pa.ArrowException:
        raise CellError(cells[0].as_py(), "is not an id. Ids are text or whole numbers.") from None


def read_ids(ids: pa.Array, *, exact: bool) -> pa.Array:
    """The ids of one file, null where empty. Those of CSV and workbooks are trimmed and lose a ".0"."""
    if not exact:
        ids = pc.utf8_trim_whitespace(ids)
        refuse(ids, pc.match_substring_regex(ids, _ROUNDED), _LOST_DIGITS)
    if not exact and may_hold(ids, b".0"):
        written, ids = ids, pc.replace_substring_regex(ids, _SAVED_AS_FLOAT, r"\1")
        firsts = written.take(pc.index_in(ids, ids))
        if (row := pc.not_equal(written, firsts).index(True).as_py()) >= 0:
            advice = "Spell them alike if they are one id; if they are two, use Parquet or JSON."
            problem = f"and {shown(firsts[row])} would become the same id. {advice}"
            raise CellError(written[row].as_py(), problem)
    lengths = pc.utf8_length(ids)
    refuse(ids, pc.greater(lengths, MAX_ID_LENGTH), f"is over the limit of {MAX_ID_LENGTH:,} characters.")
    return only(ids, pc.greater(lengths, 0))


def composed(ids: pa.Array) -> dict[str, str]:
    """For each id whose accents are separate characters, as macOS writes them, its usual form (NFC)."""
    accented = ids.filter(pc.invert(pc.string_is_ascii(ids))).unique().to_pylist()
    return {one: usual for one in accented if (usual := unicodedata.normalize("NFC", one)) != one}


def in_one_form(ids: pa.Array) -> pa.Array:
    """The ids, with one that occurs in two Unicode forms always in the usual one."""
    if not (forms := composed(ids)):
        return ids
    usual = pa.array(forms.values(), TEXT)
    replacements = only(usual, pc.is_in(usual, ids))
    return pc.coalesce(replacements.take(pc.index_in(ids, pa.array(forms, TEXT))), ids)


def read_orders(cells: pa.Array) -> pa.Array:
    """The hash of each order id. It is 0 where a cell cannot tell its order from others."""
    ids = pc.replace_substring_regex(filled(as_text(cells)), _SAVED_AS_FLOAT, r"\1")
    return pa.array(hash_orders(without(ids, f"{PLACEHOLDERS}|{_ROUNDED}|^-1$")))


def read_actions(cells: pa.Array) -> pa.DictionaryArray:
    coded = as_text(cells).dictionary_encode()
    names = [normal_name(name or "") or None for name in read_ids(coded.dictionary, exact=True).to_pylist()]
    return pa.array(names, TEXT).dictionary_encode().take(coded.indices)


def read_values(marks: Ambiguity, cells: pa.Array) -> pa.Array:
    """An empty value counts as 1: views have no quantity, and Mahout's files may omit it."""
    if is_number(cells) or pa.types.is_boolean(cells.type):
        values = cells.cast(pa.float64(), safe=False)
        refuse(cells, pc.is_inf(values), _NOT_A_VALUE)
        return values.fill_null(1)
    coded = as_text(cells).dictionary_encode()
    values = read_numbers(coded.dictionary, marks)
    refuse(coded.dictionary, pc.and_(filled(coded.dictionary).is_valid(), values.is_null()), _NOT_A_VALUE)
    return values.take(coded.indices).fill_null(1)


def read_cancelled(role: str, cells: pa.Array) -> pa.Array:
    """1 or 0, and null where the cell is empty. A column such as `Cancelled at` holds a time or a flag."""
    coded = as_text(cells).dictionary_encode()
    fits = partial(pc.match_substring_regex, filled(coded.dictionary))
    flags = pc.invert(fits(r"(?i)^(false|no|n|f|0)$")) if role == "cancelled" else fits(_CALLED_OFF)
    return flags.cast(pa.int8()).take(coded.indices)
