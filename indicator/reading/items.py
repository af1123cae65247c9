"""Read a catalogue. A property has one type: text, list of text, number, boolean or datetime."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, EPOCH, Items, Value, key, normal_name
from indicator.data.properties import AVAILABLE, EXPIRES
from indicator.data.stock import flag_of, fold_into_available
from indicator.errors import IndicatorError, shown
from indicator.reading import rules
from indicator.reading.columns import Purpose, column_error, column_problem, id_candidates, spelled
from indicator.reading.files import Sheet
from indicator.reading.rules import TEXT, Ambiguity, CellError, column_of, filled, refuse
from indicator.reading.sources import TableSource, open_sheets
from indicator.reading.times import check_times, read_times
from indicator.settings import InputSettings

log = logging.getLogger(__name__)

Properties = dict[str, Value]
Values = Sequence[Value | None]

_TITLES = ("title", "(item|product|movie|book|article)title", "name", "(item|product|article|display)name")
_DATES = {
    AVAILABLE: "available(from|date|at|on|since)?|availabilitydate|(valid|sale)from|(start|launch)date",
    EXPIRES: "expires(at|on)?|(expiry|expire|expiration)(date)?|(available|valid)(until|to)|enddate",
}
_OF_A_VARIANT = r"variant|inventory|price|barcode|option\dvalue"
_YES_NO = {"true": True, "yes": True, "false": False, "no": False, None: None}
_CODE = r"^(0\d|\+\d{7}|-?\d{16})"
_CURRENCY_CODE = r"^(?:[A-Z]{3}|[A-Z]{1,2}\$|kr\.?)\pZ*([-\d])|(\d)\pZ*(?:[A-Za-z]{3}|kr\.?|zł|Kč)$"
_LIST_NAME = "(?:categor(?:y|ie)|tag|genre|collection|keyword|label|colou?r|size)(?:id|name)?(s?)$"
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d{4}|.*[A-Za-z]{3}.*\d{4})"
_DATE_AS_NUMBER = r"(\d{8,}|4\d{4})(\.\d+)?"
_FIRST, _LAST = -719_161 * DAY, 2_932_896 * DAY
"""A day inside the years 1 to 9999, so that "never" can be shown in any zone."""


@dataclass(frozen=True)
class _Page:
    """One sheet of a catalogue."""

    sheet: Sheet
    id_column: int
    ids: list[str | None]
    cells: dict[str, pa.Array]
    positions: dict[str, int]
    """Where each property lies among the sheet's columns."""


def read_items(source: TableSource, settings: InputSettings | None = None) -> Items:
    """Read and validate a catalogue. Of the settings for columns, only `catalogue_id` and `item` apply.

    >>> read_items(pa.table({"sku": ["mug"], "name": ["Blue mug"], "stock": [0]}))
    {'mug': {'title': 'Blue mug', 'stock': 0, 'available': False}}
    """
    settings = settings or InputSettings()
    with open_sheets(source, Purpose(settings, catalogue=True)) as sheets:
        pages = [_read_page(sheet, settings) for sheet in sheets]
        names = list(dict.fromkeys(name for page in pages for name in page.cells))
        rows: list[Properties] = [{} for page in pages for _ in page.ids]
        for name in names:
            for row, cell in zip(rows, _read_column(name, pages, settings), strict=True):
                if cell is not None:
                    row[name] = cell
        items: Items = {}
        for page in pages:
            _add(page, rows[: len(page.ids)], items)
            del rows[: len(page.ids)]
    if not items:
        raise IndicatorError(f"{sheets[0].file.name} holds no items. It has no rows.")
    fold_into_available(items, names)
    return items


def _read_column(name: str, pages: Sequence[_Page], settings: InputSettings) -> Values:
    """One property over all the pages, so that it has one type."""
    cells = _joined([page.cells.get(name, pa.nulls(len(page.ids), TEXT)) for page in pages])
    holders = [page for page in pages if name in page.cells]
    try:
        return _typed(name, cells, settings, "".join(page.sheet.separator for page in holders))
    except CellError as error:
        page = next((page for page in holders if error.cell in page.cells[name].to_pylist()), holders[0])
        with page.sheet.blame(page.positions[name]):
            raise


def _read_page(sheet: Sheet, settings: InputSettings) -> _Page:
    found = id_candidates(sheet.columns, settings)
    _refuse_other_layouts(sheet, found)
    if len(found) != 1:
        names = [sheet.columns[position] for position in found]
        problem = column_problem("item", names, settings.catalogue_id, "--catalogue-id")
        nested = [("nested lists or objects", "Or give each item a row with --items-sql.")]
        raise column_error(sheet.file.name, sheet.columns, [problem, *nested] if sheet.nested else [problem])
    positions = _property_positions(sheet, found[0])
    batches = list(sheet.read([*found, *positions.values()])) or [[pa.array([], TEXT)] * (len(positions) + 1)]
    id_cells, *columns = map(_joined, zip(*batches, strict=True))
    with sheet.blame(found[0]):
        ids = rules.in_one_form(rules.read_ids(rules.as_text(id_cells), exact=sheet.exact))
    return _Page(sheet, found[0], ids.to_pylist(), dict(zip(positions, columns, strict=True)), positions)


