"""Publish a catalogue file so that it comes into force with its generation, or never.

`stage` puts each changed item's next document beside its present one, under the generation's name.
Readers take the one that belongs to the serving generation. `settle` then keeps only that one.
"""

from collections.abc import Callable, Mapping
from datetime import datetime

from indicator.core.vocabulary import Items
from indicator.data.properties import AVAILABLE, Kind, kind_of
from indicator.errors import IndicatorError
from indicator.targets import availability, catalogue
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
    roles = availability.roles_of(catalogue.kinds(store) | dict(kinds))

    def add_next(key: str, document: Document) -> Document:
        present = without(document, STAGED)
        row = items[key.removeprefix(ITEM)]
        coming = _relisted(present, {name: to_stored(value) for name, value in row.items()}, kinds)
        if AVAILABLE not in coming.get("edits", {}):
            coming = without(coming, "launch")
        coming = coming | availability.launch_in(row)
        if coming.get("derived"):
            coming = _derived_again(coming, roles)
        return _with_staged(document, generation, coming)

    confirm_lock()
    store.change([STAGED], lambda _, staged: staged | {generation: kinds})
    _change_in_steps(store, [ITEM + item for item in items], add_next, confirm_lock)


def stage_whole(
    store: Store,
    generation: str,
    documents: Mapping[str, Document],
    kinds: Mapping[str, Kind],
    confirm_lock: Callable[[], None],
) -> None:
    """Stage these items' documents as the whole catalogue, so every other item's becomes empty."""

    def add_next(key: str, document: Document) -> Document:
        return _with_staged(document, generation, documents.get(key.removeprefix(ITEM), {}))

    confirm_lock()
    store.change([STAGED], lambda _, staged: staged | {generation: kinds})
    keys = {ITEM + item for item in documents} | {stored.key for stored in store.scan(ITEM)}
    _change_in_steps(store, sorted(keys), add_next, confirm_lock)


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


def _with_staged(document: Document, generation: str, coming: Document) -> Document:
    if coming == without(document, STAGED):
        return document
    return document | {STAGED: document.get(STAGED, {}) | {generation: coming}}


def _relisted(document: Document, listed: Document, kinds: Mapping[str, Kind]) -> Document:
    """An edit outlives the file, until the file changes that property's value or its kind.

    What a feed file set gives way to this file, which is later.
    """
    before = document.get("listed", listed)
    if "listed" in document and before == listed and not document.get("edits"):
        return document
    outdated = [name for name in before | listed if not is_same(listed.get(name), before.get(name))]
    if outdated or "listed" not in document:
        document = without(document, "withdrawn")
    for name, value in document.get("edits", {}).items():
        if value is not None and name != AVAILABLE and name in kinds:
            outdated += [name] if kind_of(from_stored(name, value)) != kinds[name] else []
    edits, fed = document.get("edits", {}), document.get("fed", {})
    overtaken = [name for name in fed if name in listed and not is_same(listed[name], fed[name])]
    outdated += [name for name in overtaken if is_same(edits.get(name), fed[name])]
    layers = {"edits": without(edits, *outdated), "fed": without(fed, *outdated, *overtaken)}
    return document | {name: layers[name] for name in layers if name in document} | {"listed": listed}


def _derived_again(document: Document, roles: availability.Roles) -> Document:
    """An `available` that followed from edits lasts only as long as they do."""
    if document["edits"].keys() & roles.keys():
        if isinstance(document["listed"].get(AVAILABLE), dict):
            document = document | {"edits": without(document["edits"], AVAILABLE)}
        return availability.derived(document, roles)
    layers = {name: without(document[name], AVAILABLE) for name in ("edits", "fed") if name in document}
    return without(document, "derived") | layers


def _change_in_steps(store: Store, keys: list[str], edit: Edit, confirm_lock: Callable[[], None]) -> None:
    """Between the steps, clients get their turn to write."""
    for start in range(0, len(keys), ITEMS_PER_STEP):
        confirm_lock()
        store.change(keys[start : start + ITEMS_PER_STEP], edit)
