"""List a log's files on any Hadoop file system, and plan each one from its top or its footer."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq

from indicator.errors import IndicatorError
from indicator.reading.delimited import HEAD_LINES, Layout, find_layout
from indicator.reading.files import compression_of, format_of, holds_data, partition_of, reading_order
from indicator.reading.header import Purpose
from indicator.reading.options import InputSettings
from indicator.reading.plan import Plan
from indicator.reading.records import KEYS_WITHIN, parse_line, shape_of, starts_array
from indicator.reading.sheet import Shape
from indicator.reading.text import as_text, explained, no_files
from indicator.reading.typed import parquet_schema

_HEAD_BYTES = 1 << 16


@dataclass(frozen=True)
class LogFile:
    """One file and how to read it. With neither `layout` nor `stored`, it is JSON Lines."""

    location: str
    plan: Plan
    layout: Layout | None = None
    stored: pa.Schema | None = None
    """The columns of a Parquet file to read, with types that Spark has."""
    types: Sequence[pa.DataType] = ()
    """The types that the local reader finds for those columns."""

    @property
    def pattern(self) -> str:
        """Spark takes every path for a glob."""
        return _literal(self.location)


def unsupported(name: str, form: str) -> IndicatorError:
    return IndicatorError(
        f"{name}: the Spark job does not read {form}. It reads regular CSV, JSON Lines and Parquet. "
        "Save the file as one of those, or use `indicator train`."
    )


def path_of_uri(uri: str) -> str:
    """What stays the same between Hadoop's and Spark's spellings of a location."""
    parts = urlsplit(uri)
    return parts.netloc + unquote(parts.path)


def plan_files(spark: Any, paths: Sequence[str], settings: InputSettings) -> list[LogFile]:
    """The files that the paths name, in the local reader's order."""
    if not paths:
        raise IndicatorError("No file was given. Pass a path, a folder or a glob.")
    hadoop = _Hadoop(spark)
    statuses = {location: status for path in paths for location, status in hadoop.files(path)}
    return [_plan(hadoop, location, status, settings) for location, status in statuses.items()]


class _Hadoop:
    """The driver's view of the file systems that Spark reads."""

    def __init__(self, spark: Any) -> None:
        self._package = spark._jvm.org.apache.hadoop
        self._conf = spark._jsparkSession.sessionState().newHadoopConf()
        self._codecs = self._package.io.compress.CompressionCodecFactory(self._conf)

    def files(self, location: str) -> list[tuple[str, Any]]:
        matches = self._glob(_literal(location)) if location else []
        if location and not matches:
            # Hadoop's globs have no **.
            if "**" in location:
                raise IndicatorError(
                    f"{location!r}: the Spark job does not read ** in a glob. Name the folder."
                )
            matches = [found for found in self._glob(location) if holds_data(_name(found))]
        found = {status.getPath().toString(): status for match in matches for status in self._inside(match)}
        if not found:
            raise no_files(location, exists=bool(matches))
        return sorted(found.items(), key=lambda pair: reading_order(PurePosixPath(pair[0])))

    def head(self, status: Any, lines: int) -> bytes:
        """At least this many whole lines from the top of a text file, decompressed."""
        stream = self._open(status)
        codec = self._codecs.getCodec(status.getPath())
        head = b""
        with closing(codec.createInputStream(stream) if codec else stream) as text:
            while head.count(b"\n") < lines and head.count(b"\r") < lines:
                block = text.readNBytes(_HEAD_BYTES)
                if not block:
                    return head
                head += block
        return head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]

    def footer(self, status: Any) -> bytes:
        """The end of a Parquet file, which is all that Arrow needs for its schema."""
        size = status.getLen()
        with closing(self._open(status)) as stream:
            stream.seek(max(0, size - 8))
            ending = bytes(stream.readNBytes(8))
            if not ending.endswith(b"PAR1"):
                return ending
            length = min(size, int.from_bytes(ending[:4], "little") + 8)
            stream.seek(size - length)
            return b"PAR1" + bytes(stream.readNBytes(length))

    def _open(self, status: Any) -> Any:
        return status.getPath().getFileSystem(self._conf).open(status.getPath())

    def _glob(self, pattern: str) -> list[Any]:
        path = self._package.fs.Path(pattern)
        return list(path.getFileSystem(self._conf).globStatus(path) or [])

    def _inside(self, status: Any) -> Iterator[Any]:
        if status.isFile():
            yield status
            return
        for child in status.getPath().getFileSystem(self._conf).listStatus(status.getPath()):
            if holds_data(_name(child)):
                yield from self._inside(child)


def _literal(location: str) -> str:
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", location)


def _name(status: Any) -> PurePosixPath:
    return PurePosixPath(status.getPath().getName())


def _plan(hadoop: _Hadoop, location: str, status: Any, settings: InputSettings) -> LogFile:
    path = PurePosixPath(location)
    name = repr(location.removeprefix("file:"))
    kind = format_of(path)
    if kind not in ("csv", "json", "parquet") or (compression_of(path) and path.suffix != ".gz"):
        raise unsupported(name, f"{path.suffix!r} files")
    if path.name.startswith(("_", ".")):
        raise IndicatorError(f"{name}: Spark skips files whose names start with _ or a dot. Rename it.")

    def plan_of(shape: Shape) -> Plan:
        return Plan.of(replace(shape, partition=partition_of(path)), settings)

    with explained(name, settings.encoding):
        if kind == "parquet":
            file = pq.ParquetFile(pa.BufferReader(hadoop.footer(status)))
            return _parquet(location, file, plan_of(Shape(name, file.schema_arrow.names, exact=True)))
        if not "a\n".encode(settings.encoding).endswith(b"a\n"):
            raise unsupported(name, f"{settings.encoding!r} text")
        count = HEAD_LINES if kind == "csv" else KEYS_WITHIN
        head = pa.BufferReader(hadoop.head(status, count))
        lines = list(islice(as_text(head, settings.encoding), count))
    if kind == "json":
        if starts_array("".join(lines)):
            raise unsupported(name, "a JSON array")
        records = (parse_line(line, f"{name}, line {at}") for at, line in enumerate(lines, 1) if line.strip())
        return LogFile(location, plan_of(shape_of(records, name)))
    layout = find_layout(lines, name, Purpose(settings))
    if not layout.regular:
        raise unsupported(name, "rows of different widths, or spaces before quotes")
    return LogFile(location, plan_of(layout.shape), layout)


def _parquet(location: str, file: pq.ParquetFile, plan: Plan) -> LogFile:
    schema = parquet_schema(file)
    fields = [schema.field(position) for position in plan.positions]
    physical = {column.path: column.physical_type for column in file.schema}
    stored = []
    for field in fields:
        kind = _spark_type(field.type, physical.get(field.name))
        if kind is None:
            raise unsupported(plan.shape.name, f"the column {field.name!r} of type {str(field.type)!r}")
        stored.append((field.name, kind))
    return LogFile(location, plan, stored=pa.schema(stored), types=[field.type for field in fields])


def _spark_type(kind: pa.DataType, physical: str | None) -> pa.DataType | None:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    if pa.types.is_timestamp(kind):
        return pa.int64() if kind.unit == "ns" else pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_unsigned_integer(kind):
        wider = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20, 0)}
        return wider[kind.bit_width]
    if pa.types.is_decimal(kind):
        return kind
    if physical == "BYTE_ARRAY":
        return pa.string()
    if pa.types.is_date(kind):
        return pa.date32()
    if pa.types.is_integer(kind) or kind in (pa.float32(), pa.float64(), pa.bool_()):
        return kind
    return None
