"""The id rule: exact from Parquet, JSON and Python; trimmed and without a ".0" from CSV and workbooks."""

import pyarrow as pa
import pyarrow.compute as pc

from indicator.limits import MAX_ID_LENGTH
from indicator.reading.cells import TEXT, CellError, any_of, may_hold, only, refuse, shown

_SAVED_AS_FLOAT = r"^(-?(?:0|[1-9]\d*))\.0+$"
_ROUNDED_BY_SPREADSHEET = r"^\s*\d[.,]\d+(E\+\d\d|e\+[1-9]\d)\s*$"
_NOBODIES = ["NULL", "null", "\\N", "NA", "N/A", "#N/A", "NaN", "nan", "None"]
_LOST_DIGITS = "is an id that was rounded as a number and has lost digits. Export the column as text."
_TOO_LONG = f"is over the limit of {MAX_ID_LENGTH:,} characters."


def read_ids(cells: pa.Array, *, exact: bool) -> pa.Array:
    """Cells as text, null where empty. Unless `exact`, `without_zeros` completes the rule."""
    ids = _as_text(cells)
    if not exact:
        if may_hold(ids, b"+"):
            refuse(cells, pc.match_substring_regex(ids, _ROUNDED_BY_SPREADSHEET), _LOST_DIGITS)
        ids = pc.utf8_trim_whitespace(ids)
    sizes = pc.binary_length(ids)
    if any_of(pc.greater(sizes, MAX_ID_LENGTH)):
        refuse(cells, pc.greater(pc.utf8_length(ids), MAX_ID_LENGTH), _TOO_LONG)
    return only(ids, pc.greater(sizes, 0))


def count_nobodies(ids: pa.Array) -> dict[str, int]:
    """How often each id occurs that databases and data frames write for a missing value."""
    if not may_hold(ids, b"N", b"nan", b"null"):
        return {}
    counts = ids.filter(pc.is_in(ids, pa.array(_NOBODIES, TEXT))).value_counts()
    return {found["values"]: found["counts"] for found in counts.to_pylist()}


def without_zeros(ids: pa.Array) -> pa.Array:
    """The distinct ids of one file, with a whole number saved as 17850.0 turned into 17850."""
    whole = _whole(ids)
    if whole.equals(ids):
        return ids
    counts = whole.value_counts()
    merged = counts.field("values").filter(pc.greater(counts.field("counts"), 1))
    if len(merged):
        one, other, *_ = ids.filter(pc.equal(whole, merged[0])).to_pylist()
        raise merge_error(one, other)
    return whole


def split_zeros(ids: pa.Array) -> tuple[pa.Array, pa.Array]:
    """For a file seen in parts: the ids without ".0", and how many zeros each whole number lost."""
    whole = _whole(ids)
    lost = pc.subtract(pc.binary_length(ids), pc.binary_length(whole))
    zeros = pc.max_element_wise(pc.subtract(lost, 1), 0)
    return whole, only(zeros, pc.ascii_is_decimal(pc.ascii_ltrim(whole, "-")))


def merge_error(one: str, other: str) -> CellError:
    """The error for two spellings of one whole number."""
    advice = (
        "Spell them alike if they are one id; if they are two, use Parquet or JSON, which keep ids exact."
    )
    return CellError(other, f"and {shown(one)} would become the same id. {advice}")


def _whole(ids: pa.Array) -> pa.Array:
    if not may_hold(ids, b".0"):
        return ids
    return pc.replace_substring_regex(ids, _SAVED_AS_FLOAT, r"\1")


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        return _floats_as_text(cells)
    if isinstance(cells.type, pa.UuidType):
        return pa.array([cell and str(cell) for cell in cells.to_pylist()], TEXT)
    try:
        return cells.cast(TEXT)
    except pa.ArrowException:
        raise CellError(cells[0].as_py(), "is not an id. Ids are text or whole numbers.") from None


def _floats_as_text(cells: pa.Array) -> pa.Array:
    """pandas turns a column of whole numbers into floats as soon as one is missing."""
    exact_below = 2.0**53 if pa.types.is_float64(cells.type) else 2.0**24
    numbers = cells.cast(pa.float64())
    numbers = only(numbers, pc.invert(pc.is_nan(numbers)))
    refuse(cells, pc.greater_equal(pc.abs(numbers), exact_below), _LOST_DIGITS)
    whole = only(numbers, pc.equal(pc.floor(numbers), numbers))
    return pc.coalesce(whole.cast(pa.int64()).cast(TEXT), only(numbers, whole.is_null()).cast(TEXT))
