"""Make a target ready for this release's writes: create it, or migrate it from format 1.

Nothing that format 1 stored is converted, so nothing can be lost: this release reads it as it is.
Migrating only shuts out earlier releases, which would overlook what is written from then on.
"""

import logging
import time
from typing import TYPE_CHECKING

from indicator.errors import BusyError, DamagedError, StaleError, UnavailableError
from indicator.model.manifest import FORMAT, Generation, check_format
from indicator.targets.store import Store

if TYPE_CHECKING:
    from indicator.targets.target import Target

log = logging.getLogger(__name__)

KEY = "format"
"""In the live store and, written last, in the catalogue."""
PATIENCE_SECONDS = 60
ADVICE = "Restore a backup with --force, or train into a new target."


def prepare(target: Target) -> None:
    """Of several clients that come at once, one does the work, and the others wait for it."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not _is_prepared(target):
        try:
            with target.lock():
                if target.serving() is None:
                    _serve_empty(target)
                migrate(target)
        except DamagedError:
            raise
        except (BusyError, StaleError) as error:
            if time.monotonic() > deadline:
                raise UnavailableError(str(error)) from None
            time.sleep(0.1)


def migrate(target: Target) -> None:
    """The caller holds the lock. Each step can be repeated, so a later call finishes a killed one."""
    if _format(target.catalogue) < FORMAT:
        target.shut_out_earlier_releases()
        for store in target.live, target.catalogue:
            store.change([KEY], lambda *_: {"version": FORMAT})


def require_live_store(target: Target) -> None:
    """Without its erasures, a publish would bring forgotten users back."""
    try:
        is_emptied = _format(target.catalogue) > _format(target.live)
    except DamagedError as error:
        raise DamagedError(f"{error} {ADVICE}") from None
    if is_emptied:
        raise DamagedError(f"{target.location!r} has lost its recorded events and erasures. {ADVICE}")


def _is_prepared(target: Target) -> bool:
    try:
        return _format(target.catalogue) == FORMAT
    except StaleError:
        if target.serving() is None:
            return False
        return _format(target.catalogue) == FORMAT


def _format(store: Store) -> int:
    version: int = store.get([KEY]).get(KEY, {}).get("version", 1)
    check_format(version)
    return version


def _serve_empty(target: Target) -> None:
    from indicator.model.model import Model

    log.warning("Creating an empty target at %s", target.location)
    model = Model.empty()
    generation = Generation.new(model.manifest, previous=None)
    target.write(generation, model, lambda _: None)
    target.serve(generation)
