"""Find the header among the first rows of a CSV file or worksheet, or find that there is none."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from indicator.errors import IndicatorError
from indicator.reading.columns import ROLES, candidates, id_candidates
from indicator.reading.options import InputSettings

HEADER_WITHIN = 50
"""Rows at the top of a file, apart from comments, that may hold its header."""
ACTION_WORDS = re.compile(
    r"(product|item|page|detail)?[ _-]?(purchased?|buy|bought|view(ed|s)?|pv|click(ed|s)?|(dis)?liked?|read"
    r"|watch(ed)?|(add(ed)?[ _-]?(to)?[ _-]?)?(cart|wishlist)|add.?to.?basket|fav(ou?rited?)?|star|impression"
    r"|checkout|browse)([ _-](item|product))?",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_EPOCH_TIME = re.compile(r"(1\d{9}(\d{3})?|[89]\d{8})(\.\d+)?")
_NUMBERED_NAME = re.compile(r"(col|column|field|_c)[ _]?\d+", re.IGNORECASE)

Row = Sequence[str]


@dataclass(frozen=True)
class Purpose:
    """What a file is read as, and with which settings."""

    settings: InputSettings
    catalogue: bool = False

    @property
    def query(self) -> str | None:
        return self.settings.items_sql if self.catalogue else self.settings.sql

    @property
    def option(self) -> str:
        return "--items-sql" if self.catalogue else "--sql"

    @property
    def table(self) -> str:
        """The name of the files in the query."""
        return "items" if self.catalogue else "log"

    def is_header(self, row: Row) -> bool:
        if self.catalogue:
            return bool(id_candidates(row, self.settings))
        return all(candidates(role, row, self.settings) for role in ("user", "item"))


def is_data(row: Row) -> bool:
    """Whether a row is neither empty nor a comment."""
    return any(map(str.strip, row)) and not row[0].lstrip().startswith("#")


def width(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def find_header(rows: Sequence[Row], purpose: Purpose) -> int | None:
    """The position of the row that names the columns, if one does."""
    if not purpose.catalogue and f"{purpose.settings.user}{purpose.settings.item}".isdigit():
        return None
    data = [position for position, row in enumerate(rows) if is_data(row)][:HEADER_WITHIN]
    found = (position for position in data if purpose.is_header(rows[position]))
    first = next(found, None)
    if first is None:
        comments = reversed(range(data[0] if data else len(rows)))
        return next((position for position in comments if purpose.is_header(rows[position])), None)
    # A title may name the columns too, but the header is wider.
    later = next(found, first) if width(rows[first]) <= (1 if purpose.catalogue else 2) else first
    return later if width(rows[later]) > width(rows[first]) else first


def find_table(rows: Sequence[Row], purpose: Purpose, where: str) -> tuple[int, bool]:
    """Among rows with no known header: where the table starts, and whether it starts with data."""
    widths = [width(row) if is_data(row) else 0 for row in rows]
    start = next(position for position, cells in enumerate(widths) if cells >= min(2, max(widths)))
    table, settings = list(filter(is_data, rows[start:])), purpose.settings
    if widths[start] < 2 or (purpose.catalogue and not purpose.query):
        return start, False
    top = table[0]
    if any((getattr(settings, role) or "").isdigit() for role in ROLES):
        return start, True
    if settings.user or settings.item or any(candidates(role, top, settings) for role in ("user", "item")):
        return start, False
    if list(top) == ["", *map(str, range(len(top) - 1))]:
        raise IndicatorError(f"{where} has pandas' row and column numbers. Give the columns names.")
    columns = [[row[place].strip() for row in table if place < len(row)] for place in range(len(top))]
    named = [_is_name_over_numbers(*column) for column in columns]
    # Names of columns seldom hold digits, and do not occur again below.
    like_data = any(first in below or re.search(r"\d", first) for first, *below in columns)
    if all(named[:2]) or any(named[2:]) or not like_data or all(map(_NUMBERED_NAME.fullmatch, top)):
        return start, False
    if not purpose.query:
        _refuse_other_orders(columns, where)
    return start, True


def _is_name_over_numbers(top: str, *below: str) -> bool:
    return bool(top and below) and not _NUMBER.fullmatch(top) and all(map(_NUMBER.fullmatch, below))


def _refuse_other_orders(columns: Sequence[Row], where: str) -> None:
    actions_second = all(map(ACTION_WORDS.fullmatch, columns[1]))
    thirds = [cell for column in columns[2:3] for cell in column if cell]
    if actions_second or (thirds and all(map(_EPOCH_TIME.fullmatch, thirds))) or len(columns) > 4:
        example = "--action-column 2 --item-column 3" if actions_second else "--item-column 2 --time-column 3"
        raise IndicatorError(
            f"{where} has no header, and its columns do not look like user, item, value, time. "
            f"Name them by number, as in --user-column 1 {example}."
        )
