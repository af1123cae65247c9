"""What a folder and a SolrCloud URL both provide."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from os import PathLike, fspath
from typing import TYPE_CHECKING, Protocol

from indicator.errors import IndicatorError
from indicator.model.manifest import Generation
from indicator.serving.index import Index
from indicator.settings import SolrSettings
from indicator.targets.store import Store, Stored

if TYPE_CHECKING:
    from indicator.model.model import Model

Location = str | PathLike[str]
DEFAULT_TIMEOUT = 2.0
PUBLISHER_TIMEOUT = 30.0
"""Seconds for one answer from Solr: to a client, and to a job that keeps no customer waiting."""


class Target(Protocol):
    """Where a recommender lives: its generations, recorded events and catalogue."""

    location: str

    @property
    def live(self) -> Store: ...

    @property
    def catalogue(self) -> Store: ...

    def snapshot(self, generation: str) -> Store:
        """The store that holds the histories which were published with a generation."""

    def histories(self, generation: str) -> Iterator[Stored]:
        """All of those histories, and nothing else that shares their store."""

    def index(self, *, fresh: bool = False) -> Index:
        """The serving generation. Unless `fresh`, it may be an earlier one, whose use raises an error."""

    def prepare(self) -> None:
        """Call this before a write. It creates a missing target, and migrates one of format 1."""

    def offered(self, among: Iterable[str] | None = None) -> set[str]:
        """The items that the serving model can recommend, and maybe some that only the catalogue has."""

    def items_changed(self, items: Sequence[str]) -> None:
        """Bring these items' catalogue documents into force."""

    def serving(self) -> str | None: ...

    def names(self) -> list[str]:
        """Of all generations, complete or not, oldest first."""

    def generations(self) -> list[Generation]:
        """The complete generations, oldest first."""

    def verified(self, name: str) -> Generation:
        """A generation that is fit to serve, or else a `DamagedError`."""

    def load(self, generation: Generation) -> Model: ...

    def check(self) -> None:
        """Raise, changing nothing, if this place cannot be a target."""

    def lock(self, *, replace_lost: bool = False) -> AbstractContextManager[Callable[[], None]]:
        """Create the target if need be, and be its one publisher. The function raises once that ends.

        With `replace_lost`, a live store or catalogue that is lost starts again empty.
        """

    def shut_out_earlier_releases(self) -> None:
        """Make their clients, running ones too, ask for an upgrade."""

    def write(self, generation: Generation, model: Model, fill: Callable[[Store], None]) -> None:
        """Store and check a generation that does not serve yet. `fill` loads its snapshot."""

    def serve(self, generation: Generation) -> None:
        """Switch to a complete generation, in one step."""

    def remove(self, names: Sequence[str]) -> None: ...


def open_target(
    location: Location, *, timeout: float = DEFAULT_TIMEOUT, solr: SolrSettings | None = None
) -> Target:
    """Each kind is imported on demand, so that a Solr client never loads numba."""
    text = fspath(location)
    if text.lower().startswith(("http://", "https://")):
        from indicator.targets.solr.target import SolrTarget

        return SolrTarget(text, timeout, solr or SolrSettings())
    if (
        not text
        or "://" in text
        or ("/solr/" in text and text.partition("/")[0].rpartition(":")[2].isdigit())
    ):
        raise IndicatorError("A target is a folder, or a Solr URL such as http://localhost:8983/solr/shop.")
    from indicator.targets.folder.target import FolderTarget

    return FolderTarget(text)
