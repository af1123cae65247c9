"""Set `available` from a catalogue's columns of stock and visibility."""

import logging
import re
from collections.abc import Sequence
from datetime import datetime

from indicator.core.vocabulary import Items
from indicator.data.properties import AVAILABLE
from indicator.data.stock import Folded, flags_in, is_on_sale, roles_of
from indicator.data.stock import flag_of as flag_of
from indicator.reading.cells import shown
from indicator.reading.columns import key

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
