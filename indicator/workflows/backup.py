"""Copy a whole target into one file and back. The file is a zip archive of a folder target."""

import logging
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import batched
from pathlib import Path
from tempfile import TemporaryDirectory

import orjson

from indicator.core.output import replacing
from indicator.errors import DamagedError, IndicatorError, NoModelError, StaleError, UnavailableError
from indicator.model.manifest import Generation
from indicator.settings import Config, Settings
from indicator.targets import catalogue, preparing, staging
from indicator.targets.folder.files import flush
from indicator.targets.folder.target import MARKER, FolderTarget
from indicator.targets.generations import kept_names, publishing, switch
from indicator.targets.histories.amend import apply_erasures
from indicator.targets.histories.keys import ERASED
from indicator.targets.histories.stored import erasures, scrub
from indicator.targets.solr import lease
from indicator.targets.store import Store, Stored
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, Target, open_target

log = logging.getLogger(__name__)

ATTEMPTS = 3
DOCUMENTS_PER_STEP = 10_000
NOT_COPIED = (preparing.KEY, lease.KEY, catalogue.SERVING)
"""These describe one target's own state."""


def backup(target: Location, out: Location) -> Generation:
    """Write all that a target holds to one file, while it goes on serving. Return the serving generation."""
    source, path = open_target(target, timeout=PUBLISHER_TIMEOUT), Path(out)
    if path.is_dir() or (path.exists() and path.stat().st_size and not _is_backup(path)):
        raise IndicatorError(f"{str(path)!r} exists and is not a backup. Choose another name.")
    if source.serving() is None:
        raise NoModelError(source.location)
    with replacing(path) as draft:
        for _ in range(ATTEMPTS):
            with _scratch_folder(draft.parent) as folder:
                if generation := _copy_out(source, FolderTarget(str(folder))):
                    _pack(folder, draft)
                    return generation
        raise UnavailableError(f"{source.location!r} kept changing its generation. Try again.")


def restore(file: Location, to: Location, force: bool = False, *, config: Config = None) -> Generation:
    """Make a backup's content that of a target of either kind. Return the serving generation.

    `force` replaces a target that exists. Users who were forgotten there stay forgotten.

    >>> saved = indicator.backup("shop", "shop.zip")
    >>> indicator.restore("shop.zip", to="copy") == saved
    True
    """
    target = open_target(to, timeout=PUBLISHER_TIMEOUT, solr=Settings.of(config).solr)
    target.check()
    _refuse_to_replace(target, force)
    with _scratch_folder(None) as folder:
        _unpack(Path(file), folder)
        source = FolderTarget(str(folder))
        generations = [source.verified(name) for name in reversed(kept_names(source))]
        if not generations:
            raise IndicatorError(f"{str(file)!r} is not a whole backup.")
        with publishing(target, replace_lost=force) as confirm_lock:
            _refuse_to_replace(target, force)
            if target.serving():
                preparing.migrate(target)
            source.live.put(_rows(target.live.scan(ERASED)))
            _finish_erasures(source)
            serving = _copy_in(source, generations, target, confirm_lock)
            preparing.migrate(target)
    return serving


def _copy_out(source: Target, copy: FolderTarget) -> Generation | None:
    """None if a publisher switched meanwhile. The erasures come last, so they cover all that came before."""
    serving, *earlier = kept_names(source)
    with publishing(copy):
        try:
            preparing.require_live_store(source)
            generation = source.verified(serving)
            _copy_generation(source, generation, copy, generation)
            for name in earlier:
                with suppress(DamagedError):  # nothing could roll back to it
                    previous = source.verified(name)
                    _copy_generation(source, previous, copy, previous)
            log.info("Copying the catalogue and the recorded events")
            _replace(copy.catalogue, source.catalogue)
            _replace(copy.live, source.live)
        except StaleError:
            if source.serving() == serving:
                raise
        if source.serving() != serving:
            return None
        _finish_erasures(copy)
        copy.serve(generation)
        preparing.migrate(copy)
    return generation


def _copy_in(
    source: Target, generations: list[Generation], target: Target, confirm_lock: Callable[[], None]
) -> Generation:
    """The long steps come first, and change nothing that serves. One switch brings model and catalogue."""
    # Clients load a generation afresh only if its name is new.
    is_renamed = bool(target.names())
    kinds = catalogue.kinds(source.catalogue)
    documents = {item: document for item, document, _ in catalogue.changes(source.catalogue)}
    previous = None
    for generation in generations:
        name = Generation.new(generation.manifest, None).name if is_renamed else generation.name
        restored = generation.model_copy(update={"name": name, "previous": previous})
        staging.stage_whole(target.catalogue, name, documents, kinds, confirm_lock)
        _copy_generation(source, generation, target, restored)
        previous = name
    log.info("Restoring the recorded events")
    confirm_lock()
    _replace(target.live, source.live)
    apply_erasures(target.live)
    switch(target, restored, confirm_lock)
    target.catalogue.change([catalogue.KINDS], lambda *_: kinds)
    return restored


def _copy_generation(source: Target, generation: Generation, target: Target, written_as: Generation) -> None:
    log.info("Copying generation %s", generation.name)
    rows = _rows(source.histories(generation.name))
    target.write(written_as, source.load(generation), lambda store: store.fill(rows))


def _replace(store: Store, source: Store) -> None:
    """Give a store the documents of another. It keeps the notes of its own erasures."""
    stale = {stored.key for stored in store.scan("") if not stored.key.startswith(ERASED)}
    for batch in batched(source.at_one_moment(), DOCUMENTS_PER_STEP):
        latest = {stored.key: stored for stored in batch if stored.key not in NOT_COPIED}
        store.put(_rows(stored for stored in latest.values() if stored.document))
        stale.difference_update(latest)
        stale.update(key for key, stored in latest.items() if not stored.document)
    store.change(sorted(stale.difference(NOT_COPIED)), lambda *_: {})


def _finish_erasures(copy: Target) -> None:
    apply_erasures(copy.live)
    erased = erasures(copy.live)
    for generation in copy.generations():
        scrub(copy.snapshot(generation.name), erased)


def _rows(documents: Iterable[Stored]) -> Iterator[tuple[str, str]]:
    return ((stored.key, orjson.dumps(stored.document).decode()) for stored in documents)


def _refuse_to_replace(target: Target, force: bool) -> None:
    if not force and target.serving() is not None:
        raise IndicatorError(
            f"{target.location!r} is already a target. Restore into a new one, or pass --force to replace it."
        )


@contextmanager
def _scratch_folder(parent: Path | None) -> Iterator[Path]:
    with TemporaryDirectory(prefix=".indicator-", dir=parent, ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _pack(folder: Path, file: Path) -> None:
    file.touch(mode=0o600)  # it holds what every customer did
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(folder))
    flush([file])


def _unpack(file: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(file) as archive:
            archive.getinfo(MARKER)
            archive.extractall(folder)
    except OSError as error:
        raise IndicatorError(f"Cannot unpack {str(file)!r}: {error.strerror or error}.") from None
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError:
        raise IndicatorError(f"{str(file)!r} is not a backup, or is cut off or damaged.") from None


def _is_backup(file: Path) -> bool:
    return zipfile.is_zipfile(file) and zipfile.Path(file, MARKER).exists()
