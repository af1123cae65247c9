"""Item properties and hidden items: what a catalogue file listed, with later changes laid over it.

An item's document may hold:

listed      the properties in the last catalogue that was published
edits       what `update_item` and feeds have set since; null removes a property
fed         the values in the last feed file, by which the next one's changes are told
derived     set if the `available` among the edits follows from stock and visibility
launch      the date that `available` had, or would have, but for the item being off sale
hidden      set by `hide`
withdrawn   set when a whole feed left the item out
staged      generation -> the document that replaces this one once that generation serves
"""

from collections.abc import Callable, Container, Iterator, Sequence
from datetime import datetime
from typing import Any

from indicator.core.vocabulary import Value
from indicator.data.properties import AVAILABLE, Facets, Kind
from indicator.targets.store import Document, Store

ITEM = "item/"
KINDS = "kinds"
"""Property -> kind."""
SERVING = "serving"
"""Has the `name` of the serving generation and, while Solr switches, that of the `incoming` one."""
STAGED = "staged"
"""Generation -> the kinds that its catalogue brings."""


def serving(store: Store) -> str | None:
    return store.get([SERVING]).get(SERVING, {}).get("name")


def kinds(store: Store, generation: str | None = None) -> dict[str, Kind]:
    """Here and below, the catalogue is the serving generation's unless another is named."""
    stored = store.get([KINDS, STAGED, SERVING])
    generation = generation or stored.get(SERVING, {}).get("name", "")
    found: dict[str, Kind] = stored.get(KINDS, {}) | stored.get(STAGED, {}).get(generation, {})
    return found


def documents(store: Store, items: Sequence[str], generation: str | None = None) -> dict[str, Document]:
    stored = store.get([SERVING, *(ITEM + item for item in items)])
    generation = generation or stored.get(SERVING, {}).get("name")
    return {item: in_force(stored.get(ITEM + item, {}), generation) for item in items}


def changes(
    store: Store, since: int = 0, generation: str | None = None
) -> Iterator[tuple[str, Document, int]]:
    """Item, document and version, for at least the items that changed after version `since`."""
    generation = generation or serving(store)
    for key, document, version in store.scan(ITEM, since):
        yield key.removeprefix(ITEM), in_force(document, generation), version


def facets(store: Store, since: int = 0) -> dict[str, Facets]:
    return {item: facets_in(document) for item, document, _ in changes(store, since)}


def edit(store: Store, items: Sequence[str], change: Callable[[str, Document], Document]) -> None:
    """Change items' documents, and their staged ones too, so that a publish under way loses nothing."""

    def everywhere(key: str, document: Document) -> Document:
        item = key.removeprefix(ITEM)
        if STAGED not in document:
            return change(item, document)
        staged = {generation: change(item, coming) for generation, coming in document[STAGED].items()}
        return change(item, document) | {STAGED: staged}

    store.change([ITEM + item for item in items], everywhere)


def set_hidden(store: Store, items: Sequence[str], hidden: bool, restored: Container[str]) -> None:
    """The items that are `restored` are no longer withdrawn."""

    def change(item: str, document: Document) -> Document:
        return (without(document, "withdrawn") if item in restored else document) | {"hidden": hidden}

    edit(store, items, change)


def in_force(document: Document, generation: str | None) -> Document:
    if STAGED not in document:
        return document
    staged: Document | None = document[STAGED].get(generation)
    return without(document, STAGED) if staged is None else staged


def facets_in(document: Document) -> Facets:
    hidden = bool(document.get("hidden") or document.get("withdrawn"))
    return Facets.of(properties_in(document), hidden=hidden, offered=is_item(document))


def is_item(document: Document) -> bool:
    """Whether the catalogue alone makes this an item. Hiding an unknown id does not."""
    return "listed" in document or any(value is not None for value in document.get("edits", {}).values())


def properties_in(document: Document) -> dict[str, Value]:
    stored = document.get("listed", {}) | document.get("edits", {})
    return {name: from_stored(name, value) for name, value in stored.items() if value is not None}


def to_stored(value: Value | None) -> Any:
    return {"date": value.isoformat()} if isinstance(value, datetime) else value


def from_stored(name: str, stored: Any) -> Value:
    if isinstance(stored, dict):
        return datetime.fromisoformat(stored["date"])
    value: Value = stored > 0 if name == AVAILABLE and isinstance(stored, int) else stored
    return value


def is_same(one: Any, other: Any) -> bool:
    """Whether a file repeats a stored value. Format 1 kept a count in stock only as true or false."""
    if isinstance(one, int) and isinstance(other, int) and bool in (type(one), type(other)):
        return bool(one) == bool(other)
    return bool(one == other)


def without(document: Document, *names: str) -> Document:
    return {name: value for name, value in document.items() if name not in names}
