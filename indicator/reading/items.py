"""Read a catalogue: each item's id and properties."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from indicator.core.vocabulary import Items, Value, normal_name
from indicator.data.properties import AVAILABLE, EXPIRES
from indicator.errors import IndicatorError
from indicator.reading.cells import TEXT, CellError, column_of, shown
from indicator.reading.columns import column_error, column_problem, id_candidates, key, spelled
from indicator.reading.header import Purpose
from indicator.reading.ids import as_text, in_one_form, read_ids
from indicator.reading.options import InputSettings
from indicator.reading.properties import Values, read_property
from indicator.reading.sheet import Sheet
from indicator.reading.sources import TableSource, open_sheets
from indicator.reading.stock import fold_into_available

log = logging.getLogger(__name__)

Properties = dict[str, Value]

_TITLES = ("title", "(item|product|movie|book|article)title", "name", "(item|product|article|display)name")
_DATES = {
    AVAILABLE: "available(from|date|at|on|since)?|availabilitydate|(valid|sale)from|(start|launch)date",
    EXPIRES: "expires(at|on)?|(expiry|expire|expiration)(date)?|(available|valid)(until|to)|enddate",
}
_OF_A_VARIANT = r"variant|inventory|price|barcode|option\dvalue"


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
        names = dict.fromkeys(name for page in pages for name in page.cells)
        columns = {name: iter(_read_column(name, pages, settings)) for name in names}
        items: Items = {}
        for page in pages:
            _add(page, [_next_row(columns) for _ in page.ids], items)
    if not items:
        raise IndicatorError(f"{sheets[0].name} holds no items. It has no rows.")
    fold_into_available(items, list(names))
    return items


def _next_row(columns: dict[str, Iterator[Value | None]]) -> Properties:
    return {name: cell for name, cells in columns.items() if (cell := next(cells)) is not None}


def _read_page(sheet: Sheet, settings: InputSettings) -> _Page:
    found = id_candidates(sheet.columns, settings)
    _refuse_other_layouts(sheet, found)
    if len(found) != 1:
        names = [sheet.columns[position] for position in found]
        problem = column_problem("item", names, settings.catalogue_id, "--catalogue-id")
        nested = [("nested lists or objects", "Or give each item a row with --items-sql.")]
        raise column_error(sheet.name, sheet.columns, [problem, *nested] if sheet.nested else [problem])
    positions = _property_positions(sheet, found[0])
    batches = list(sheet.read([*found, *positions.values()])) or [[pa.array([], TEXT)] * (len(positions) + 1)]
    id_cells, *columns = map(_joined, zip(*batches, strict=True))
    with sheet.blame(found[0]):
        ids = in_one_form(read_ids(as_text(id_cells), exact=sheet.exact))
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
    raise IndicatorError(f'{sheet.name} is {layout}. Give each item a row with --items-sql "{query}".')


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
            raise IndicatorError(f"{sheet.name}: the columns {both} would both be {shown(name)}. Rename one.")
    return found


def _read_column(name: str, pages: Sequence[_Page], settings: InputSettings) -> Values:
    """One property over all the pages, so that it has one type."""
    cells = _joined([page.cells.get(name, pa.nulls(len(page.ids), TEXT)) for page in pages])
    holders = [page for page in pages if name in page.cells]
    semicolons = any(page.sheet.separator == ";" for page in holders)
    try:
        return read_property(name, cells, settings, semicolons=semicolons)
    except CellError as error:
        page = next((page for page in holders if error.cell in page.cells[name].to_pylist()), holders[0])
        with page.sheet.blame(page.positions[name]):
            raise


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
                    f"{page.sheet.name}: the item {shown(item)} is listed twice, with {shown(name)} as "
                    f"{shown(known[name])} and as {shown(cell)}. Keep one row for each item, name the "
                    "column of ids with --catalogue-id, or merge the rows with --items-sql."
                )
    if has_variants and (missing := page.ids.count(None)):
        log.info("Catalogue: rows left out that have no item id, such as further images: %s", missing)
