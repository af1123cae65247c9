"""Read and edit the catalogue."""

from collections.abc import Iterable, Sequence
from typing import Any

from indicator.client.connection import Connection
from indicator.core.arguments import Id, as_id, as_ids
from indicator.core.vocabulary import Value
from indicator.targets import catalogue


class ItemMethods(Connection):
    def hide(self, item: Id | Iterable[Id]) -> None:
        """Stop recommending one item or several."""
        self._set_hidden(as_ids(item, "item"), hidden=True)

    def show(self, item: Id | Iterable[Id]) -> None:
        """Undo `hide`."""
        self._set_hidden(as_ids(item, "item"), hidden=False)

    def update_item(self, item: Id, /, **properties: Any) -> None:
        """Set properties of an item, which may be new. None removes a property."""
        item_id = as_id(item, "item")
        self._target.index()
        catalogue.update(self._target.catalogue, item_id, properties)
        self._target.items_changed([item_id])

    def properties(self, items: Id | Iterable[Id]) -> dict[str, dict[str, Value]]:
        """Each item's catalogue properties."""
        documents = catalogue.documents(self._target.catalogue, as_ids(items, "item"))
        return {item: catalogue.properties_in(document) for item, document in documents.items()}

    def _set_hidden(self, items: Sequence[str], hidden: bool) -> None:
        self._target.index()
        catalogue.set_hidden(self._target.catalogue, items, hidden)
        self._target.items_changed(items)
