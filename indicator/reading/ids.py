"""The id rule: exact from Parquet, JSON and Python; trimmed and without a ".0" from CSV and workbooks."""

import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from indicator.data.events import hash_orders
from indicator.limits import MAX_ID_LENGTH
from indicator.reading.cells import TEXT, CellError, filled, may_hold, only, refuse, shown, without

_SAVED_AS_FLOAT = r"^(-?(?:0|[1-9]\d*))\.0+$"
PLACEHOLDERS = (
    r"(?i)^(\((not set|none|other|unknown)\)|<(other|na)>|undefined|\[object Object\]|0{8}-[0-]{27})$"
)
_ROUNDED = r"^\d[.,]\d+(E\+\d\d|e\+[1-9]\d)$"
_LOST_DIGITS = "is an id that was rounded as a number and has lost digits. Export the column as text."


def as_text(cells: pa.Array) -> pa.Array:
    """Ids of any type as text. pandas turns a column of whole numbers into floats if one is missing."""
    if pa.types.is_floating(cells.type):
        exact_below = 2.0**53 if pa.types.is_float64(cells.type) else 2.0**24
        numbers = only(cells, pc.invert(pc.is_nan(cells))).cast(pa.float64())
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
    """The ids of one file, null where empty."""
    if not exact:
        ids = pc.utf8_trim_whitespace(ids)
        if may_hold(ids, b"+"):
            refuse(ids, pc.match_substring_regex(ids, _ROUNDED), _LOST_DIGITS)
        ids = _without_zeros(ids) if may_hold(ids, b".0") else ids
    lengths = pc.utf8_length(ids)
    refuse(ids, pc.greater(lengths, MAX_ID_LENGTH), f"is over the limit of {MAX_ID_LENGTH:,} characters.")
    return only(ids, pc.greater(lengths, 0))


def _without_zeros(ids: pa.Array) -> pa.Array:
    """A whole number that was saved as 17850.0 becomes 17850, unless both occur."""
    whole = pc.replace_substring_regex(ids, _SAVED_AS_FLOAT, r"\1")
    firsts = ids.take(pc.index_in(whole, whole))
    if (row := pc.not_equal(ids, firsts).index(True).as_py()) >= 0:
        advice = "Spell them alike if they are one id; if they are two, use Parquet or JSON."
        raise CellError(ids[row].as_py(), f"and {shown(firsts[row])} would become the same id. {advice}")
    return whole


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
    coded = cells.dictionary_encode(null_encoding="encode")
    ids = pc.replace_substring_regex(filled(as_text(coded.dictionary)), _SAVED_AS_FLOAT, r"\1")
    return pa.array(hash_orders(without(ids, f"{PLACEHOLDERS}|{_ROUNDED}|^-1$"))).take(coded.indices)
