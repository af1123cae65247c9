"""Read a catalogue: one row per item, with its id and its properties."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import pyarrow as pa

from indicator.core.vocabulary import Items, Value, normal_name
from indicator.errors import IndicatorError
from indicator.reading.cells import TEXT, CellError, column_of, shown
from indicator.reading.columns import id_candidates, spelled, the_one
from indicator.reading.header import Purpose
from indicator.reading.ids import read_ids, without_zeros
from indicator.reading.options import InputSettings
from indicator.reading.properties import Values, read_property
from indicator.reading.sheet import Sheet, blame
from indicator.reading.sources import TableSource, read_sheets

_TITLES = ("title", "(item|product|movie|book|article)title", "name", "(item|product|article|display)name")
_DATES = {
    "available": "available(from|date|at|on|since)?|availabilitydate|(valid|sale)from|(start|launch)date",
    "expires": "expires(at|on)?|(expiry|expire|expiration)(date)?|(available|valid)(until|to)|enddate",
}


@dataclass(frozen=True)
class _Page:
    """One sheet of a catalogue."""

    sheet: Sheet
    ids: list[str | None]
    cells: dict[str, pa.Array]
    positions: dict[str, int]
    """Where each property lies among the sheet's columns."""


def read_items(source: TableSource, settings: InputSettings | None = None) -> Items:
    """Read and validate a catalogue. Of the settings for columns, only `catalogue_id` and `item` apply."""
    settings = settings or InputSettings()
    pages = list(read_sheets(source, Purpose(settings, catalogue=True), partial(_read_page, settings)))
    names = dict.fromkeys(chain.from_iterable(page.cells for page in pages))
    columns = {name: _read_column(name, pages, settings) for name in names}
    rows = ((page, item) for page in pages for item in page.ids)
    items: Items = {}
    for row, (page, item) in enumerate(rows):
        properties = {name: value for name, values in columns.items() if (value := values[row]) is not None}
        if item is not None and items.setdefault(item, properties) != properties:
            raise _conflict(page, item, items[item], properties)
    if not items:
        raise IndicatorError(f"{pages[0].sheet.shape.name} holds no items. It has no rows.")
    return items


def _read_page(settings: InputSettings, sheet: Sheet) -> _Page:
    shape = sheet.shape
    found = id_candidates(shape.columns, settings)
    id_column = the_one("item", found, shape.columns, shape.name, settings.catalogue_id, "--catalogue-id")
    positions = _property_positions(shape.columns, id_column, shape.name)
    batches = list(sheet.read([id_column, *positions.values()]))
    if not batches:
        return _Page(sheet, [], {}, {})
    id_cells, *columns = (_joined(parts) for parts in zip(*batches, strict=True))
    with blame(shape, id_column, sheet):
        coded = read_ids(id_cells, exact=shape.exact).dictionary_encode()
        distinct = coded.dictionary if shape.exact else without_zeros(coded.dictionary)
    page = _Page(
        sheet, distinct.take(coded.indices).to_pylist(), dict(zip(positions, columns, strict=True)), positions
    )
    _refuse_other_rows(page, id_column)
    return page


def _property_positions(columns: Sequence[str], id_column: int, where: str) -> dict[str, int]:
    """Columns with no name, such as the index that pandas writes, are not properties."""
    names = ["" if position == id_column else normal_name(name) for position, name in enumerate(columns)]
    renamed = dict.fromkeys(spelled(_TITLES, names)[:1], "title")
    for name, pattern in _DATES.items():
        renamed |= dict.fromkeys(spelled([pattern], names), name)
    found: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(names):
        if name:
            found[renamed.get(position, name)].append(position)
    for name, (first, *others) in found.items():
        if others:
            both = f"{shown(columns[first])} and {shown(columns[others[0]])}"
            raise IndicatorError(
                f"{where}: the columns {both} would both be {shown(name)}. Rename one of them."
            )
    return {name: first for name, (first,) in found.items()}


def _refuse_other_rows(page: _Page, id_column: int) -> None:
    """A catalogue has no count of rows left out, so a row that is neither empty nor an item is an error."""
    for row, item in enumerate(page.ids):
        is_total = item is not None and item.lower().rstrip(":") in ("total", "totals", "grand total")
        if item is not None and not is_total:
            continue
        content = {name for name, cells in page.cells.items() if str(cells[row].as_py() or "").strip()}
        if item is None and content:
            name = min(content)
            problem = "is in a row with no item id. Fill in the id or remove the row."
            with blame(page.sheet.shape, page.positions[name], page.sheet, row):
                raise CellError(page.cells[name][row].as_py(), problem)
        if is_total and "title" in page.cells and "title" not in content:
            with blame(page.sheet.shape, id_column, page.sheet, row):
                raise CellError(item, "looks like a row of totals. Remove it, or give the item a title.")


def _read_column(name: str, pages: Sequence[_Page], settings: InputSettings) -> Values:
    """One property over all the pages, so that it has one type."""
    cells = _joined([page.cells.get(name, pa.nulls(len(page.ids), TEXT)) for page in pages])
    holders = [page for page in pages if name in page.cells]
    semicolons = any(page.sheet.shape.semicolons for page in holders)
    try:
        return read_property(name, cells, settings, semicolons=semicolons)
    except CellError as error:
        page = next((page for page in holders if error.cell in page.cells[name].to_pylist()), holders[0])
        with blame(page.sheet.shape, page.positions[name], page.sheet):
            raise


def _joined(parts: Sequence[pa.Array]) -> pa.Array:
    if len({part.type for part in parts}) == 1:
        return pa.concat_arrays(parts)
    return column_of([cell for part in parts for cell in part.to_pylist()])


def _conflict(page: _Page, item: str, one: dict[str, Value], other: dict[str, Value]) -> IndicatorError:
    name = next(name for name in one | other if one.get(name) != other.get(name))
    return IndicatorError(
        f"{page.sheet.shape.name}: the item {shown(item)} is listed twice, with {shown(name)} as "
        f"{shown(one.get(name, ''))} and as {shown(other.get(name, ''))}. "
        "Keep one row for each item, or name the column of ids with --item-column."
    )
