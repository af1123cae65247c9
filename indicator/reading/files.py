"""What a file's name says: whether it holds data, in which format, and where it comes in order."""

import re
from pathlib import PurePath
from urllib.parse import unquote

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_FORMATS = {
    "parquet": (".parquet", ".pq", ".parq"),
    "json": (".jsonl", ".ndjson", ".json"),
    "workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "zip": (".zip",),
    "other": (".tar", ".tgz", ".xz", ".7z", ".rar", ".orc", ".avro", ".feather", ".arrow", ".snappy"),
}
_NOT_DATA = re.compile(r"(readme|licen[sc]e)(\..*)?|.*\.(md|pdf|crc)|thumbs\.db|desktop\.ini", re.IGNORECASE)
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def compression_of(path: PurePath) -> str | None:
    return _CODECS.get(path.suffix.lower())


def format_of(path: PurePath) -> str:
    """One of parquet, json, workbook, zip and other, or csv for any other ending."""
    ending = (path.with_suffix("") if compression_of(path) else path).suffix.lower()
    for name, endings in _FORMATS.items():
        if ending in endings:
            return name
    return "csv"


def holds_data(within_folder: PurePath) -> bool:
    """False for hidden files, Spark's markers, Excel's locks and documentation."""
    hidden = any(part.startswith((".", "_", "~$")) for part in within_folder.parts)
    return not hidden and not _NOT_DATA.fullmatch(within_folder.name)


def reading_order(path: PurePath) -> list[str | int]:
    """A sort key under which day-2 comes before day-10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def partition_of(path: PurePath) -> dict[str, str]:
    """The columns held in folder names such as action=view."""
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(name): "" if cell == _HIVE_NULL else unquote(cell) for name, cell in pairs}
