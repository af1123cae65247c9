"""Plan a log's files, and say how Spark scans them."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped, unused-ignore]
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.types import AtomicType, NullType

from indicator.errors import IndicatorError
from indicator.reading.columns import Purpose
from indicator.reading.files import CODECS, EmptyError, File, format_of, partition_of
from indicator.reading.formats import InMemory, open_table
from indicator.reading.rows import SAMPLE_ROWS, SheetPlan
from indicator.settings import InputSettings
from indicator.spark.reading.executor import plan_task
from indicator.spark.reading.files import Found, Listing, list_files, numbered, to_arrow, unsupported
from indicator.spark.reading.query import run_query

_URI, _BLOCK = "_metadata.file_path", "_metadata.file_block_start"
_ALL_FILES = {"recursiveFileLookup": True, "ignoreCorruptFiles": False, "ignoreMissingFiles": False}
"""Folders such as action=view are the plan's business, not Spark's."""


class Scan(NamedTuple):
    frame: DataFrame
    """As `read_task` takes it."""
    plans: dict[str, SheetPlan]
    """By the file's URI."""


def plan_scans(
    spark: SparkSession, locations: Sequence[str], settings: InputSettings
) -> tuple[list[Scan], list[str]]:
    """The scans, and their files' URIs in the order of reading."""
    # pandas writes nanoseconds, which Spark can only read as numbers. Those would escape --time-zone.
    spark.conf.set("spark.sql.legacy.parquet.nanosAsLong", settings.time_zone == "UTC")
    if settings.sql:
        frame, exact = run_query(spark, locations, Purpose(settings))
        plan = _without_rows(
            SheetPlan.of(replace(_sample(frame, "The result of --sql"), exact=exact), settings)
        )
        return [Scan(_typed(frame, plan, sql.lit(""), sql.monotonically_increasing_id()), {"": plan})], [""]
    if not locations:
        raise IndicatorError("No file was given. Pass a path, a folder or a glob.")
    listing = list_files(spark, locations)
    for file in listing.files:
        if format_of(file.path) not in ("csv", "json", "parquet") or file.path.suffix in CODECS.keys() - {
            ".gz"
        }:
            raise unsupported(file.name, f"{file.path.suffix!r} files")
    text = [file for file in listing.files if format_of(file.path) != "parquet"]
    plans = _plan_text(spark, listing, text, settings) if text else {}
    scans = []
    if planned := {uri: plan for uri, plan in plans.items() if isinstance(plan, SheetPlan)}:
        lines = _lines(spark, listing, [file for file in text if file.uri in planned])
        scans.append(Scan(lines.select("uri", "block", sql.lit(0), "line"), planned))
    if parquet := [file for file in listing.files if plans.get(file.uri) is None]:
        scans += _scan_parquet(spark, listing, parquet, settings)
    if not scans:
        raise EmptyError(text[0].name)
    return scans, [file.uri for file in listing.files if any(file.uri in scan.plans for scan in scans)]


def _lines(spark: SparkSession, listing: Listing, files: Sequence[Found]) -> DataFrame:
    """Spark's CSV and JSON parsers have rules of their own, so it only splits the lines."""
    frame = spark.read.options(**_ALL_FILES).text(listing.paths(files))
    return frame.select(_URI, _BLOCK, sql.col("value").cast("binary")).toDF("uri", "block", "line")


def _plan_text(
    spark: SparkSession, listing: Listing, files: Sequence[Found], settings: InputSettings
) -> dict[str, SheetPlan | EmptyError | None]:
    """None for a file with no ending that turns out to be Parquet."""
    if not "a\n".encode(settings.encoding).endswith(b"a\n"):
        raise unsupported(files[0].name, f"{settings.encoding!r} text")
    heads = _lines(spark, listing, files).where("block = 0").select("uri", "line")
    task = partial(plan_task, {file.uri: file for file in files}, settings)
    found = {
        uri: pickle.loads(plan)
        for uri, plan in heads.mapInArrow(task, "uri string, outcome binary").collect()
    }
    outcomes = {file.uri: found.get(file.uri, EmptyError(file.name)) for file in files}
    for outcome in outcomes.values():
        if type(outcome) is IndicatorError:
            raise outcome
    return outcomes


def _scan_parquet(
    spark: SparkSession, listing: Listing, files: Sequence[Found], settings: InputSettings
) -> list[Scan]:
    """One scan if Spark can merge the files' columns, and otherwise those of each half."""
    try:
        frame = spark.read.options(**_ALL_FILES).parquet(*listing.paths(files), mergeSchema=True)
    except (Py4JJavaError, PySparkException) as error:
        if "MERGE" not in str(error):
            raise
        halves = files[: len(files) // 2], files[len(files) // 2 :]
        return [scan for half in halves for scan in _scan_parquet(spark, listing, half, settings)]
    plan = _without_rows(
        SheetPlan.of(replace(_sample(frame, files[0].name), partition=partition_of(files[0].path)), settings)
    )
    plans = {}
    for file in files:
        if list(partition_of(file.path)) != list(plan.sheet.partition):
            raise IndicatorError(
                f"{file.name} and {files[0].name} lie in folders that name different columns."
            )
        plans[file.uri] = replace(
            plan, sheet=replace(plan.sheet, file=File(file.name), partition=partition_of(file.path))
        )
    return [Scan(_typed(frame, plan, sql.col(_URI), sql.col("_metadata.row_index")), plans)]


def _sample(frame: DataFrame, name: str) -> InMemory:
    nested = [field.name for field in frame.schema if not isinstance(field.dataType, AtomicType | NullType)]
    cells = [sql.lit("").alias(column) if column in nested else _named(column) for column in frame.columns]
    return replace(open_table(to_arrow(frame.select(cells).limit(SAMPLE_ROWS)), name), nested=nested)


def _without_rows(plan: SheetPlan) -> SheetPlan:
    assert isinstance(plan.sheet, InMemory)
    return replace(plan, sheet=replace(plan.sheet, table=plan.sheet.table.schema.empty_table()))


def _typed(frame: DataFrame, plan: SheetPlan, uri: Column, row: Column) -> DataFrame:
    columns = [_named(frame.columns[place]) for place in plan.roles.values() if place < len(frame.columns)]
    return numbered(frame.select(uri, sql.lit(0), row, *columns))


def _named(column: str) -> Column:
    return sql.col("`" + column.replace("`", "``") + "`")
