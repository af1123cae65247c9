"""The Spark job's command. It imports Spark when it runs, so that --help stays quick."""

from functools import partial
from importlib.util import find_spec

from typer import Typer

from indicator.cli import options, printing
from indicator.cli.options import INPUT, SOLR, TRAINING, with_settings
from indicator.errors import IndicatorError
from indicator.settings import Settings

app = Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
@with_settings(**INPUT, **TRAINING, **SOLR)
def train(
    events: options.Events,
    to: options.To,
    settings: Settings,
    items: options.Items = None,
    histories: options.Histories = None,
    force: options.Force = False,
) -> None:
    """Train on Spark, and publish the model with the users' histories."""
    if find_spec("pyspark") is None:
        raise IndicatorError("Spark is not installed. Install indicator with its extra [spark].")
    from indicator.spark.engine import spark_engine
    from indicator.spark.session import check_target, session
    from indicator.workflows.train import train_and_publish

    spark = session()
    check_target(to, spark.conf.get("spark.submit.deployMode", None))
    read = partial(spark_engine, spark)
    generation = train_and_publish(read, events, to, settings, histories=histories, items=items, force=force)
    printing.published(generation)


def spark_main() -> None:
    printing.run(app)
