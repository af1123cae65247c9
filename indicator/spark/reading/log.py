"""Read a log through Spark, by the same rules as the local reader.

The driver reads the top of each file to plan its columns. Then one job runs the rules on Arrow batches,
caches the events and collects a small tally per file and task.
"""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial, reduce

import pyarrow as pa
from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped, unused-ignore]
from pyspark import StorageLevel
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from indicator.errors import IndicatorError
from indicator.reading.ids import merge_error
from indicator.reading.options import InputSettings
from indicator.reading.plan import Tally, is_timed, settle_times, settle_values, total_of
from indicator.reading.text import unreadable
from indicator.spark.reading.executor import OUTPUT, read_task
from indicator.spark.reading.planning import LogFile, plan_files


@dataclass(frozen=True)
class SparkLog:
    """A validated log that stays on the cluster."""

    frame: DataFrame
    """user, item and action as strings and time as a long, read from a cache. Valid rows only."""
    timed: bool
    """Whether time is microseconds since 1970 UTC. If not, it rises with the row and stays below 2**50."""
    left_out: Mapping[str, int]
    """How many rows were left out, by reason."""


def read_log(spark: SparkSession, paths: Sequence[str], settings: InputSettings) -> SparkLog:
    """Read regular CSV (also .gz), JSON Lines and Parquet from files, folders and globs."""
    name = ", ".join(map(repr, paths))
    with _explained(name):
        files = plan_files(spark, paths, settings)
    is_timed([file.plan for file in files])  # refuses a mix before any job runs
    read = _scan(spark, files).persist(StorageLevel.DISK_ONLY)
    try:
        with _explained(name):
            return _settle(read, files)
    except IndicatorError:
        read.unpersist()
        raise


def _scan(spark: SparkSession, files: Sequence[LogFile]) -> DataFrame:
    """Events and tallies. Files that Spark can read with one schema share a scan."""
    groups: dict[pa.Schema | None, dict[int, LogFile]] = defaultdict(dict)
    for number, file in enumerate(files):
        groups[file.stored][number] = file
    scans = []
    for stored, group in groups.items():
        patterns = [file.pattern for file in group.values()]
        # Folders such as action=view are the plan's business, not Spark's.
        reader = spark.read.options(
            recursiveFileLookup=True, ignoreCorruptFiles=False, ignoreMissingFiles=False
        )
        if stored is None:
            # Spark's CSV and JSON parsers have rules of their own, so it only splits the lines.
            frame = reader.text(patterns)
            columns = [sql.col("_metadata.file_block_start"), sql.col("value").cast("binary")]
        else:
            frame = reader.schema(from_arrow_schema(stored, prefer_timestamp_ntz=True)).parquet(*patterns)
            timed = "time" in files[0].plan.roles
            columns = [sql.lit(0) if timed else sql.col("_metadata.row_index"), sql.col("*")]
        path = sql.col("_metadata.file_path") if len(group) > 1 else sql.lit("")
        frame = frame.select(path, *columns)
        # Spark would take a name with a dot for a field of a struct.
        frame = frame.toDF(*(f"column{number}" for number in range(len(frame.columns))))
        scans.append(frame.mapInArrow(partial(read_task, group, len(files)), from_arrow_schema(OUTPUT)))
    return reduce(lambda one, other: one.union(other), scans)


def _settle(read: DataFrame, files: Sequence[LogFile]) -> SparkLog:
    plans = [file.plan for file in files]
    tallies = [Tally() for _ in files]
    zeros: dict[tuple[int, str], set[int]] = defaultdict(set)
    for number, pickled in sorted(read.where("report IS NOT NULL").select("file", "report").collect()):
        report = pickle.loads(pickled)
        if report.error:
            raise IndicatorError(report.error)
        tallies[number].add(report.tally)
        for role, counts in report.zeros.items():
            zeros[number, role] |= counts
    total = total_of(plans, tallies)
    events = read.where("report IS NULL")
    for role in sorted({role for (_, role), counts in zeros.items() if len(counts) > 1}):
        _refuse_merged_ids(events, role, files)
    month_first = []
    for number, (plan, tally) in enumerate(zip(plans, tallies, strict=True)):
        settle_values(plan, tally)
        if settle_times(plan, tally, total) == "second":
            month_first.append(number)
    time = sql.col("time")
    if month_first:
        time = sql.coalesce(sql.when(sql.col("file").isin(month_first), sql.col("month_first")), time)
    frame = events.select("user", "item", "action", time.alias("time"))
    frame = frame.withColumns({"order": sql.lit(0).cast("long"), "guest": sql.lit(False)})
    return SparkLog(frame, is_timed(plans), dict(total.left_out))


def _refuse_merged_ids(events: DataFrame, role: str, files: Sequence[LogFile]) -> None:
    """A second job, run only if a file spells some whole numbers as 7 and others as 7.0."""
    zeros = f"{role}_zeros"
    spellings = events.groupBy("file", role).agg(sql.min(zeros).alias("few"), sql.max(zeros).alias("many"))
    merged = spellings.where("few < many").first()
    if merged is None:
        return
    number, whole, *counts = merged
    one, other = (f"{whole}.{'0' * count}" if count else whole for count in counts)
    with files[number].plan.blame(role):
        raise merge_error(one, other)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """Report the JVM's failures to read a file as the user's to mend, and let others through."""
    try:
        yield
    except (Py4JJavaError, PySparkException) as error:
        if "URISyntaxException" in str(error):
            raise IndicatorError(
                f"{name}: Hadoop cannot open a file whose name has a colon. Rename it."
            ) from None
        lines = str(error).splitlines()
        signs = ("FAILED_READ_FILE", "EOFException", "IOException", "FileSystemException", "AccessControl")
        causes = [line[line.find(sign) :] for sign in signs for line in lines if sign in line]
        if not causes:
            raise
        raise unreadable(name, causes[0]) from None