def _refuse_other_layouts(sheet: Sheet, id_columns: Sequence[int]) -> None:
    keys = set(map(key, sheet.columns))
    names = spelled(["(property|attribute|field)(name|code)?|(meta)?key"], sheet.columns)
    values = spelled(["(property|attribute|field|meta)?value"], sheet.columns)
    if names and values and id_columns:
        words = [re.sub(r"\W", "_", column) for column in sheet.columns]
        item, name, value = words[id_columns[0]], words[names[0]], words[values[0]]
        layout = "a long table, with a row for each property of an item"
        latest = f"arg_max({value}, timestamp)" if "timestamp" in keys else f"last({value})"
        query = f"PIVOT items ON {name} USING {latest} GROUP BY {item}"
    elif {"entityid", "entitytype", "properties"} <= keys:
        layout = "an export of events, with items' properties nested in some"
        query = "SELECT entityId AS item, unnest(properties) FROM items WHERE entityType = 'item'"
    else:
        return
    raise IndicatorError(f'{sheet.file.name} is {layout}. Give each item a row with --items-sql "{query}".')


def _property_positions(sheet: Sheet, id_column: int) -> dict[str, int]:
    """Columns with no name, such as the index that pandas writes, are not properties."""
    names = list(map(normal_name, sheet.columns))
    names[id_column] = ""
    renamed = dict.fromkeys(spelled(_TITLES, names)[:1], "title")
    for name, pattern in _DATES.items():
        renamed |= dict.fromkeys(spelled([pattern], names), name)
    found: dict[str, int] = {}
    for position, name in enumerate(names):
        name = renamed.get(position, name)
        if name and found.setdefault(name, position) != position:
            both = f"{shown(sheet.columns[found[name]])} and {shown(sheet.columns[position])}"
            raise sheet.file.error(f"the columns {both} would both be {shown(name)}. Rename one.")
    return found


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    if len({part.type for part in parts}) == 1:
        return pa.concat_arrays(parts)
    return column_of([cell for part in parts for cell in part.to_pylist()])


def _add(page: _Page, rows: Sequence[Properties], items: Items) -> None:
    """Merge a page's rows into the items. Platforms spread an item over rows that are partly empty."""
    handle = next((name for name in page.cells if key(name) in ("handle", "urlhandle")), "")
    view = next((name for name in page.cells if key(name) in ("storeviewcode", "storeview")), "")
    has_variants = bool(handle or spelled(["parent"], page.sheet.columns))
    of_products = [name for name in page.cells if not re.search(_OF_A_VARIANT, key(name))]
    products: dict[str, Properties] = {}
    # The row for all of Magento's store views comes before those that translate it.
    for row in sorted(range(len(rows)), key=lambda row: view in rows[row]):
        item, properties = page.ids[row], rows[row]
        if handle in properties:
            shared = {name: properties[name] for name in of_products if name in properties}
            properties = products.setdefault(str(properties[handle]), shared) | properties
        if item is None and properties and not has_variants:
            with page.sheet.blame(page.positions[min(properties)], row):
                cell = page.cells[min(properties)][row].as_py()
                raise CellError(cell, "is in a row with no item id. Fill in the id or remove the row.")
        if item is None or (view in properties and item in items):
            continue
        if re.fullmatch("(grand)?totals?", key(item)) and "title" in page.cells and "title" not in properties:
            with page.sheet.blame(page.id_column, row):
                raise CellError(item, "looks like a row of totals. Remove it, or give the item a title.")
        known = items.setdefault(item, {})
        for name, cell in properties.items():
            if known.setdefault(name, cell) != cell and "image" not in name:
                raise IndicatorError(
                    f"{page.sheet.file.name}: the item {shown(item)} is listed twice, with {shown(name)} as "
                    f"{shown(known[name])} and as {shown(cell)}. Keep one row for each item, name the "
                    "column of ids with --catalogue-id, or merge the rows with --items-sql."
                )
    if has_variants and (missing := page.ids.count(None)):
        log.info("Catalogue: rows left out that have no item id, such as further images: %s", missing)


