"""Shape the input with a query in Spark SQL, which can also name Hive, Delta and Iceberg tables."""

from collections.abc import Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from indicator.reading.columns import Purpose
from indicator.reading.delimited import HEAD_LINES, WHOLE_LINES, open_delimited
from indicator.reading.files import File, format_of
from indicator.spark.reading.files import list_files, unsupported


def run_query(spark: SparkSession, locations: Sequence[str], purpose: Purpose) -> tuple[DataFrame, bool]:
    """The result, and whether its ids are exact. The first file's format is taken for all."""
    exact = True
    if locations:
        listing = list_files(spark, locations)
        paths, first = listing.paths(listing.files), listing.files[0]
        lines = spark.read.text(listing.paths([first])).select(sql.col("value").cast("binary"))
        head = b"\n".join(line for (line,) in lines.limit(HEAD_LINES).collect())
        reader = spark.read.options(mode="FAILFAST", encoding=purpose.settings.encoding)
        match format_of(first.path, head):
            case "parquet":
                table = reader.parquet(*paths, mergeSchema=True)
            case "json":
                table = reader.json(paths, multiLine=head.lstrip().startswith(b"["))
            case "csv":
                table, exact = (
                    _csv(spark, paths, File(first.name, head, purpose.settings.encoding), purpose),
                    False,
                )
            case _:
                raise unsupported(first.name, f"{first.path.suffix!r} files")
        table.createOrReplaceTempView(purpose.table)
    return spark.sql(purpose.query or ""), exact


def _csv(spark: SparkSession, paths: list[str], head: File, purpose: Purpose) -> DataFrame:
    sheet = open_delimited(head, purpose)
    if sheet.separator == WHOLE_LINES:
        return spark.read.text(paths).withColumnRenamed("value", "line")
    if sheet.skipped["above the header"]:
        raise unsupported(head.name, "a title above the header together with a query")
    reader = spark.read.options(mode="FAILFAST", encoding=head.encoding, escape='"', multiLine=True)
    table = reader.csv(paths, sep=sheet.separator, header=not sheet.headerless, enforceSchema=False)
    return table.toDF(*sheet.columns, *table.columns[len(sheet.columns) :])
