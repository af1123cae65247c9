"""The job's Spark session, and the targets that a job can publish to."""

import atexit
import os
import re

from pyspark.sql import SparkSession

from indicator.errors import IndicatorError

_OTHER_FILE_SYSTEM = re.compile(r"(?!https?:)[a-z][a-z0-9+.-]+:/", re.IGNORECASE)


def session() -> SparkSession:
    """The caller's session, which is left running; or a new, quiet one that stops when Python ends."""
    if "SPARK_REMOTE" in os.environ or "SPARK_CONNECT_MODE_ENABLED" in os.environ:
        raise IndicatorError(
            "The job cannot run through Spark Connect, which has no RDDs or broadcasts. Submit it to the "
            "cluster with spark-submit and --master; on Databricks, use a cluster in dedicated access mode."
        )
    if active := SparkSession.getActiveSession():
        return active
    spark = SparkSession.builder.getOrCreate()
    spark.sparkContext.setLogLevel(spark.conf.get("spark.log.level", None) or "WARN")
    atexit.register(spark.stop)
    return spark


def check_target(target: str, deploy_mode: str | None) -> None:
    """Refuse a folder that would not be where the user expects it once the job has ended."""
    advice = "Publish to a Solr URL, or run in client mode with a folder on the driver's machine."
    if _OTHER_FILE_SYSTEM.match(target):
        raise IndicatorError(f"The target {target!r} is not a local folder or a Solr URL. {advice}")
    if deploy_mode == "cluster" and not target.lower().startswith(("http://", "https://")):
        raise IndicatorError(
            f"In cluster deploy mode, the folder {target!r} would vanish with the driver. {advice}"
        )
