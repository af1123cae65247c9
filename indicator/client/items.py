"""Read and edit the catalogue."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from indicator.client.connection import Connection
from indicator.core.arguments import Id, as_id, as_ids
from indicator.core.vocabulary import Value
from indicator.data.inheritance import inherited_properties
from indicator.data.properties import AVAILABLE
from indicator.data.stock import Folded
from indicator.errors import IndicatorError
from indicator.serving.index import Index
from indicator.settings import Config, Settings
from indicator.targets import catalogue, feeds
from indicator.targets.feeds import Feed, FeedResult

if TYPE_CHECKING:
    from indicator.reading.sources import TableSource

log = logging.getLogger(__name__)


class ItemMethods(Connection):
    def hide(self, item: Id | Iterable[Id]) -> None:
        """Stop recommending one item or several, or a product's variants. An unknown id is hidden too."""
        self._set_hidden(as_ids(item, "item"), hidden=True)

    def show(self, item: Id | Iterable[Id]) -> None:
        """Undo `hide`."""
        self._set_hidden(as_ids(item, "item"), hidden=False)

    def update_item(self, item: Id, /, *, create: bool = False, **properties: Any) -> None:
        """Set properties of an item. None removes one. An id that is not yet an item needs `create`.

        >>> shop.update_item("mug", price=None, colour="blue")
        >>> shop.properties("mug")
        {'mug': {'colour': 'blue'}}
        """
        item_id = as_id(item, "item")
        if create:
            self._target.prepare()
        self._target.index()
        feeds.update(self._target, item_id, properties, create=create)

    def update_items(
        self,
        items: "Iterable[Mapping[str, Any]] | TableSource",  # noqa: UP037 - inspect.signature would fail on it
        *,
        replace: bool = False,
        force: bool = False,
        config: Config = None,
    ) -> FeedResult:
        """Set properties of many items, and create the new ones. Other properties stay.

        `items` is a catalogue file, a table, or dicts such as {"item": "SKU-1", "price": 9.5}.
        With `replace` it is the whole catalogue: an empty cell removes a property, and all other items
        go off sale, unless they are more than half and there is no `force`.

        >>> result = shop.update_items([{"item": "mug", "price": 9.5}, {"item": "jug", "price": 12.5}])
        >>> shop.properties(["mug", "jug"])
        {'mug': {'price': 9.5}, 'jug': {'price': 12.5}}
        """
        given: Any = items
        is_table = isinstance(given, str | PathLike | Mapping) or hasattr(given, "columns")
        if not is_table and isinstance(given, Iterable) and not hasattr(given, "__arrow_c_stream__"):
            given = list(given)
        parts = given if isinstance(given, list) else [given]
        if isinstance(given, list) and all(isinstance(part, Mapping) for part in parts):
            feed = _feed_of_rows(given)
        else:
            feed = _feed_of_table(given, Settings.of(config), is_whole=replace)
        self._target.prepare()
        is_file = all(isinstance(part, str | PathLike) for part in parts)
        return feeds.load(self._target, feed, is_file=is_file, replace=replace, force=force)

    def properties(self, items: Id | Iterable[Id]) -> dict[str, dict[str, Value]]:
        """Each item's catalogue properties. A variant also has those that only its product has."""
        group_by = self._target.index().generation.manifest.training.group_by
        return inherited_properties(self._own_properties, as_ids(items, "item"), group_by)

    def _own_properties(self, items: Sequence[str]) -> dict[str, dict[str, Value]]:
        documents = catalogue.documents(self._target.catalogue, items)
        return {item: catalogue.properties_in(document) for item, document in documents.items()}

    def _set_hidden(self, items: Sequence[str], hidden: bool) -> None:
        restored = set() if hidden else set(items)
        items = self._with_variants(items)
        catalogue.set_hidden(self._target.catalogue, items, hidden, restored)
        self._target.items_changed(items)
        if unknown := feeds.unknown(self._target, items):
            more = f" and {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
            log.warning("Unknown item %.80r%s: in neither the model nor the catalogue", unknown[0], more)

    def _with_variants(self, items: Sequence[str]) -> list[str]:
        if not self._target.index().generation.manifest.training.group_by:
            return list(items)
        return self._on_serving(lambda index: with_variants(index, items))


def with_variants(index: Index, items: Sequence[str]) -> list[str]:
    """These ids, and the variants of those that are products."""
    index = index.for_batch()
    return list(dict.fromkeys([*items, *index.ids(index.variants(index.numbers(items)).values)]))


def _feed_of_rows(rows: Sequence[Mapping[str, Any]]) -> Feed:
    feed: dict[str, dict[str, Any]] = {}
    for number, row in enumerate(rows, 1):
        if "item" not in row:
            raise IndicatorError(f"Row {number:,} has no key 'item' for its id: {row!r:.200}")
        properties = {str(name): value for name, value in row.items()}
        feed.setdefault(as_id(properties.pop("item"), "item"), {}).update(properties)
    return feed


def _feed_of_table(source: TableSource, settings: Settings, *, is_whole: bool) -> Feed:
    from indicator.reading.items import read_items

    items = read_items(source, settings.input)
    for row in items.values():
        if isinstance(row, Folded) and row.given is None:
            del row[AVAILABLE]  # the item's stored properties have a say too
    if is_whole:
        empty: dict[str, Any] = dict.fromkeys(name for row in items.values() for name in row)
        for row in items.values():
            row.update(empty | row)
    return items
