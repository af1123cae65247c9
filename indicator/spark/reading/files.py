"""Find and fetch files through Spark's own readers, on any file system that it has."""

import pickle
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pyarrow as pa
from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped, unused-ignore]
from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import DataFrame, SparkSession

from indicator.errors import IndicatorError
from indicator.reading import files


class Found(NamedTuple):
    uri: str
    """As `_metadata.file_path` spells it."""
    location: str

    @property
    def name(self) -> str:
        return repr(self.location.removeprefix("file:"))

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(self.location)


class Listing(NamedTuple):
    files: list[Found]
    """Those that hold data, in the local reader's order."""
    patterns: list[str]
    """What Spark was given. It is empty if that also matches other files."""

    def paths(self, wanted: Sequence[Found]) -> list[str]:
        """What to give Spark so that it reads these files. It lists a folder faster than it checks a list."""
        is_all = self.patterns and len(wanted) == len(self.files)
        return self.patterns if is_all else [_literal(file.location) for file in wanted]


def list_files(spark: SparkSession, locations: Sequence[str]) -> Listing:
    """Spark itself skips empty files, and those whose names start with _ or a dot."""
    found: dict[Found, None] = {}
    patterns, listed = [], 0
    for location in locations:
        if location == "-" or "**" in location:
            raise unsupported(repr(location), "a pipe, or ** in a glob")
        for pattern in dict.fromkeys([_literal(location), location]):
            if (frame := _binary_files(spark, pattern)) is not None:
                break
        else:
            raise files.no_files(location, exists=False)
        matches = [Found(*row) for row in set(frame.select("_metadata.file_path", "path").collect())]
        data = [file for file in matches if files.holds_data(PurePosixPath(file.path.name))]
        if not data:
            raise files.no_files(location, exists=True)
        data.sort(key=lambda file: files.reading_order(file.path))
        _refuse_table_folders(spark, data[0].location)
        found |= dict.fromkeys(data)
        patterns.append(pattern)
        listed += len(matches)
    return Listing(list(found), patterns if listed == len(found) else [])


def fetch(spark: SparkSession, location: str, folder: Path) -> str:
    """A path on the driver with the location's files: its own, or that of copies in this folder."""
    if location == "-" or Path(location).expanduser().exists():
        return location
    with explained(repr(location)):
        listing = list_files(spark, [location])
        contents = spark.read.format("binaryFile").load([_literal(file.location) for file in listing.files])
        for path, content in contents.select("path", "content").toLocalIterator():
            copy = folder.joinpath(*PurePosixPath(path).parts[1:])
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    return str(copy if len(listing.files) == 1 else folder)


def to_arrow(frame: DataFrame) -> pa.Table:
    """`toArrow`, which Spark 3.5 lacks."""

    def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return (pa.record_batch({"batch": [pickle.dumps(batch)]}) for batch in batches)

    packed = numbered(frame).mapInArrow(pack, "batch binary").collect()
    empty = pa.record_batch([pa.array([], pa.string())] * len(frame.columns), frame.columns)
    return pa.Table.from_batches([pickle.loads(row[0]) for row in packed] or [empty]).rename_columns(
        frame.columns
    )


def numbered(frame: DataFrame) -> DataFrame:
    """Columns named c0, c1 and so on. Spark would take a name with a dot for a field of a struct."""
    return frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))


def unsupported(name: str, form: str) -> IndicatorError:
    return IndicatorError(
        f"{name}: the Spark job does not read {form}. It reads regular CSV, JSON Lines and Parquet. "
        "Save the file as one of those, or use `indicator train`."
    )


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Report the JVM's failures to read a file or run a query as the user's to mend; let others through."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        if "URISyntaxException" in str(error):
            raise IndicatorError(
                f"{name}: Hadoop cannot open a file whose name has a colon. Rename it."
            ) from None
        if isinstance(error, AnalysisException):
            raise IndicatorError(f"{name}: {str(error).splitlines()[0]}") from None
        signs = (
            "FAILED_READ_FILE|CANNOT_READ|MALFORMED|CAST_INVALID|(EOF|IO|FileSystem|ClassNotFound)Exception"
        )
        if cause := re.search(f"({signs}|AccessControl).*", str(error)):
            raise files.unreadable(name, cause[0]) from None
        raise


def _binary_files(spark: SparkSession, pattern: str) -> DataFrame | None:
    """None if nothing matches."""
    try:
        # Given a single path that it cannot find, Spark prints a stack trace.
        return spark.read.load([pattern, pattern], "binaryFile", recursiveFileLookup=True)
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return None


def _refuse_table_folders(spark: SparkSession, location: str) -> None:
    while re.search("[^/:]/[^/]", location):
        location = location.rpartition("/")[0]
        for kind, marker in files.TABLE_MARKERS.items():
            with suppress(Py4JJavaError):  # The job need not have access above its input.
                if _binary_files(spark, f"{_literal(location)}/{marker}") is not None:
                    raise files.table_folder(location, kind)


def _literal(location: str) -> str:
    """Spark takes every path for a glob."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", location)
