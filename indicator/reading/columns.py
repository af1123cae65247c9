"""Which column is which."""

import re
from collections.abc import Sequence

from indicator.errors import IndicatorError
from indicator.reading.cells import shown
from indicator.reading.options import NO_COLUMN, InputSettings

ROLES = ("user", "item", "time", "action", "value")

_ID = "(id|key|no|number|code|uuid)?"
_SPELLINGS = {
    "user": (
        f"(user|customer|cust|visitor|client|member|household|shopper|buyer|reviewer){_ID}|uid",
        "(session|account|anonymous|person|distinct|userpseudo|entity)id|session|username|(customer)?email",
    ),
    "item": (
        f"(item|product|movie|article|sku){_ID}|(item|product|lineitem)sku|stockcode|iid",
        "(book|song|track|artist|video|game|content|variant|targetentity)id|asin|isbn|ean|upc|gtin",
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
        "(interaction|behaviou?r|activity)(type)?|type",
    ),
    "value": (
        "value|rating|quantity|qty",
        "eventvalue|preference|strength|(item|order|lineitem|product)(quantity|qty)",
    ),
}
"""Each role's usual spellings, then those that count only if the file has none of the earlier ones."""


def key(name: str) -> str:
    """A column name without case, spaces, punctuation or RecBole's type suffix."""
    name = re.sub(r":(token|float)(_seq)?$", "", name.strip().casefold())
    return re.sub(r"[\W_]", "", name)


def named(name: str, columns: Sequence[str]) -> list[int]:
    """The positions of the columns that an option names."""
    same = [position for position, column in enumerate(columns) if column == name]
    return same or [position for position, column in enumerate(columns) if key(column) == key(name) != ""]


def spelled(patterns: Sequence[str], columns: Sequence[str]) -> list[int]:
    """The positions of the columns that fit the first pattern that any fits."""
    keys = [key(column) for column in columns]
    for pattern in patterns:
        if found := [position for position, name in enumerate(keys) if re.fullmatch(pattern, name)]:
            return found
    return []


def candidates(role: str, columns: Sequence[str], settings: InputSettings) -> list[int]:
    """The positions of the columns that could play this role in a log."""
    options = {other: getattr(settings, other) for other in ROLES}
    if options[role] is not None:
        return named(options[role], columns)
    taken = {position for name in options.values() if name for position in named(name, columns)}
    free = ["" if position in taken else column for position, column in enumerate(columns)]
    return spelled(_SPELLINGS[role], free)


def id_candidates(columns: Sequence[str], settings: InputSettings) -> list[int]:
    """The positions of the columns that could hold a catalogue's ids."""
    if settings.catalogue_id is not None:
        return named(settings.catalogue_id, columns)
    usual, rare = _SPELLINGS["item"]
    # In a catalogue with an `id`, a bare `product` is the product's name.
    patterns = ["item", f"(?!(product|movie|article)$)({usual})", "id", usual, rare]
    chosen = named(settings.item, columns) if settings.item else []
    return chosen or spelled(patterns, columns)


def choose_columns(columns: Sequence[str], settings: InputSettings, where: str) -> dict[str, int]:
    """The position of each role that a log has. With the role "day", "time" may be only the time of day."""
    chosen = {} if settings.time else _day_and_time(columns)
    for role in ROLES:
        if role in chosen:
            continue
        name = getattr(settings, role)
        found = candidates(role, columns, settings)
        unwanted = name is None or name.lower() in (NO_COLUMN, "")
        if not found and unwanted and role not in ("user", "item"):
            continue
        position = the_one(role, found, columns, where, name, f"--{role}-column")
        for other, taken in chosen.items():
            if taken == position:
                raise IndicatorError(
                    f"{where}: --{other}-column and --{role}-column both name {shown(columns[position])}."
                )
        chosen[role] = position
    return chosen


def _day_and_time(columns: Sequence[str]) -> dict[str, int]:
    """A pair of columns such as Date and Time, if they are all that the log has of times."""
    found = spelled(["|".join(_SPELLINGS["time"])], columns)
    pair = {
        role: position
        for position in found
        for role, ending in (("day", "date$"), ("time", "(?<!date)time$"))
        if re.search(ending, key(columns[position]))
    }
    return pair if len(found) == len(pair) == 2 else {}


def the_one(
    role: str, found: Sequence[int], columns: Sequence[str], where: str, asked: str | None, option: str
) -> int:
    """The only candidate for a role, or an error that names the option."""
    if len(found) == 1:
        return found[0]
    if found:
        names = " and ".join(shown(columns[position]) for position in found)
        advice = f"Choose one with {option}."
        if len({columns[position] for position in found}) == 1:
            advice = "Rename one of them."
        raise IndicatorError(f"{where}: the columns {names} could each be the {role}. {advice}")
    missing = f"no {role} column" if asked is None else f"no column {shown(asked)}"
    listed = ", ".join(shown(column) for column in columns[:50])
    raise IndicatorError(f"{where} has {missing}. Its columns are {listed}. Name one with {option}.")


def with_positions(settings: InputSettings, width: int) -> InputSettings:
    """The settings for a file with no header, whose columns are named 1, 2 and so on."""
    taken = {getattr(settings, role) for role in ROLES}
    usual = {}
    for number, role in enumerate(("user", "item", "value", "time")[:width], 1):
        if getattr(settings, role) is None and str(number) not in taken:
            usual[role] = str(number)
    return settings.but(**usual)