def _typed(name: str, cells: pa.Array, settings: InputSettings, separators: str) -> Values:
    """Each cell's value, or None where it is empty."""
    is_dated = pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)
    if name == EXPIRES or (is_dated and name != "title"):
        return _datetimes(cells, settings)
    decimal_mark = "point" if rules.is_number(cells) else settings.decimal_mark
    cells = cells if cells.type == TEXT else column_of(cells.to_pylist())
    if cells.type != TEXT:
        lists = [_list(parts or []) for parts in cells.to_pylist()]
        return [", ".join(parts or []) or None for parts in lists] if name == "title" else lists
    if name == AVAILABLE:
        return _availability(cells, settings)
    texts = [_clean(cell) for cell in cells.to_pylist()]
    if name == "title":
        return texts
    words = pc.ascii_lower(filled(cells)).to_pylist()
    if any(words) and set(words) <= set(_YES_NO):
        return [_YES_NO[word] for word in words]
    numbers = _numbers(name, cells, decimal_mark, separators)
    return numbers or _dates_if_all(cells, settings) or _lists_if_any(name, texts) or texts


def _clean(text: str | None) -> str | None:
    """A filter for "café bar" must find it with the accent of macOS and the no-break space of a web page."""
    return unicodedata.normalize("NFC", (text or "").replace("\N{NO-BREAK SPACE}", " ").strip()) or None


def _list(parts: Sequence[str | None]) -> list[str] | None:
    return [part for part in map(_clean, parts) if part] or None


def _lists_if_any(name: str, texts: Sequence[str | None]) -> Values | None:
    """Commas part a list only under a name such as `tags`, or `tag` if a part is a whole cell elsewhere."""
    distinct = set(filter(None, texts))
    if any("|" in text for text in distinct):
        return [_list((text or "").split("|")) for text in texts]
    parts = {part.strip() for text in distinct if "," in text for part in text.split(",")}
    found = re.search(_LIST_NAME, key(name))
    if not (found and parts and (found[1] or parts & distinct)):
        return None
    # WooCommerce writes a comma that is part of a name as \,
    return [_list([part.replace("\\,", ",") for part in re.split(r"(?<!\\),", text or "")]) for text in texts]


def _availability(cells: pa.Array, settings: InputSettings) -> Values:
    """Times if most cells are; otherwise yes or no, which shops also write as the number in stock."""
    words = filled(cells).to_pylist()
    flags = {word: flag_of(word) for word in set(words) if word}
    times = {word for word, flag in flags.items() if flag is None or re.fullmatch(_DATE_AS_NUMBER, word)}
    if 2 * sum(word in times for word in words) > sum(map(bool, words)):
        return _datetimes(cells, settings)
    for word in (word for word, flag in flags.items() if flag is None):
        raise CellError(word, "is not yes, no or a count in stock. Correct it, or map it with --items-sql.")
    return [int(word) if re.fullmatch(r"-?\d{1,9}", word or "") else flags.get(word) for word in words]


def _numbers(name: str, cells: pa.Array, decimal_mark: str | None, separators: str) -> Values | None:
    text, is_price = filled(cells), name.endswith("price")
    if not pc.match_substring_regex(text, r"\d").true_count:
        return None
    if is_price:
        text = pc.replace_substring_regex(text, _CURRENCY_CODE, r"\1\2")
    elif pc.match_substring_regex(text, _CODE).true_count:
        return None
    marks = Ambiguity(decimal_mark == "comma")
    numbers = rules.read_numbers(text, marks)
    others = pc.and_(text.is_valid(), numbers.is_null())
    if others.true_count and not is_price:
        return None
    # As text, the column would match no price filter.
    refuse(cells, others, "is not a number. Correct it or leave it empty.")
    rules.check_decimal_mark(marks, decimal_mark, separators)
    numbers = rules.read_numbers(text, marks.corrected()) if marks.chose_wrongly else numbers
    whole = pc.and_(pc.equal(pc.floor(numbers), numbers), pc.less(pc.abs(numbers), 2.0**53))
    return list((numbers.cast(pa.int64()) if pc.all(whole).as_py() else numbers).to_pylist())


def _dates_if_all(cells: pa.Array, settings: InputSettings) -> Values | None:
    if not pc.all(pc.match_substring_regex(filled(cells), _DATE)).as_py():
        return None
    try:
        read_times(cells, settings, Ambiguity())
    except CellError:
        return None
    return _datetimes(cells, settings)


def _datetimes(cells: pa.Array, settings: InputSettings) -> Values:
    orders = Ambiguity()
    times = read_times(cells, settings, orders)
    check_times([] if pa.types.is_temporal(cells.type) else cells.to_pylist(), settings, orders)
    times = read_times(cells, settings, orders.corrected()) if orders.chose_wrongly else times
    micros = (None if time is None else min(max(time, _FIRST), _LAST) for time in times.to_pylist())
    return [None if time is None else EPOCH + timedelta(microseconds=time) for time in micros]
