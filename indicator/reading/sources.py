"""From what the user passed to the sheets that it holds, or to the result of a query on them."""

import glob
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from indicator.errors import IndicatorError
from indicator.reading import files
from indicator.reading.columns import Purpose
from indicator.reading.delimited import open_delimited
from indicator.reading.files import EmptyError, File, Sheet
from indicator.reading.formats import Parquet, Records, open_parquet, open_records, open_table, open_workbook
from indicator.reading.rules import TEXT


class Table(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Location = str | os.PathLike[str]
TableSource = Location | Table | Sequence[Location | Table]
_OPENERS = {"csv": open_delimited, "json": open_records, "parquet": open_parquet}
_AS_TEXT = {"JSON": "->> '$'", "HUGEINT": "::VARCHAR", "UUID": "::VARCHAR"}
"""DuckDB's types whose numbers Parquet would round, or whose quotes it would keep."""
_JSON_OPTIONS: dict[str, Any] = {
    "sample_size": -1,
    "hive_partitioning": False,
    "field_appearance_threshold": 0.0,  # Objects stay structs, however rare their keys.
    "date_format": "%Y-%m-%d",  # Left to guess, DuckDB may swap day and month.
    "timestamp_format": "%Y-%m-%d %H:%M:%S",
}


@contextmanager
def open_sheets(source: TableSource, purpose: Purpose) -> Iterator[list[Sheet]]:
    """The source's sheets in order, or the result of the query on them. A file named twice counts once."""
    with tempfile.TemporaryDirectory(prefix="indicator-") as scratch:
        sheets: list[Sheet] = []
        seen: set[Path] = set()
        for part in source if isinstance(source, list | tuple) else [source]:
            if not isinstance(part, str | os.PathLike):
                sheets.append(open_table(part))
            elif paths := [path for path in _files(os.fspath(part)) if path.resolve() not in seen]:
                seen.update(map(Path.resolve, paths))
                names = {path: repr(str(path)) if path.is_file() else "The pipe" for path in paths}
                found = [sheet for path in paths for sheet in _open(path, names[path], purpose, scratch)]
                if not found:
                    raise EmptyError(names[paths[0]])
                sheets += found
        if purpose.query:
            sheets = [_run_query(sheets, purpose, Path(scratch))]
        if not sheets:
            raise IndicatorError("No file was given. Pass a path, a folder, a glob or a table.")
        yield sheets


def refuse_to_overwrite(source: object, out: Location) -> None:
    """Raise if `out` is one of the files that reading the source would open."""
    parts = source if isinstance(source, list | tuple) else [source]
    locations = (os.fspath(part) for part in parts if isinstance(part, str | os.PathLike))
    if Path(out).resolve() in {path.resolve() for location in locations for path in _files(location)}:
        raise IndicatorError(f"The output {str(out)!r} is also the input. Choose another --out.")


def _files(location: str) -> list[Path]:
    path = Path(os.path.expanduser(location))  # noqa: PTH111 - Path.expanduser raises for ~$book.xlsx.
    with File(repr(location)).explained():
        matches = [path] if location and (location == "-" or path.exists()) else []
        if location and not matches:
            globbed = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 - Path.glob needs a root.
            matches = [match for match in globbed if files.holds_data(Path(match.name))]
        found = [file for match in matches for file in (_inside(match) if match.is_dir() else [match])]
        for folder in {folder for file in found for folder in file.absolute().parents}:
            for kind, marker in files.TABLE_MARKERS.items():
                if any(folder.glob(marker)):
                    raise files.table_folder(folder, kind)
    if not found:
        raise files.no_files(location, exists=bool(matches))
    return sorted(found, key=files.reading_order)


def _inside(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if files.holds_data(path.relative_to(folder)))
    return sorted(filter(Path.is_file, found), key=files.reading_order)


def _open(path: Path, name: str, purpose: Purpose, scratch: str) -> Iterator[Sheet]:
    """A file's sheets. An empty file has none, since jobs write empty parts beside full ones."""
    with suppress(EmptyError), File(name).explained():
        if not path.is_file():
            # A file is read more than once: for its header, for its rows and for the line of a fault.
            pipe, path = path, Path(tempfile.mkdtemp(dir=scratch), "pipe")
            with sys.stdin.buffer if str(pipe) == "-" else pipe.open("rb") as stream, path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        file = File(name, path, purpose.settings.encoding)
        with file.open() as stream:
            kind = files.format_of(path, start) if (start := stream.read(100)) else "csv"
        if kind == "other":
            raise IndicatorError(f"{name} is in a format that is not read. Unpack it, or use CSV or Parquet.")
        if kind == "zip":
            folder = Path(tempfile.mkdtemp(dir=scratch))
            # RuntimeError stands for a password, or a method of compression that Python lacks.
            with file.explained(RuntimeError), file.open() as stream, zipfile.ZipFile(stream) as archive:
                archive.extractall(folder)
            for member in _inside(folder):
                yield from _open(member, f"{str(member.relative_to(folder))!r} in {name}", purpose, scratch)
            return
        sheets = open_workbook(file, purpose) if kind == "workbook" else [_OPENERS[kind](file, purpose)]
        yield from (replace(sheet, partition=files.partition_of(path)) for sheet in sheets)


def _run_query(sheets: Sequence[Sheet], purpose: Purpose, scratch: Path) -> Sheet:
    """The result, kept in a Parquet file so that it need not fit in memory."""
    import duckdb

    option, table, result = purpose.option, purpose.table, scratch / "result.parquet"
    # The old casts let a query compare a column of text with a number or a date.
    config = {"autoinstall_known_extensions": False, "old_implicit_casting": True}
    try:
        with duckdb.connect(scratch / "input.duckdb", config={**config}) as database:
            database.sql("SET TimeZone = 'UTC'")
            if parts := [_load(database, sheet, f"part_{number}") for number, sheet in enumerate(sheets)]:
                database.sql(f"CREATE VIEW {table} AS {' UNION ALL BY NAME '.join(parts)}")
            if (rows := database.sql(purpose.query or "")) is None:
                raise IndicatorError(f"{option} gives no rows. End it with a SELECT.")
            typed = enumerate(zip(map(_quoted, rows.columns), map(str, rows.types), strict=True), 1)
            columns = [f"#{place} {_AS_TEXT.get(kind, '')} AS {name}" for place, (name, kind) in typed]
            rows.select(", ".join(columns)).to_parquet(str(result))
    except duckdb.Error as error:
        raise IndicatorError(f"{option} failed. The input is its table {table!r}. {error}") from None
    shaped = open_parquet(File(f"The result of {option}", result), purpose)
    return replace(shaped, exact=all(sheet.exact for sheet in sheets))


def _load(database: Any, sheet: Sheet, name: str) -> str:
    """Make a sheet known to DuckDB under this name, and give the query that adds its folders' columns."""
    if isinstance(sheet, Parquet):
        database.read_parquet(glob.escape(str(sheet.file.content)), hive_partitioning=False).to_view(name)
    elif isinstance(sheet, Records):
        database.read_json(glob.escape(str(sheet.file.content)), **_JSON_OPTIONS).to_table(name)
    else:
        names = [column or f"column{place}" for place, column in enumerate(sheet.columns, 1)]
        batches = sheet.read(range(len(names)))
        cells = "*" if sheet.exact else r"nullif(COLUMNS(*), '') AS '\0'"
        first = next(batches, [pa.array([], TEXT)] * len(names))
        database.from_arrow(pa.table(first, names)).select(cells).to_table(name)
        for batch in batches:
            database.from_arrow(pa.table(batch, names)).select(cells).insert_into(name)
    folders = {folder: cell for folder, cell in sheet.partition.items() if folder not in sheet.columns}
    constants = [_quoted(cell, "'") + f" AS {_quoted(folder)}" for folder, cell in folders.items()]
    return f"SELECT {', '.join(['*', *constants])} FROM {name}"


def _quoted(text: str, mark: str = '"') -> str:
    return mark + text.replace(mark, 2 * mark) + mark
