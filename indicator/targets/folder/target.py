"""A folder as a target.

indicator.json          marks the folder as ours, and gives the format
catalogue.sqlite        the catalogue, and the name of the serving generation
live.sqlite             recorded events and erasures
generations/NAME/       the model's arrays, histories.sqlite and, written last, generation.json
"""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock

import filelock
import orjson

from indicator.errors import BusyError, IndicatorError, NoModelError, StaleError
from indicator.model.manifest import FORMAT, GENERATION_NAME, Generation, check_format
from indicator.model.model import Model
from indicator.serving.memory.index import MemoryIndex
from indicator.targets import catalogue
from indicator.targets.folder.sqlite import SqliteStore
from indicator.targets.store import Store

MARKER, SERVING = "indicator.json", "serving"
NOT_CONTENT = {"lost+found", ".DS_Store"}


class FolderTarget:
    def __init__(self, folder: str) -> None:
        self._folder = Path(folder).expanduser().absolute()
        self._generations = self._folder / "generations"
        self.live = SqliteStore(self._folder / "live.sqlite")
        self.catalogue = SqliteStore(self._folder / "catalogue.sqlite")
        self._snapshot = lru_cache(2)(lambda name: SqliteStore(self._generations / name / "histories.sqlite"))
        self._index: MemoryIndex | None = None
        self._version = 0
        self._loading = Lock()

    def snapshot(self, generation: str) -> SqliteStore:
        return self._snapshot(generation)

    def index(self, *, fresh: bool = False) -> MemoryIndex:
        """Always fresh: one look at the catalogue's version covers its items and the serving name."""
        if self._index is not None and self.catalogue.version() == self._version:
            return self._index
        with self._loading:
            if self.serving() is None:
                raise NoModelError(str(self._folder))
            version = self.catalogue.version()
            index, since = self._index, self._version
            if index is None or index.generation.name != self.serving():
                index, since = self._open_serving(), 0
            index.update(catalogue.facets(self.catalogue, since), catalogue.kinds(self.catalogue))
            self._index, self._version = index, version
            return index

    def items_changed(self, items: Sequence[str]) -> None:
        """Nothing to do: every index reads the catalogue itself."""

    def serving(self) -> str | None:
        self.check()
        if not (self._generations).is_dir():
            return None
        name: str | None = self.catalogue.get([SERVING]).get(SERVING, {}).get("name")
        return name

    def generations(self) -> list[Generation]:
        found = []
        for path in sorted(self._generations.glob("*/generation.json")):
            with suppress(FileNotFoundError):
                found.append(Generation.parse(path.read_bytes()))
        return found

    def load(self, generation: Generation) -> Model:
        with self._reported():
            return Model.load(self._generations / generation.name, generation.manifest, mapped=True)

    def check(self) -> None:
        with self._reported():
            if (self._folder / MARKER).is_file():
                # Empty if its writer was killed; the next publisher writes it again.
                check_format(orjson.loads((self._folder / MARKER).read_bytes() or "{}").get("format", FORMAT))
            elif self._folder.exists() and {path.name for path in self._folder.iterdir()} - NOT_CONTENT:
                raise IndicatorError(
                    f"{str(self._folder)!r} holds other files and is not a target. Use a new or empty folder."
                )

    @contextmanager
    def lock(self) -> Iterator[Callable[[], None]]:
        """The system frees the lock when its process dies, and never before."""
        self.check()
        lock = filelock.FileLock(self._folder / "publisher.lock", blocking=False)
        with self._reported():
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / MARKER).touch()
            try:
                lock.acquire()
            except filelock.Timeout:
                raise BusyError(str(self._folder)) from None
            try:
                if not (self._folder / MARKER).stat().st_size:
                    (self._folder / MARKER).write_bytes(orjson.dumps({"format": FORMAT}))
                self.live.create()
                self.catalogue.create()
                self._generations.mkdir(exist_ok=True)
                yield lambda: None
            finally:
                lock.release()

    def write(self, generation: Generation, model: Model, fill: Callable[[Store], None]) -> None:
        folder = self._generations / generation.name
        folder.mkdir()
        model.save(folder)
        self.snapshot(generation.name).create()
        fill(self.snapshot(generation.name))
        draft = folder / "generation.draft"
        draft.write_text(generation.model_dump_json(indent=2), encoding="utf-8")
        _flush(*folder.iterdir())
        self.load(generation)
        draft.rename(folder / "generation.json")
        _flush(folder, self._generations)

    def serve(self, generation: Generation) -> None:
        self.catalogue.change([SERVING], lambda *_: {"name": generation.name})

    def remove_all_but(self, generations: Sequence[str]) -> None:
        for folder in self._generations.iterdir():
            if GENERATION_NAME.fullmatch(folder.name) and folder.name not in generations:
                (folder / "generation.json").unlink(missing_ok=True)
                shutil.rmtree(folder)

    def _open_serving(self) -> MemoryIndex:
        with self._reported():
            path = self._generations / str(self.serving()) / "generation.json"
            generation = Generation.parse(path.read_bytes())
        return MemoryIndex(self.load(generation), generation)

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, EOFError) as error:
            raise StaleError(f"Cannot use the folder {str(self._folder)!r}: {error}") from error


def _flush(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
