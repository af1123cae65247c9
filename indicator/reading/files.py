"""One file: what its name and first bytes say, its lines, and what goes wrong in it."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import TextIO
from urllib.parse import unquote

import pyarrow as pa

from indicator.errors import IndicatorError

MAX_ROW = 2 << 20
"""Bytes in a row of a text file."""
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
TABLE_MARKERS = {"Delta": "_delta_log", "Hudi": ".hoodie", "Iceberg": "metadata/*.metadata.json"}
_FORMATS = {
    "parquet": ("parquet|pq|parq", b"PAR1"),
    "json": ("jsonl|ndjson|json", rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"'),
    "workbook": ("xls[xmb]?|ods", rb"(?s)PK\x03\x04.{26}(\[Content_Types|_rels/|docProps/|xl/)"),
    "zip": ("zip", b"PK\x03\x04"),
    "other": ("tar|tgz|xz|7z|rar|orc|avro|feather|arrow|snappy", b"ORC[\x00-\x1f]|Obj\x01|ARROW1"),
}
"""Each format's endings and first bytes."""
_NOT_DATA = r"(?i)(readme|licen[sc]e)(\..*)?|.*(\.md|\.pdf|\.crc|_\$folder\$)|thumbs\.db|desktop\.ini"


@dataclass(frozen=True)
class File:
    name: str
    """How messages refer to it; already quoted."""
    content: Path | bytes
    """Spark's tasks have some of a file's bytes."""
    encoding: str = "utf-8"

    def open(self) -> pa.NativeFile:
        if isinstance(self.content, bytes):
            return pa.BufferReader(self.content)
        with self.content.open("rb") as raw:
            gzip = "gzip" if raw.read(2) == b"\x1f\x8b" else None
        return pa.input_stream(self.content, CODECS.get(self.content.suffix.lower(), gzip))

    def text(self, errors: str = "strict") -> TextIO:
        codec = "utf-8-sig" if re.fullmatch("(?i)utf[-_]?8", self.encoding) else self.encoding
        return io.TextIOWrapper(self.open(), codec, errors, newline="")

    def lines(self) -> Iterator[str]:
        with self.explained(), self.text() as text:
            for number, line in enumerate(iter(partial(text.readline, MAX_ROW), ""), 1):
                if len(line) == MAX_ROW:
                    raise self.error(number, f"the row is over the limit of {MAX_ROW >> 20} MB. Shorten it.")
                yield line

    def place(self, line: int) -> str:
        return f", line {line}" if isinstance(self.content, Path) else ""

    def error(self, line: int, problem: str) -> IndicatorError:
        return IndicatorError(f"{self.name}{self.place(line)}: {problem}")

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the libraries' errors into messages about the file."""
        try:
            yield
        except UnicodeEncodeError as error:
            broken = error.object[error.start : error.end]
            raise IndicatorError(f"{self.name} holds {broken!r}, half a character. Correct it.") from None
        except UnicodeError as error:
            # Other errors of this kind concern the start of the file, such as a missing byte-order mark.
            lines = enumerate(self.text("replace"), 1) if isinstance(error, UnicodeDecodeError) else ()
            raise self.error(
                next((number for number, line in lines if "\ufffd" in line), 1),
                f"the bytes are not {self.encoding!r} text. Pass the file's encoding, "
                "such as --encoding cp1252 (Windows) or --encoding utf-16 (Excel's Unicode text).",
            ) from None
        except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
            raise unreadable(self.name, error) from None


def format_of(path: PurePath, start: bytes = b"") -> str:
    """One of parquet, json, workbook, zip, other and csv, by a file's ending or else its first bytes."""
    ending = (path.with_suffix("") if path.suffix.lower() in CODECS else path).suffix.lower()
    by_ending = [name for name, (endings, _) in _FORMATS.items() if re.fullmatch(endings, ending[1:])]
    by_start = [name for name, (_, first_bytes) in _FORMATS.items() if re.match(first_bytes, start)]
    return [*by_ending, *by_start, "csv"][0]


def holds_data(within_folder: PurePath) -> bool:
    """False for hidden files, the markers of Spark and S3, Excel's locks and documentation."""
    hidden = any(part.startswith((".", "_", "~$")) for part in within_folder.parts)
    return not hidden and not re.fullmatch(_NOT_DATA, within_folder.name)


def reading_order(path: PurePath) -> list[str | int]:
    """A sort key under which day-2 comes before day-10."""
    pieces = re.split(r"([0-9]+)", path.as_posix())
    return [int(piece) if position % 2 else piece for position, piece in enumerate(pieces)]


def partition_of(path: PurePath) -> dict[str, str]:
    """The columns held in folder names such as action=view."""
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {unquote(name): unquote(cell).replace("__HIVE_DEFAULT_PARTITION__", "") for name, cell in pairs}


def unreadable(name: str, cause: object) -> IndicatorError:
    advice = "If it is truncated or damaged, export it again."
    return IndicatorError(f"{name} cannot be read: {str(cause)[:300]!r}. {advice}")


class EmptyError(IndicatorError):
    def __str__(self) -> str:
        return f"{self.args[0]} is empty. Export it again, or leave it out."


def no_files(location: str, *, exists: bool) -> IndicatorError:
    problem = "holds no data file" if exists else "does not exist and matches no file"
    return IndicatorError(f"{location!r} {problem}. Check the path.")


def table_folder(folder: object, kind: str) -> IndicatorError:
    return IndicatorError(
        f"{str(folder)!r} is a table of {kind}, whose files also hold deleted rows. Export its rows "
        "as Parquet, or name the table in the Spark job: --sql 'SELECT * FROM catalog.schema.table'."
    )
