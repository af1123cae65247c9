"""From what the user passed to the sheets that it holds, or to the result of a query on them."""

import glob
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import duckdb
import pyarrow as pa

from indicator.errors import IndicatorError
from indicator.reading import files
from indicator.reading.columns import Purpose
from indicator.reading.delimited import open_delimited
from indicator.reading.files import EmptyError, File, Sheet
from indicator.reading.formats import Parquet, Records, open_parquet, open_records, open_table, open_workbook


class Table(Protocol):
    """A pandas, Polars or Arrow table."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Location = str | os.PathLike[str]
TableSource = Location | Table | Sequence[Location | Table]


@contextmanager
def open_sheets(source: TableSource, purpose: Purpose) -> Iterator[list[Sheet]]:
    """The source's sheets in order, or the result of the query on them. A file named twice counts once."""
    with tempfile.TemporaryDirectory(prefix="indicator-") as scratch:
        sheets: list[Sheet] = []
        seen: set[Path] = set()
        for part in source if isinstance(source, list | tuple) else [source]:
            if not isinstance(part, str | os.PathLike):
                sheets.append(open_table(part))
                continue
            names = {path: repr(str(path)) for path in _files(os.fspath(part)) if path.resolve() not in seen}
            seen.update(path.resolve() for path in names)
            sheets += _open_all(names, purpose, scratch)
        if purpose.query:
            sheets = [run_query(sheets, purpose, Path(scratch))]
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
    with File(repr(location), b"").explained():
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


def _open_all(names: dict[Path, str], purpose: Purpose, scratch: str) -> list[Sheet]:
    """Jobs write empty parts beside full ones, so an empty file is an error only if all are."""
    sheets: list[Sheet] = []
    errors = []
    for path, name in names.items():
        try:
            sheets += _open(path, name, purpose, scratch)
        except EmptyError as error:
            errors.append(error)
    if errors and not sheets:
        raise errors[0]
    return sheets


def _open(path: Path, name: str, purpose: Purpose, scratch: str) -> Sequence[Sheet]:
    with File(name, b"").explained():
        if not path.is_file():
            name, path = "The pipe", _saved(path, Path(tempfile.mkdtemp(dir=scratch), "pipe"))
        file = File(name, path, purpose.settings.encoding)
        with file.open() as stream:
            start = stream.read(100)
    sheets: Sequence[Sheet]
    match files.format_of(path, start) if start else "csv":
        case "csv":
            sheets = [open_delimited(file, purpose)]
        case "json":
            sheets = [open_records(file, purpose)]
        case "parquet":
            sheets = [open_parquet(file)]
        case "workbook":
            sheets = open_workbook(file, purpose)
        case "zip":
            return _open_archive(file, purpose, Path(tempfile.mkdtemp(dir=scratch)))
        case _:
            raise IndicatorError(f"{name} is in a format that is not read. Unpack it, or use CSV or Parquet.")
    return [replace(sheet, partition=files.partition_of(path)) for sheet in sheets]


def _saved(pipe: Path, copy: Path) -> Path:
    """A file is read more than once: for its header, for its rows and for the line of a fault."""
    with sys.stdin.buffer if str(pipe) == "-" else pipe.open("rb") as stream, copy.open("wb") as out:
        shutil.copyfileobj(stream, out)
    return copy


def _open_archive(file: File, purpose: Purpose, folder: Path) -> list[Sheet]:
    with file.explained(), file.open() as stream, zipfile.ZipFile(stream) as archive:
        try:
            archive.extractall(folder)
        except RuntimeError as error:  # A password, or a method of compression that Python lacks.
            raise files.unreadable(file.name, error) from None
    names = {path: f"{str(path.relative_to(folder))!r} in {file.name}" for path in _inside(folder)}
    if not names:
        raise EmptyError(file.name)
    return _open_all(names, purpose, str(folder))


_JSON_OPTIONS: dict[str, Any] = {
    "sample_size": -1,
    "hive_partitioning": False,
    "field_appearance_threshold": 0.0,  # Objects stay structs, however rare their keys.
    "date_format": "%Y-%m-%d",  # Left to guess, DuckDB may swap day and month.
    "timestamp_format": "%Y-%m-%d %H:%M:%S",
}


def run_query(sheets: Sequence[Sheet], purpose: Purpose, scratch: Path) -> Sheet:
    """The result, kept in a Parquet file so that it need not fit in memory."""
    option, table = purpose.option, purpose.table
    result = scratch / "result.parquet"
    # The old casts let a query compare a column of text with a number or a date.
    config = {"autoinstall_known_extensions": False, "old_implicit_casting": True}
    try:
        with duckdb.connect(scratch / "input.duckdb", config={**config}) as database:
            database.sql("SET TimeZone = 'UTC'")
            parts = [_load(database, sheet, f"part_{number}") for number, sheet in enumerate(sheets)]
            if parts:
                database.sql(f"CREATE VIEW {table} AS {' UNION ALL BY NAME '.join(parts)}")
            rows = database.sql(purpose.query or "")
            if rows is None:
                raise IndicatorError(f"{option} gives no rows. End it with a SELECT.")
            columns = [_portable(place, rows) for place in range(len(rows.columns))]
            rows.select(", ".join(columns)).to_parquet(str(result))
    except duckdb.Error as error:
        raise IndicatorError(f"{option} failed. The input is its table {table!r}. {error}") from None
    shaped = open_parquet(File(f"The result of {option}", result))
    return replace(shaped, exact=all(sheet.exact for sheet in sheets))


def _load(database: duckdb.DuckDBPyConnection, sheet: Sheet, name: str) -> str:
    """Make a sheet known under this name, and give the query that reads it with its folders' columns."""
    if isinstance(sheet, Parquet):
        database.read_parquet(_path(sheet.file), hive_partitioning=False).to_view(name)
    elif isinstance(sheet, Records):
        database.read_json(_path(sheet.file), **_JSON_OPTIONS).to_table(name)
    else:
        names = [column or f"column{place}" for place, column in enumerate(sheet.columns, 1)]
        empty = [pa.array([], pa.string())] * len(names)
        batches = (database.from_arrow(pa.table(batch, names)) for batch in sheet.read(range(len(names))))
        first = next(batches, database.from_arrow(pa.table(empty, names)))
        first.select("*" if sheet.exact else "nullif(COLUMNS(*), '') AS '\\0'").to_table(name)
        for batch in batches:
            batch.select("*" if sheet.exact else "nullif(COLUMNS(*), '')").insert_into(name)
    folders = [folder for folder in sheet.partition if folder not in sheet.columns]
    constants = [f"{duckdb.ConstantExpression(sheet.partition[one])} AS {_quoted(one)}" for one in folders]
    return f"SELECT {', '.join(['*', *constants])} FROM {name}"


def _portable(place: int, rows: duckdb.DuckDBPyRelation) -> str:
    """A column as text if Parquet would round its numbers, or keep JSON's quotes."""
    casts = {"JSON": "->> '$'", "HUGEINT": "::VARCHAR", "UUID": "::VARCHAR"}
    return f"#{place + 1} {casts.get(str(rows.types[place]), '')} AS {_quoted(rows.columns[place])}"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _path(file: File) -> str:
    """DuckDB takes every path for a glob."""
    return glob.escape(str(file.content))
