"""Publish a catalogue file so that it comes into force with its generation, or never.

`stage` puts each changed item's next document beside its present one, under the generation's name.
Readers take the one that belongs to the serving generation. `settle` then keeps only that one.
"""

from collections.abc import Callable, Mapping
from datetime import datetime

from indicator.core.vocabulary import Items
from indicator.data.properties import AVAILABLE, Kind, kind_of
from indicator.errors import IndicatorError
from indicator.targets import catalogue
from indicator.targets.catalogue import ITEM, KINDS, STAGED, from_stored, is_same, to_stored, without
from indicator.targets.store import Document, Edit, Store

ITEMS_PER_STEP = 10_000


def checked_kinds(store: Store, items: Items) -> dict[str, Kind]:
    """The kinds in a file. It may change a property's kind only if it replaces every value of the old one."""
    examples = {name: value for values in items.values() for name, value in values.items()}
    found = {name: kind_of(from_stored(name, to_stored(value))) for name, value in examples.items()}
    if any(isinstance(values.get(AVAILABLE), datetime) for values in items.values()):
        found[AVAILABLE] = "date"  # the other items may have booleans
    changed = {name: kind for name, kind in catalogue.kinds(store).items() if found.get(name, kind) != kind}
    changed.pop(AVAILABLE, None)
    for item, document, _ in catalogue.changes(store) if changed else ():
        if item not in items and (names := changed.keys() & catalogue.properties_in(document).keys()):
            name = min(names)
            raise IndicatorError(
                f"The catalogue has {found[name]} values for {name!r}, but {item!r}, which it does not list, "
                f"has a {changed[name]} value. Correct the column, rename it, or list every item."
            )
    return found


def stage(
    store: Store, generation: str, items: Items, kinds: Mapping[str, Kind], confirm_lock: Callable[[], None]
) -> None:
    """Items that the file does not list stay as they are."""

    def add_next(key: str, document: Document) -> Document:
        present = without(document, STAGED)
        listed = {name: to_stored(value) for name, value in items[key.removeprefix(ITEM)].items()}
        coming = _relisted(present, listed, kinds)
        if coming == present:
            return document
        return document | {STAGED: document.get(STAGED, {}) | {generation: coming}}

    confirm_lock()
    store.change([STAGED], lambda _, staged: staged | {generation: kinds})
    _change_in_steps(store, [ITEM + item for item in items], add_next, confirm_lock)


def settle(store: Store, serving: str | None, confirm_lock: Callable[[], None]) -> None:
    """Keep what was staged for the serving generation, and drop what failed publishers staged."""
    staged = store.get([STAGED]).get(STAGED)
    if not staged:
        return

    def keep_one(_: str, document: Document) -> Document:
        later = without(document.get(STAGED, {}), *staged)
        return catalogue.in_force(document, serving) | ({STAGED: later} if later else {})

    keys = [key for key, document, _ in store.scan(ITEM) if STAGED in document]
    _change_in_steps(store, keys, keep_one, confirm_lock)
    confirm_lock()
    store.change([KINDS], lambda _, known: known | staged.get(serving or "", {}))
    store.change([STAGED], lambda _, latest: without(latest, *staged))


def _relisted(document: Document, listed: Document, kinds: Mapping[str, Kind]) -> Document:
    """An edit outlives the file, until the file changes that property's value or its kind."""
    before = document.get("listed", listed)
    if "listed" in document and before == listed and not document.get("edits"):
        return document
    outdated = [name for name in before | listed if not is_same(listed.get(name), before.get(name))]
    if outdated or "listed" not in document:
        document = without(document, "withdrawn")
    for name, value in document.get("edits", {}).items():
        if value is not None and name != AVAILABLE and name in kinds:
            outdated += [name] if kind_of(from_stored(name, value)) != kinds[name] else []
    kept = {layer: without(document[layer], *outdated) for layer in ("edits", "fed") if layer in document}
    return document | kept | {"listed": listed}


def _change_in_steps(store: Store, keys: list[str], edit: Edit, confirm_lock: Callable[[], None]) -> None:
    """Between the steps, clients get their turn to write."""
    for start in range(0, len(keys), ITEMS_PER_STEP):
        confirm_lock()
        store.change(keys[start : start + ITEMS_PER_STEP], edit)
