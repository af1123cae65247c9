"""Which row is the header, and which column is which."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from indicator.core.vocabulary import key
from indicator.errors import IndicatorError, shown
from indicator.settings import NO_COLUMN, InputSettings

ROLES = ("user", "item", "time", "action", "value", "order")

_ID = "(id|key|no|number|code|uuid)"
SPELLINGS = {
    "user": (
        f"(user|customer|cust|visitor|client|member|household|shopper|buyer|reviewer){_ID}?|uid",
        "(session|account|anonymous|person|distinct|userpseudo|entity)id|session|username|(customer)?email",
        "emailbilling|billingemail|emailaddress",
    ),
    "item": (
        f"(item|product|movie|article|sku){_ID}?|(item|product|lineitem)sku|stockcode|iid",
        "(book|song|track|artist|video|game|content|variant|targetentity)id|asin|isbn|ean|upc|gtin",
        "variantsku|aid",
    ),
    "time": (
        "(event)?(time|timestamp|datetime|date|ts)(utc|ms)?|unix(time|timestamp)|epoch",
        "(order|invoice|purchase|transaction|action|interaction|review|rating|sale|click|view|visit)"
        "(time|timestamp|datetime|date|ts)|(created|occurred|ordered|purchased|viewed|rated)(at|on)?|tdat"
        "|date(created|add|added|ordered|purchased)|orderpurchasetimestamp",
        "(date(created|ordered)|(order|invoice|purchase)date|createdat)(gmt|utc)|paidat",
    ),
    "action": (
        "(action|event)(type|name)?",
        "(interaction|behaviou?r|activity|feedback)type|behaviou?r|interaction|activity|type",
    ),
    "value": (
        "value|rating|quantity|qty",
        "eventvalue|preference|strength|(item|order|lineitem|product)(quantity|qty)",
        "quantityrefund|(qty|quantity)(ordered|purchased)",
    ),
}
"""Each role's usual spellings, then those that count only if the file has none of the earlier ones."""

_ORDER_SPELLINGS = {
    "order": (f"order({_ID}|nr|num|name|ref)", f"(invoice|transaction|basket|receipt){_ID}", "order|invoice"),
    "status": ("order(status|state)", "(post|invoice|transaction)?status", "state"),
    "payment": ("(financial|payment)status",),
    "cancelled": ("(is)?cancell?ed(at|on|date)?|cancel(lation)?date",),
}
"""A log reads without these, so where several columns fit, the first is taken."""
HEADER_WITHIN = 50
"""Rows at the top of a file, apart from comments, that may hold its header."""
ACTION_WORDS = re.compile(
    r"(?i)(product|item|page|detail)?[ _-]?(purchased?|buy|bought|view(ed|s)?|pv|click(ed|s)?|(dis)?liked?"
    r"|watch(ed)?|(add(ed)?[ _-]?(to)?[ _-]?)?(cart|wishlist)|add.?to.?basket|fav(ou?rited?)?|star|impression"
    r"|read|checkout|browse)([ _-](item|product))?"
)
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")
_EPOCH_TIME = re.compile(r"(1\d{9}(\d{3})?|[89]\d{8})(\.\d+)?")
_NUMBERED_NAME = re.compile(r"(col|column|field|_c)[ _]?\d+", re.IGNORECASE)

Row = Sequence[str]


def named(name: str, columns: Sequence[str]) -> list[int]:
    """The positions of the columns that an option names."""
    same = [position for position, column in enumerate(columns) if column == name]
    return same or [position for position, column in enumerate(columns) if key(column) == key(name) != ""]


def spelled(patterns: Sequence[str], columns: Sequence[str]) -> list[int]:
    """The positions of the columns that fit the first pattern that any fits."""
    for pattern in map(re.compile, patterns):
        if found := [position for position, column in enumerate(columns) if pattern.fullmatch(key(column))]:
            return found
    return []


def candidates(role: str, columns: Sequence[str], settings: InputSettings) -> list[int]:
    """The positions of the columns that could play this role in a log."""
    options = {other: getattr(settings, other) for other in ROLES}
    if options[role] is not None:
        return named(options[role], columns)
    taken = {position for name in options.values() if name for position in named(name, columns)}
    free = ["" if position in taken else column for position, column in enumerate(columns)]
    return spelled(SPELLINGS.get(role, ()), free)


def id_candidates(columns: Sequence[str], settings: InputSettings) -> list[int]:
    """The positions of the columns that could hold a catalogue's ids."""
    if settings.catalogue_id is not None:
        return named(settings.catalogue_id, columns)
    usual, *rare = SPELLINGS["item"]
    # In a catalogue with an `id`, a bare `product` is the product's name.
    patterns = ["item", f"(?!(product|movie|article)$)({usual})", "id", usual, "variantsku", *rare]
    return named(settings.item or "\0", columns) or spelled(patterns, columns)


