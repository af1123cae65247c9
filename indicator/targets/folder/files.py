"""A generation's files: on the disk before they serve, and checked whenever they are opened."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path

import orjson

from indicator.errors import DamagedError
from indicator.model.manifest import Generation
from indicator.model.model import Model

MANIFEST, CHECKSUMS, HISTORIES = "generation.json", "checksums.json", "histories.sqlite"
BLOCK_BYTES = 1 << 20


def seal(folder: Path, generation: Generation) -> None:
    """Add the checksums and, last, the manifest, which marks the generation as complete."""
    manifest = generation.model_dump_json(indent=2).encode()
    # Erasures change the histories, so SQLite's own checks have to do for those.
    fixed = [path for path in folder.iterdir() if not path.name.startswith(HISTORIES)]
    flush(fixed)
    checksums = {MANIFEST: zlib.crc32(manifest)} | {path.name: _checksum(path) for path in fixed}
    write_durably(folder / CHECKSUMS, orjson.dumps(checksums))
    write_durably(folder / MANIFEST, manifest)
    flush([folder.parent])


def read_manifest(folder: Path) -> Generation:
    if (folder / CHECKSUMS).exists():
        _verify(folder, only=MANIFEST)
    try:
        return Generation.parse((folder / MANIFEST).read_bytes())
    except FileNotFoundError, ValueError, LookupError, TypeError:
        raise _damaged(folder / MANIFEST) from None


def read_model(folder: Path, generation: Generation) -> Model:
    """The compiled loops trust the arrays, so a wrong byte could crash the process."""
    if generation.manifest.format > 1 or (folder / CHECKSUMS).exists():
        _verify(folder)
        return Model.load(folder, generation.manifest, mapped=True)
    try:
        model = Model.load(folder, generation.manifest, mapped=True)
        model.weights.check_format(full_check=True)
    except (FileNotFoundError, ValueError, EOFError) as error:
        raise _damaged(folder) from error
    return model


def write_durably(path: Path, content: bytes) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(content)
    flush([draft])
    draft.replace(path)
    flush([path.parent])


def flush(paths: Iterable[Path]) -> None:
    """Windows flushes only what is open for writing, and cannot open a folder."""
    for path in paths:
        if path.is_dir() and not hasattr(os, "O_DIRECTORY"):
            continue
        descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _verify(folder: Path, only: str | None = None) -> None:
    path = folder / CHECKSUMS
    try:
        for name, checksum in orjson.loads(path.read_bytes()).items():
            path = folder / name
            if only in (None, name) and _checksum(path) != checksum:
                raise _damaged(path)
    except FileNotFoundError, ValueError:
        raise _damaged(path) from None


def _checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _damaged(path: Path) -> DamagedError:
    return DamagedError(
        f"{str(path)!r} is missing or damaged. Train again, or roll back to a whole generation."
    )
