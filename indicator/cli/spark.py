"""The Spark job's command. It imports Spark when it runs, so that --help stays quick."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from typer import Typer

from indicator.cli import printing
from indicator.cli.train import add_training
from indicator.errors import IndicatorError
from indicator.model.manifest import Generation
from indicator.settings import Settings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession


def _session() -> SparkSession:
    if find_spec("pyspark") is None:
        raise IndicatorError("Spark is not installed. Install indicator with its extra [spark].")
    from indicator.spark.session import session

    return session()


def _read_config(location: str | None) -> Settings:
    if location is None:
        return Settings()
    spark = _session()
    from indicator.spark.reading.files import fetch

    with TemporaryDirectory() as folder:
        return Settings.of(fetch(spark, location, Path(folder)))


def _train_on_spark(
    events: list[str] | None, to: str, settings: Settings, *, items: str | None, **rest: Any
) -> Generation:
    """Train on Spark, and publish the model with the users' histories."""
    spark = _session()
    from indicator.spark.reading.items import catalogue_source
    from indicator.spark.session import check_target
    from indicator.spark.shares import read_on_spark
    from indicator.workflows.train import train_and_publish

    check_target(to, spark.conf.get("spark.submit.deployMode", None))
    with TemporaryDirectory() as folder:
        listed = catalogue_source(spark, items, settings.input, Path(folder))
        settings = settings.but(input=settings.input.without("items_sql"))
        return train_and_publish(partial(read_on_spark, spark), events, to, settings, items=listed, **rest)


app = Typer(add_completion=False, pretty_exceptions_enable=False)
add_training(app, _train_on_spark, _read_config)


def spark_main() -> None:
    printing.run(app)