def choose_columns(columns: Sequence[str], settings: InputSettings, where: str) -> dict[str, int]:
    """The position of each role that a log has. With the role "day", "time" may be only the time of day."""
    chosen = {} if settings.time else _day_and_time(columns)
    problems, absent = [], []
    for role in (role for role in ROLES if role not in chosen):
        name, option = getattr(settings, role), f"--{role}-column"
        found = candidates(role, columns, settings)
        if not found and role not in ("user", "item") and (name or NO_COLUMN).lower() == NO_COLUMN:
            absent.append(option)
        elif len(found) != 1:
            problems.append(column_problem(role, [columns[position] for position in found], name, option))
        elif others := [other for other, position in chosen.items() if position == found[0]]:
            problems.append(("one column in two roles", f"Change --{others[0]}-column or {option}."))
        else:
            chosen[role] = found[0]
    if problems:
        advice = f"If it has others, name them too: {', '.join(absent)}." if absent else ""
        raise column_error(where, columns, [*problems, ("", advice)])
    for role, patterns in _ORDER_SPELLINGS.items():
        free = ["" if position in chosen.values() else column for position, column in enumerate(columns)]
        if role == "order" and spelled(["lineitem(sku|name)"], columns):
            patterns = (*patterns, "name")  # Shopify's name of an order, such as #1001.
        if getattr(settings, role, None) is None and (found := spelled(patterns, free)):
            chosen[role] = found[0]
    return chosen


def column_problem(role: str, found: Sequence[str], asked: str | None, option: str) -> tuple[str, str]:
    """Why no single column plays a role, and the fix."""
    if not found:
        cause = f"no {role} column" if asked is None else f"no column {shown(asked)}"
        return cause, f"Name one with {option}."
    advice = "Rename one of them." if len(set(found)) == 1 else f"Choose one with {option}."
    return f"the columns {' and '.join(map(shown, found))} that could each be the {role}", advice


def column_error(where: str, columns: Sequence[str], problems: Sequence[tuple[str, str]]) -> IndicatorError:
    causes = ", and ".join(cause for cause, _ in problems if cause)
    fixes = " ".join(fix for _, fix in problems if fix)
    listed = ", ".join(map(shown, columns[:50]))
    return IndicatorError(f"{where} has {causes}. Its columns are {listed}. {fixes}")


def _day_and_time(columns: Sequence[str]) -> dict[str, int]:
    """A pair of columns such as Date and Time, if they are all that the log has of times."""
    found = spelled(["|".join(SPELLINGS["time"])], columns)
    keys = {key(columns[position]): position for position in found}
    day = next((name for name in keys if name.endswith("date")), "")
    if len(found) == 2 and day and day.replace("date", "timestamp") in keys:
        return {"time": keys[day.replace("date", "timestamp")]}
    time = next((name for name in keys if re.search("(?<!date)time$", name)), "")
    return {"day": keys[day], "time": keys[time]} if len(found) == 2 and day and time else {}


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
    """Where the table starts, and whether it starts with data in place of a header."""
    if (start := find_header(rows, purpose)) is not None:
        return start, False
    widths = [width(row) if is_data(row) else 0 for row in rows]
    start = next(position for position, cells in enumerate(widths) if cells >= min(2, max(widths)))
    if widths[start] < 2 or (purpose.catalogue and not purpose.query):
        return start, False
    top, table, settings = rows[start], list(filter(is_data, rows[start:])), purpose.settings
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
    actions_second = all(map(ACTION_WORDS.fullmatch, columns[1]))
    thirds = [_EPOCH_TIME.fullmatch(cell) for column in columns[2:3] for cell in column if cell]
    if not purpose.query and (actions_second or (thirds and all(thirds)) or len(columns) > 4):
        example = "--action-column 2 --item-column 3" if actions_second else "--item-column 2 --time-column 3"
        problem = "has no header, and its columns do not look like user, item, value, time"
        raise IndicatorError(f"{where} {problem}. Name them by number, as in --user-column 1 {example}.")
    return start, True


def column_names(top: Row, headerless: bool) -> list[str]:
    return [str(number) if headerless else cell.strip() for number, cell in enumerate(top, 1)]


def _is_name_over_numbers(top: str, *below: str) -> bool:
    return bool(top and below) and not _NUMBER.fullmatch(top) and all(map(_NUMBER.fullmatch, below))
