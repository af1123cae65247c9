"""A folder as a target.

indicator.json          marks the folder as ours, and gives the format
catalogue.sqlite        the catalogue, and the name of the serving generation
live.sqlite             recorded events and erasures
generations/NAME/       the model's arrays, histories.sqlite, checksums.json and, last, generation.json
"""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import compress
from pathlib import Path

import filelock
import orjson

from indicator.core.forking import fork_safe_lock
from indicator.core.waiting import about_to_wait
from indicator.errors import BusyError, DamagedError, IndicatorError, NoModelError, StaleError
from indicator.model.manifest import FORMAT, GENERATION_NAME, Generation, check_format
from indicator.model.model import Model
from indicator.serving.memory.index import MemoryIndex
from indicator.targets import catalogue, preparing
from indicator.targets.folder import files
from indicator.targets.folder.sqlite import SqliteStore, State
from indicator.targets.store import Store, Stored

MARKER = "indicator.json"
NOT_CONTENT = {"lost+found", ".DS_Store"}


class FolderTarget:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._generations = self._folder / "generations"
        self.location = str(self._folder)
        self.live = SqliteStore(self._folder / "live.sqlite")
        self.catalogue = SqliteStore(self._folder / "catalogue.sqlite")
        self._snapshot = lru_cache(2)(lambda name: SqliteStore(self._generations / name / files.HISTORIES))
        self._loading = fork_safe_lock()
        self._seen = State(0, 0)
        self._identity = 0, 0.0
        self._loaded: tuple[MemoryIndex, State] | None = None
        self._offered: tuple[str, frozenset[str]] = "", frozenset()
        self._is_prepared = False

    def snapshot(self, generation: str) -> SqliteStore:
        return self._snapshot(generation)

    def histories(self, generation: str) -> Iterator[Stored]:
        return self.snapshot(generation).scan("")

    def index(self, *, fresh: bool = False) -> MemoryIndex:
        """Always fresh: one look at the catalogue's file covers its items and the serving name."""
        loaded = self._loaded
        if loaded is not None and self.catalogue.state() == loaded[1]:
            return loaded[0]
        about_to_wait()
        with self._loading:
            state = self._follow()
            name = self.serving()
            if name is None:
                raise NoModelError(self.location)
            if self._loaded is not None and self._loaded[0].generation.name == name:
                index, since = self._loaded[0], self._loaded[1].version
            else:
                generation = self._generation(name)
                index, since = MemoryIndex(self.load(generation), generation), 0
            index.update(catalogue.facets(self.catalogue, since), catalogue.kinds(self.catalogue))
            self._loaded = index, state
            return index

    def prepare(self) -> None:
        self._follow()
        if not self._is_prepared:
            preparing.prepare(self)
            self._follow()
            self._is_prepared = True

    def offered(self, among: Iterable[str] | None = None) -> set[str]:
        index = self.index()
        if self._offered[0] != index.generation.name:
            self._offered = index.generation.name, frozenset(compress(index.model.items, index.model.offered))
        return set(self._offered[1] if among is None else self._offered[1].intersection(among))

    def items_changed(self, items: Sequence[str]) -> None:
        """Nothing to do: every index reads the catalogue itself."""

    def serving(self) -> str | None:
        self.check()
        return catalogue.serving(self.catalogue) if self._generations.is_dir() else None

    def names(self) -> list[str]:
        return sorted(filter(GENERATION_NAME.fullmatch, (path.name for path in self._generations.glob("*"))))

    def generations(self) -> list[Generation]:
        found = []
        for name in self.names():
            with suppress(DamagedError):
                found.append(self._generation(name))
        return found

    def verified(self, name: str) -> Generation:
        generation = self._generation(name)
        self.load(generation)
        self.snapshot(name).verify()
        return generation

    def load(self, generation: Generation) -> Model:
        with self._reported():
            return files.read_model(self._generations / generation.name, generation)

    def check(self) -> None:
        with self._reported():
            names = {path.name for path in self._folder.iterdir()} if self._folder.exists() else set()
            if MARKER in names:
                # Empty if its writer was killed; the next publisher writes it again.
                check_format(orjson.loads((self._folder / MARKER).read_bytes() or "{}").get("format", FORMAT))
            elif names - NOT_CONTENT and not (self._folder / MARKER).exists():  # it may have come just now
                raise IndicatorError(
                    f"{self.location!r} holds other files and is not a target. Use a new or empty folder."
                )

    @contextmanager
    def lock(self, *, replace_lost: bool = False) -> Iterator[Callable[[], None]]:
        """The system frees the lock when its process dies, and never before."""
        self.check()
        lock = filelock.FileLock(self._folder / "publisher.lock", blocking=False)
        with self._reported():
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / MARKER).open("ab").close()  # touch would change its time
            try:
                lock.acquire()
            except filelock.Timeout:
                raise BusyError(self.location) from None
            try:
                self._create_stores(replace_lost)
                yield lambda: None
            finally:
                lock.release()

    def shut_out_earlier_releases(self) -> None:
        """They read the marker again at the catalogue's next change."""
        files.write_durably(self._folder / MARKER, orjson.dumps({"format": FORMAT}))

    def write(self, generation: Generation, model: Model, fill: Callable[[Store], None]) -> None:
        folder = self._generations / generation.name
        folder.mkdir()
        model.save(folder)
        self.snapshot(generation.name).create()
        fill(self.snapshot(generation.name))
        files.seal(folder, generation)
        self.load(generation)

    def serve(self, generation: Generation) -> None:
        self.catalogue.change([catalogue.SERVING], lambda *_: {"name": generation.name})

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            self.snapshot(name).close()
            (self._generations / name / files.MANIFEST).unlink(missing_ok=True)
            # An erasure may be at work there, or Windows hold a file open. The next publisher tries again.
            shutil.rmtree(self._generations / name, ignore_errors=True)

    def _follow(self) -> State:
        """The catalogue's state. If the folder is no longer the one seen last, forget all about that one."""
        if self.catalogue.state() != self._seen:
            with self._loading:
                state = self.catalogue.state()
                identity = state.inode, self._marked_at()
                if identity != self._identity or state.version < self._seen.version:
                    self.live.close()
                    self.catalogue.close()
                    self._snapshot.cache_clear()
                    self._loaded, self._is_prepared = None, False
                self._seen, self._identity = state, identity
        return self._seen

    def _marked_at(self) -> float:
        """The marker is written only when a folder is created, migrated, or overwritten by a copy."""
        try:
            status = (self._folder / MARKER).stat()
        except OSError:
            return 0.0
        return max(status.st_mtime, status.st_ctime)

    def _create_stores(self, replace_lost: bool) -> None:
        """Only a new target gets new stores: in place of lost ones, they would bring erased users back."""
        if not self._generations.is_dir():
            self.shut_out_earlier_releases()
            self.live.create()
            self.catalogue.create()
            self._generations.mkdir()
        for store in (self.live, self.catalogue) if replace_lost else ():
            try:
                store.verify()
            except DamagedError:
                store.recreate()

    def _generation(self, name: str) -> Generation:
        with self._reported():
            return files.read_manifest(self._generations / name)

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (OSError, orjson.JSONDecodeError) as error:
            raise StaleError(f"Cannot use the folder {self.location!r}: {error}") from error
