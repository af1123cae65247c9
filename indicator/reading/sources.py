"""From what the user passed to the sheets that it holds."""

import glob
import os
import tempfile
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

from indicator.errors import IndicatorError
from indicator.reading.delimited import open_delimited
from indicator.reading.files import format_of, holds_data, partition_of, reading_order
from indicator.reading.header import Purpose
from indicator.reading.records import open_records
from indicator.reading.sheet import Sheet
from indicator.reading.text import empty, explained, no_files, unreadable
from indicator.reading.typed import open_parquet, open_table
from indicator.reading.workbook import open_workbook

Result = TypeVar("Result")


class Table(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Location = str | os.PathLike[str]
TableSource = Location | Table | Sequence[Location | Table]


def read_sheets(source: TableSource, purpose: Purpose, read: Callable[[Sheet], Result]) -> Iterator[Result]:
    """Call `read` on each sheet of the source, in order. A file that is named twice is read once."""
    seen: set[Path] = set()
    parts = source if isinstance(source, list | tuple) else [source]
    if not parts:
        raise IndicatorError("No file was given. Pass a path, a folder, a glob or a table.")
    for part in parts:
        if not isinstance(part, str | os.PathLike):
            with explained("The table", purpose.settings.encoding):
                result = read(open_table(part))
            yield result
            continue
        for path in _files(os.fspath(part)):
            if path.resolve() not in seen:
                seen.add(path.resolve())
                yield from _read_file(path, repr(str(path)), purpose, read)


def refuse_to_overwrite(source: object, out: Location) -> None:
    """Raise if `out` is one of the files that reading the source would open."""
    parts = source if isinstance(source, list | tuple) else [source]
    locations = (os.fspath(part) for part in parts if isinstance(part, str | os.PathLike))
    if Path(out).resolve() in {path.resolve() for location in locations for path in _files(location)}:
        raise IndicatorError(f"The output {str(out)!r} is also the input. Choose another --out.")


def _files(location: str) -> list[Path]:
    if not location:
        raise no_files(location, exists=False)
    path = Path(os.path.expanduser(location))  # noqa: PTH111 - Path.expanduser raises for ~$book.xlsx.
    found: list[Path] = []
    with explained(repr(location), "utf-8"):
        matches = [path] if path.exists() else _matches(path)
        for match in matches:
            found += _inside(match) if match.is_dir() else [match]
    if not found:
        raise no_files(location, exists=bool(matches))
    return sorted(found, key=reading_order)


def _matches(pattern: Path) -> list[Path]:
    paths = map(Path, glob.glob(str(pattern), recursive=True))  # noqa: PTH207 - Path.glob needs a root.
    return [path for path in paths if holds_data(Path(path.name))]


def _inside(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.is_file() and holds_data(path.relative_to(folder))]


def _read_file(path: Path, name: str, purpose: Purpose, read: Callable[[Sheet], Result]) -> Iterator[Result]:
    with explained(name, purpose.settings.encoding, path):
        if not path.is_file():
            raise IndicatorError(f"{name} is a pipe or device. Save its contents to a file first.")
        if format_of(path) == "zip":
            yield from _read_archive(path, name, purpose, read)
            return
        for sheet in _open(path, name, purpose):
            shape = replace(sheet.shape, partition=partition_of(path))
            yield read(replace(sheet, shape=shape))


def _read_archive(
    path: Path, name: str, purpose: Purpose, read: Callable[[Sheet], Result]
) -> Iterator[Result]:
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        try:
            archive.extractall(folder)
        except RuntimeError as error:  # A password, or a method of compression that Python lacks.
            raise unreadable(name, error) from None
        members = sorted(_inside(Path(folder)), key=reading_order)
        if not members:
            raise empty(name)
        for member in members:
            yield from _read_file(member, f"{str(member.relative_to(folder))!r} in {name}", purpose, read)


def _open(path: Path, name: str, purpose: Purpose) -> list[Sheet]:
    match format_of(path):
        case "parquet":
            return [open_parquet(path, name)]
        case "json":
            return [open_records(path, name, purpose)]
        case "workbook":
            return open_workbook(path, name, purpose)
        case "csv":
            return [open_delimited(path, name, purpose)]
    raise IndicatorError(f"{name} is in a format that is not read. Unpack it, or save it as CSV or Parquet.")
