"""The job's catalogue."""

from pathlib import Path

from pyspark.sql import SparkSession

from indicator.reading.columns import Purpose
from indicator.reading.sources import TableSource
from indicator.settings import InputSettings
from indicator.spark.reading.files import explained, fetch, to_arrow
from indicator.spark.reading.query import run_query


def catalogue_source(
    spark: SparkSession, location: str | None, settings: InputSettings, folder: Path
) -> TableSource | None:
    """What `read_items` can read on the driver: the result of --items-sql, or files copied to the folder."""
    if not settings.items_sql:
        return location and fetch(spark, location, folder)
    with explained("--items-sql"):
        frame, _ = run_query(spark, [location] if location else [], Purpose(settings, catalogue=True))
        table: TableSource = to_arrow(frame)
    return table
