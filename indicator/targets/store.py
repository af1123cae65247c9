"""JSON documents by key. Recorded events, snapshots and the catalogue are all kept this way."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

Document = dict[str, Any]
Edit = Callable[[str, Document], Document]
"""Key and current document -> new document. It must not change its input, and may run again on its result."""


class Stored(NamedTuple):
    key: str
    document: Document
    version: int


class Store(Protocol):
    """A missing document and an empty one are the same thing."""

    is_remote: bool
    """Whether a pickled copy works on another machine."""

    def get(self, keys: Sequence[str]) -> dict[str, Document]:
        """The documents that exist, with every acknowledged change."""

    def change(self, keys: Sequence[str], edit: Edit) -> None:
        """Edit each document atomically and durably, in the order given."""

    def put(self, rows: Iterable[tuple[str, str]]) -> None:
        """Write keys and JSON texts durably, whatever the keys held."""

    def fill(self, rows: Iterable[tuple[str, str]]) -> None:
        """`put` new keys in bulk, into a store that nobody reads yet."""

    def scan(self, prefix: str, since: int = 0) -> Iterator[Stored]:
        """The documents with this key prefix that changed after version `since`, and maybe older ones.

        They come a page at a time, and without `since` in the order of their keys.
        """

    def at_one_moment(self) -> Iterator[Stored]:
        """Every document, however busy the store. If a key comes again, maybe emptied, the last counts."""
