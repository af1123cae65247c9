"""Item properties and hidden items: what a file listed, with live edits laid over it.

An item's document holds `listed` (the file's properties), `edits` (from `update_item`; null removes
a property) and `hidden`. One more document maps each property to its kind.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from numbers import Integral
from typing import Any

import numpy as np

from indicator.core.vocabulary import Items, Value, normal_name
from indicator.data.properties import AVAILABLE, EXPIRES, Facets, Kind, as_value, kind_of
from indicator.errors import IndicatorError
from indicator.targets.store import Document, Store

ITEM, KINDS = "item/", "kinds"


def facets_in(document: Document) -> Facets:
    values = properties_in(document)
    return Facets.of(
        values, hidden=bool(document.get("hidden")), offered="listed" in document or bool(values)
    )


def kinds(store: Store) -> dict[str, Kind]:
    return store.get([KINDS]).get(KINDS, {})


def kinds_in(items: Items) -> dict[str, Kind]:
    return {name: kind_of(value) for values in items.values() for name, value in values.items()}


def documents(store: Store, items: Sequence[str]) -> dict[str, Document]:
    stored = store.get([ITEM + item for item in items])
    return {item: stored.get(ITEM + item, {}) for item in items}


def changes(store: Store, since: int = 0) -> Iterator[tuple[str, Document, int]]:
    """Item, document and version, for at least the items that changed after version `since`."""
    for key, document, version in store.scan(ITEM, since):
        yield key.removeprefix(ITEM), document, version


def facets(store: Store, since: int = 0) -> dict[str, Facets]:
    return {item: facets_in(document) for item, document, _ in changes(store, since)}


def properties_in(document: Document) -> dict[str, Value]:
    stored = document.get("listed", {}) | document.get("edits", {})
    return {
        name: datetime.fromisoformat(value["date"]) if isinstance(value, dict) else value
        for name, value in stored.items()
        if value is not None
    }


def load(store: Store, items: Items) -> None:
    """Take in a catalogue file. Items that it does not list stay as they are.

    An edit outlives the file, until the file's own value for that property changes.
    """
    found = kinds_in(items)
    _refuse_mixed_kinds(store, items, found)
    store.change([KINDS], lambda _, known: known | found)

    def relist(key: str, document: Document) -> Document:
        listed = {name: _stored(value) for name, value in items[key.removeprefix(ITEM)].items()}
        before = document.get("listed", listed)
        changed = {name for name in before | listed if listed.get(name) != before.get(name)}
        edits = {name: value for name, value in document.get("edits", {}).items() if name not in changed}
        return document | {"listed": listed, "edits": edits}

    store.change([ITEM + item for item in items], relist)


def update(store: Store, item: str, given: Mapping[str, Any]) -> None:
    known = kinds(store)
    named = {normal_name(name): value for name, value in given.items()}
    values = {name: _edited(name, one, known) for name, one in named.items() if one is not None}
    found = {name: kind_of(value) for name, value in values.items()}
    if not found.keys() <= known.keys():
        store.change([KINDS], lambda _, latest: found | latest)
    edits = dict.fromkeys(named) | {name: _stored(value) for name, value in values.items()}
    store.change([ITEM + item], lambda _, document: document | {"edits": document.get("edits", {}) | edits})


def set_hidden(store: Store, items: Sequence[str], hidden: bool) -> None:
    store.change([ITEM + item for item in items], lambda _, document: document | {"hidden": hidden})


def _edited(name: str, given: Any, known: Mapping[str, Kind]) -> Value:
    """`available` takes a date, a boolean or a count in stock, whatever the other items have."""
    if name == AVAILABLE and isinstance(given, Integral | np.bool_):
        return int(given) > 0
    return as_value(name, given, "date" if name in (AVAILABLE, EXPIRES) else known.get(name))


def _refuse_mixed_kinds(store: Store, items: Items, found: Mapping[str, Kind]) -> None:
    """A file may change a property's kind only if it replaces every value of the old kind."""
    changed = {name: kind for name, kind in kinds(store).items() if found.get(name, kind) != kind}
    changed.pop(AVAILABLE, None)
    for item, document, _ in changes(store) if changed else ():
        if item not in items and (names := changed.keys() & properties_in(document).keys()):
            name = min(names)
            raise IndicatorError(
                f"The catalogue has {found[name]} values for {name!r}, but {item!r}, which it does not list, "
                f"has a {changed[name]} value. Correct the column, rename it, or list every item."
            )


def _stored(value: Value) -> Any:
    return {"date": value.isoformat()} if isinstance(value, datetime) else value
