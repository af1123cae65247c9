"""Keep an item's `available` in step with its stored properties of stock and visibility."""

from collections.abc import Mapping
from datetime import datetime

from indicator.data import stock
from indicator.data.properties import AVAILABLE
from indicator.targets.catalogue import properties_in, to_stored, without
from indicator.targets.store import Document

Roles = Mapping[str, str]


def roles_of(kinds: Mapping[str, object]) -> Roles:
    return stock.roles_of(name for name in kinds if name != AVAILABLE)


def on_sale(properties: Mapping[str, object], roles: Roles) -> bool | None:
    return stock.is_on_sale(stock.flags_in(properties, roles), roles)


def derived(document: Document, roles: Roles) -> Document:
    """The document with the `available` that its other properties call for. A launch date is kept."""
    properties = properties_in(document)
    verdict, present = on_sale(properties, roles), properties.get(AVAILABLE)
    if verdict is None and not document.get("derived"):
        return document
    launch = document.get("launch") if present is False else None
    if isinstance(present, datetime):
        launch = to_stored(present)
    edits = document.get("edits", {}) | {AVAILABLE: False if verdict is False else launch or verdict}
    return without(document, "launch") | {"edits": edits, "derived": True} | _launch(launch)


def launch_in(row: Mapping[str, object]) -> Document:
    """The launch date of a file's row that is off sale for another reason, as part of its document."""
    given = row.given if isinstance(row, stock.Folded) else None
    return _launch(to_stored(given) if isinstance(given, datetime) else None)


def _launch(stored: Document | None) -> Document:
    return {"launch": stored} if stored else {}
