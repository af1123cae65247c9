"""Which column is which."""

import re
from collections.abc import Sequence
from functools import lru_cache

from indicator.errors import IndicatorError
from indicator.reading.cells import shown
from indicator.reading.options import NO_COLUMN, InputSettings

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


@lru_cache(maxsize=10_000)
def key(name: str) -> str:
    """A column name without case, spaces, punctuation or RecBole's type suffix."""
    name = re.sub(r":(token|float)(_seq)?$", "", name[:200].strip().casefold())
    return re.sub(r"[\W_]", "", name)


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
