"""What a platform's properties of stock and visibility say about whether an item is on sale."""

import logging
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from indicator.core.vocabulary import Items, Value, key
from indicator.data.properties import AVAILABLE
from indicator.errors import shown

_COLUMNS = {
    "count": "(variant|total)?(stock|inventory)(qty|quantity|level|count|onhand|total|available)?|qty"
    "|quantity|onhand|(qty|quantity|units)(available|instock|onhand)|available(qty|quantity|stock)",
    "in stock": "(is)?(instock|available(forsale)?|sale?able)|availability(status)?|(stock|inventory)status",
    "sold out": "(is)?(outofstock|soldout)",
    "shown": "(is|product)?(active|enabled|visible|online|live|purchasable)|(is)?published(ononlinestore)?"
    "|(post|product|item)?status|(catalog|product)?visibility(incatalog)?",
    "withdrawn": "(is)?(discontinued|hidden|archived|deleted|disabled|draft|inactive)",
    "back-orders": "(allow)?backorders?(allowed)?|(variant)?inventorypolicy|continuesellingwhenoutofstock",
    "tracked": "managestock|track(inventory|stock|quantity)|(variant)?inventory(tracker|management)",
}
_WORDS = {
    True: "true|yes|y|t|on|(low|limited|in)?stock|available|limitedavailability|onlineonly|pre(order|sale)"
    "|(on)?backorder|active|enabled|publish(ed)?|public|live|online|visible|catalog|search|catalogsearch"
    "|continue|notify|allow|shopify",
    False: "false|no|n|f|off|(outof|no|notin)stock|oos|soldout|(un|not)available|discontinued|deny"
    "|inactive|trash|disabled|draft|archived|private|pending|deleted|un(published|listed)|offline"
    "|hidden|notvisible(individually)?",
}


def flag_of(cell: object) -> bool | None:
    """Whether a cell says yes, as a word or as a count above 0. None if it says neither yes nor no."""
    text = str(cell).strip().rpartition("schema.org/")[2]
    if re.fullmatch(r"[-+>]? ?\d[\d.,' ]*\+?", text):
        return not text.startswith("-") and bool(re.search("[1-9]", text))
    return next((flag for flag, words in _WORDS.items() if re.fullmatch(words, key(text))), None)


class Folded(dict[str, Value]):
    """A row whose `available` was set from its other columns."""

    given: Value | None
    """What the row itself had for `available`."""


def roles_of(names: Iterable[str]) -> dict[str, str]:
    """The properties that tell of stock or visibility, each with what it tells."""
    spelled = {name: key(name) for name in names}
    return {
        name: role
        for role, pattern in _COLUMNS.items()
        for name in spelled
        if re.fullmatch(pattern, spelled[name])
    }


def flags_in(properties: Mapping[str, object], roles: Mapping[str, str]) -> dict[str, bool]:
    """The yes or no of each of these properties that has one."""
    flags = {}
    for name, role in roles.items():
        cell = properties.get(name)
        # Shopify leaves the tracker empty for stock that it does not track.
        flag = (cell is not None) if key(name).endswith(("tracker", "management")) else flag_of(cell)
        if flag is not None:
            is_off = role == "shown" and cell == 2  # Magento's "disabled", and WooCommerce's "pending".
            flags[name] = flag and not is_off
    return flags


def is_on_sale(by_name: Mapping[str, bool], roles: Mapping[str, str]) -> bool | None:
    """None if the flags say neither."""
    flags: dict[str, list[bool]] = {role: [] for role in _COLUMNS}
    for name, flag in by_name.items():
        flags[roles[name]].append(flag)
    if not all(flags["shown"]) or any(flags["withdrawn"]):
        return False
    if any(flags["back-orders"]):
        return True
    # The platform's own verdict outranks the count, which is 0 for a product that is sold through variants.
    if verdicts := flags["in stock"] + [not flag for flag in flags["sold out"]]:
        return all(verdicts)
    if flags["count"] and all(flags["tracked"]):
        return all(flags["count"])
    return True if any(flags.values()) else None


log = logging.getLogger(__name__)

_LOOKALIKE = r"^(?!useconfig|tax|low|notify|stockcode).*(stock|inventor|availab|visib|published|status)"


def fold_into_available(items: Items, names: Sequence[str]) -> None:
    """Set `available` from each of these columns that tells it, and log what they did."""
    roles = roles_of(names)
    used: set[str] = set()
    unknown, off_sale = {}, 0
    for item, properties in items.items():
        flags = flags_in(properties, roles)
        used.update(flags)
        for name in (roles.keys() & properties.keys()) - flags.keys():
            if not isinstance(properties[name], datetime):
                unknown[name] = properties[name]
        on_sale = is_on_sale(flags, roles)
        off_sale += on_sale is False
        # A count or a date that agrees says more, so it stays.
        given = properties.get(AVAILABLE)
        if on_sale is not None and on_sale is not (isinstance(given, datetime) or flag_of(given)):
            items[item] = folded = Folded(properties | {AVAILABLE: on_sale})
            folded.given = given
    if used:
        columns = ", ".join(shown(name) for name in names if name in used)
        log.info("Catalogue: %s of %s items are off sale, by %s", f"{off_sale:,}", f"{len(items):,}", columns)
    unused = {name for properties in items.values() for name in properties} - used - {AVAILABLE}
    for name in names:
        if name in unknown or (name in unused and re.match(_LOOKALIKE, key(name))):
            what = f"{shown(unknown[name])} in the column" if name in unknown else "the column"
            advice = "If it should, make `available` from it with --items-sql."
            log.warning("Catalogue: %s %s takes no item off sale. %s", what, shown(name), advice)
