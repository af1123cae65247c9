"""One file: what its name and first bytes say, the tables in it, and what goes wrong in it."""

import io
import re
import zipfile
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from pathlib import Path, PurePath
from typing import TextIO
from urllib.parse import unquote

import pyarrow as pa
from python_calamine import CalamineError

from indicator.errors import IndicatorError, shown
from indicator.reading.rules import CellError

Columns = Sequence[pa.Array]
BATCH_ROWS = 100_000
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
_DAMAGE = (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error, CalamineError)
_NOT_DATA = r"(?i)(readme|licen[sc]e)(\..*)?|.*(\.md|\.pdf|\.crc|_\$folder\$)|thumbs\.db|desktop\.ini"


@dataclass(frozen=True)
class File:
    name: str
    """How messages refer to it; already quoted."""
    content: Path | bytes = b""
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
                    raise self.error(f"the row is over the limit of {MAX_ROW >> 20} MB. Shorten it.", number)
                yield line

    def place(self, line: int) -> str:
        return f", line {line}" if line and isinstance(self.content, Path) else ""

    def error(self, problem: str, line: int = 0) -> IndicatorError:
        return IndicatorError(f"{self.name}{self.place(line)}: {problem}")

    @contextmanager
    def explained(self, *others: type[Exception]) -> Iterator[None]:
        """Turn the libraries' errors, and any others given, into messages about the file."""
        try:
            yield
        except UnicodeEncodeError as error:
            broken = error.object[error.start : error.end]
            raise IndicatorError(f"{self.name} holds {broken!r}, half a character. Correct it.") from None
        except UnicodeError as error:
            # Other errors of this kind concern the start of the file, such as a missing byte-order mark.
            lines = enumerate(self.text("replace"), 1) if isinstance(error, UnicodeDecodeError) else ()
            line = next((number for number, line in lines if "\ufffd" in line), 1)
            advice = "Try --encoding cp1252 (Windows) or --encoding utf-16 (Excel's Unicode text)."
            raise self.error(f"the bytes are not {self.encoding!r} text. {advice}", line) from None
        except (*_DAMAGE, *others) as error:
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


@dataclass(frozen=True, kw_only=True)
class Sheet(ABC):
    """A table that can be read in batches, any number of times. Each format has a subclass."""

    file: File
    columns: Sequence[str]
    exact: bool = True
    """Whether ids are kept exactly as they are."""
    headerless: bool = False
    separator: str = ""
    nested: Sequence[str] = ()
    """The columns that hold lists or objects."""
    partition: Mapping[str, str] = field(default_factory=dict)
    """Columns that the file's folders hold, as in `action=view/part-0.parquet`."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Rows that hold no data, by reason. It is complete once `read` has ended."""

    first_row: int | None = 1
    """The number of the first row of data. None on Spark, where a task has only some of the rows."""

    @abstractmethod
    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        """Batches of about this many rows of the columns at these positions."""

    def cells(self, column: int) -> Iterator[tuple[str, object]]:
        """Each cell of a column with its place, such as ", line 7". It is slow, and serves messages only."""
        cells = (cell for (batch,) in self.read([column]) for cell in batch.to_pylist() if self.first_row)
        return ((f", row {number}", cell) for number, cell in enumerate(cells, self.first_row or 0))

    @contextmanager
    def blame(self, column: int, row: int = 0) -> Iterator[None]:
        """Report a bad cell at the first place, from `row` on, that has the same content."""
        try:
            yield
        except CellError as error:
            cells = islice(self.cells(column), row, None) if column < len(self.columns) else ()
            wanted = str(error.cell).strip()
            place = next((place for place, cell in cells if str(cell).strip() == wanted), "")
            name = [*self.columns, *self.partition][column]
            raise IndicatorError(f"{self.file.name}{place}, column {shown(name)}: {error}") from None
