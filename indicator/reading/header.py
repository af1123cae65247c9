"""Find the header among the first rows of a CSV file or worksheet, or find that there is none."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from indicator.errors import IndicatorError
from indicator.reading.columns import ROLES, candidates, id_candidates
from indicator.reading.options import InputSettings

HEADER_WITHIN = 50
"""Rows at the top of a file, apart from comments, that may hold its header."""

Row = Sequence[str]

_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_EPOCH_TIME = re.compile(r"(1\d{9}(\d{3})?|[89]\d{8})(\.\d+)?")
_NUMBERED_NAME = re.compile(r"(col|column|field|_c)[ _]?\d+", re.IGNORECASE)
_ACTIONS = {"purchase", "buy", "view", "click", "like", "cart", "addtocart"}


@dataclass(frozen=True)
class Purpose:
    """What a file is read as, and with which settings."""

    settings: InputSettings
    catalogue: bool = False

    def roles_in(self, row: Row) -> set[str]:
        """The roles that these cells name."""
        if self.catalogue:
            return {"item"} if id_candidates(row, self.settings) else set()
        return {role for role in ROLES if candidates(role, row, self.settings)}


def is_comment(first_cell: str) -> bool:
    return first_cell.lstrip().startswith("#")


def without_comments(rows: Iterable[Row]) -> list[Row]:
    """The rows that are neither empty nor comments."""
    return [row for row in rows if any(row) and not is_comment(row[0])]


def find_header(rows: Sequence[Row], purpose: Purpose) -> int | None:
    """The position of the row that names the columns, if one does."""
    needed = {"item"} if purpose.catalogue else {"user", "item"}
    by_number = all(name and name.isdigit() for name in (purpose.settings.user, purpose.settings.item))
    if by_number and not purpose.catalogue:
        return None
    uncommented = [position for position, row in enumerate(rows) if row and not is_comment(row[0])]
    end = uncommented[:HEADER_WITHIN][-1] + 1 if uncommented else len(rows)
    found = [position for position in range(end) if needed <= purpose.roles_in(rows[position])]
    if not found:
        return None
    # A title or comment may name the columns too. The header is wider than a title, and follows a comment.
    plain = [position for position in found if position in uncommented]
    first, *later = plain or found[-1:]
    could_be_title = _width(rows[first]) <= len(needed)
    if could_be_title and later and _width(rows[later[0]]) > _width(rows[first]):
        return later[0]
    return first


def first_of_table(rows: Sequence[Row]) -> int:
    """The position of the first row that is neither a comment nor a title."""
    widths = [0 if not row or is_comment(row[0]) else _width(row) for row in rows]
    wanted = min(2, max(widths))
    return next(position for position, width in enumerate(widths) if width >= wanted)


def is_headerless(rows: Sequence[Row], purpose: Purpose, where: str) -> bool:
    """Whether rows that start with no known header are `user,item[,value[,time]]` from the first one."""
    settings = purpose.settings
    rows = without_comments(rows)
    if purpose.catalogue or not rows or len(rows[0]) < 2:
        return False
    if any((getattr(settings, role) or "").isdigit() for role in ROLES):
        return True
    if settings.user or settings.item or purpose.roles_in(rows[0]) & {"user", "item"}:
        return False
    if all(map(_NUMBERED_NAME.fullmatch, rows[0])):
        return False
    if list(rows[0]) == ["", *map(str, range(len(rows[0]) - 1))]:
        raise IndicatorError(f"{where} has pandas' row and column numbers. Give the columns names.")
    columns = [_column(rows, position) for position in range(len(rows[0]))]
    named = [_is_name_over_numbers(column) for column in columns]
    if all(named[:2]) or any(named[2:]) or not any(map(_starts_with_data, columns)):
        return False
    _refuse_other_orders(columns, where)
    return True


def _column(rows: Sequence[Row], position: int) -> Row:
    return [row[position].strip() for row in rows if position < len(row)]


def _is_name_over_numbers(column: Row) -> bool:
    top, *below = column
    return bool(top and below) and not _NUMBER.fullmatch(top) and all(map(_NUMBER.fullmatch, below))


def _starts_with_data(column: Row) -> bool:
    """Names of columns seldom hold digits, and do not occur again below."""
    top, *below = column
    return top in below or any(map(str.isdigit, top))


def _refuse_other_orders(columns: Sequence[Row], where: str) -> None:
    actions_second = all(cell.lower() in _ACTIONS for cell in columns[1])
    thirds = [cell for column in columns[2:3] for cell in column if cell]
    times_third = bool(thirds) and all(map(_EPOCH_TIME.fullmatch, thirds))
    if actions_second or times_third or len(columns) > 4:
        example = "--action-column 2 --item-column 3" if actions_second else "--item-column 2 --time-column 3"
        raise IndicatorError(
            f"{where} has no header, and its columns do not look like user, item, value, time. "
            f"Name them by number, as in --user-column 1 {example}."
        )


def _width(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)
