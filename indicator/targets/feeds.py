"""Change items' properties between trainings: one item, some, or a shop's whole feed."""

from collections.abc import Collection, Mapping
from typing import Any

from indicator.core.arguments import as_id
from indicator.core.frozen import Frozen
from indicator.core.vocabulary import normal_name
from indicator.data.properties import AVAILABLE, Kind, as_property, kind_of
from indicator.data.variants import product_named
from indicator.errors import IndicatorError
from indicator.targets import availability, catalogue
from indicator.targets.availability import Roles
from indicator.targets.catalogue import KINDS, from_stored, is_same, to_stored, without
from indicator.targets.store import Document, Store
from indicator.targets.target import Target

Feed = Mapping[str, Mapping[str, Any]]
"""Item -> property -> a caller's value. None removes the property."""

LARGEST_WITHDRAWN_SHARE = 0.5
ITEMS_PER_STEP = 10_000


class FeedResult(Frozen):
    """How many items a feed listed, and how many it took off sale."""

    listed: int
    withdrawn: int


def update(target: Target, item: str, properties: Mapping[str, Any], *, create: bool) -> None:
    changes, kinds = _checked(target.catalogue, {item: properties})
    roles = availability.roles_of(catalogue.kinds(target.catalogue) | kinds)
    if not create and unknown(target, [item]):
        raise IndicatorError(
            f"Neither the model nor the catalogue has the item {item!r:.80}. "
            "To add it, pass create=True, or --create."
        )

    def change(_: str, document: Document) -> Document:
        if AVAILABLE in changes[item]:
            document = without(document, "withdrawn")
        return _edited(({"listed": {}} if create else {}) | document, changes[item], roles)

    _add_kinds(target.catalogue, kinds)
    catalogue.edit(target.catalogue, [item], change)
    target.items_changed([item])


def load(target: Target, feed: Feed, *, is_file: bool, replace: bool, force: bool) -> FeedResult:
    """Everything is checked before anything changes. Repeating a load that failed finishes it.

    An edit outlives a file until the file's own value for that property changes.
    """
    changes, kinds = _checked(target.catalogue, feed)
    roles = availability.roles_of(catalogue.kinds(target.catalogue) | kinds)
    unlisted = _unlisted(target, feed, force) if replace else []

    def change(item: str, document: Document) -> Document:
        if item not in changes:
            return document | {"withdrawn": True}
        document, values = {"listed": {}} | without(document, "withdrawn"), changes[item]
        edited = _fed(document, values, roles) if is_file else _edited(document, values, roles)
        return edited | availability.launch_in(feed[item])

    _add_kinds(target.catalogue, kinds)
    items = [*changes, *unlisted]
    for start in range(0, len(items), ITEMS_PER_STEP):
        step = items[start : start + ITEMS_PER_STEP]
        catalogue.edit(target.catalogue, step, change)
        target.items_changed(step)
    return FeedResult(listed=len(changes), withdrawn=len(unlisted))


def unknown(target: Target, items: Collection[str]) -> list[str]:
    """The ids that neither the catalogue nor the serving model has as items."""
    documents = catalogue.documents(target.catalogue, list(items))
    others = [item for item, document in documents.items() if not catalogue.is_item(document)]
    offered = target.offered(others) if others else set()
    return [item for item in others if item not in offered]


def _checked(store: Store, feed: Feed) -> tuple[dict[str, Document], dict[str, Kind]]:
    """Each item's values as they are stored, and the kinds of the new properties."""
    known = catalogue.kinds(store)
    kinds = dict(known)
    spellings = {name for properties in feed.values() for name in properties}
    names = {given: as_id(normal_name(str(given)), "property") for given in spellings}
    changes: dict[str, Document] = {item: {} for item in feed}
    for item, properties in feed.items():
        for spelling, given in properties.items():
            name = names[spelling]
            try:
                stored = None if given is None else to_stored(as_property(name, given, kinds.get(name)))
            except IndicatorError as error:
                raise IndicatorError(f"Item {item!r:.80}: {error}") from None
            if stored is not None and name not in kinds:
                kinds[name] = kind_of(from_stored(name, stored))
            changes[item][name] = stored
    if availability.roles_of(dict.fromkeys(names.values())):
        kinds.setdefault(AVAILABLE, "boolean")
    return changes, without(kinds, *known)


def _unlisted(target: Target, feed: Feed, force: bool) -> list[str]:
    """The items on offer that a whole feed leaves out."""
    group_by = target.index().generation.manifest.training.group_by
    catalogued, withdrawn, products = set(), set(), set()
    for item, document, _ in catalogue.changes(target.catalogue):
        if group_by:
            products.add(product_named(catalogue.properties_in(document).get(group_by)))
        if document.get("withdrawn"):
            withdrawn.add(item)
        elif catalogue.is_item(document):
            catalogued.add(item)
    on_offer = (catalogued | (target.offered() - products)) - withdrawn
    # A model also knows products of long ago, so the catalogue is the better measure of a whole feed.
    expected = catalogued or on_offer
    missing = len(expected - feed.keys())
    if missing > LARGEST_WITHDRAWN_SHARE * len(expected) and not force:
        raise IndicatorError(
            f"The feed leaves out {missing:,} of the {len(expected):,} items on offer, so it may be cut off. "
            "Nothing was changed. Check it, or pass --force."
        )
    return sorted(on_offer - feed.keys())


def _add_kinds(store: Store, kinds: Mapping[str, Kind]) -> None:
    if kinds:
        store.change([KINDS], lambda _, known: dict(kinds) | known)


def _fed(document: Document, values: Document, roles: Roles) -> Document:
    """Set the values of a file that differ from the last file's."""
    last = document["listed"] | document.get("fed", {})
    news = {name: value for name, value in values.items() if not is_same(value, last.get(name))}
    is_given = values.get(AVAILABLE) is not None
    verdict = None if is_given else availability.on_sale(last | values, roles)
    if verdict is not None and is_same(verdict, last.get(AVAILABLE)):
        news.pop(AVAILABLE, None)  # an empty cell, where the other columns say the same as before
    if not news:
        return document
    fed = document.get("fed", {}) | news
    edited = _edited(document, news, {} if is_given else roles)
    if verdict is not None and AVAILABLE in news:
        edited = availability.derived(edited, roles)
    if edited.get("derived") and news.keys() & {AVAILABLE, *roles}:
        fed[AVAILABLE] = edited["edits"][AVAILABLE]
    return edited | {"fed": fed}


def _edited(document: Document, values: Document, roles: Roles) -> Document:
    """A count in stock becomes a boolean, as clients of format 1 may still read an edit."""
    if isinstance(values.get(AVAILABLE), int):
        values = values | {AVAILABLE: values[AVAILABLE] > 0}
    if AVAILABLE in values:
        document = without(document, "derived", "launch")
    document = document | {"edits": document.get("edits", {}) | values}
    if values.get(AVAILABLE) is None and values.keys() & roles.keys():
        return availability.derived(document, roles)
    return document
