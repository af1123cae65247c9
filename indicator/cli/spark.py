"""The Spark job's command. It imports Spark when it runs, so that --help stays quick."""

from functools import partial
from importlib.util import find_spec

from typer import Typer

from indicator.cli import options, printing
from indicator.cli.options import INPUT, SOLR, TRAINING, with_settings
from indicator.cli.train import Logs, Recorded
from indicator.errors import IndicatorError
from indicator.settings import Settings

app = Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
@with_settings(**INPUT, **TRAINING, **SOLR)
def train(
    to: options.To,
    settings: Settings,
    events: Logs = None,
    items: options.Items = None,
    histories: options.Histories = None,
    recorded: Recorded = True,
    force: options.Force = False,
) -> None:
    """Train on Spark, and publish the model with the users' histories."""
    if find_spec("pyspark") is None:
        raise IndicatorError("Spark is not installed. Install indicator with its extra [spark].")
    from indicator.spark.session import check_target, session
    from indicator.spark.shares import read_on_spark
    from indicator.workflows.train import train_and_publish

    spark = session()
    check_target(to, spark.conf.get("spark.submit.deployMode", None))
    read = partial(read_on_spark, spark)
    generation = train_and_publish(
        read, events, to, settings, histories=histories, items=items, force=force, recorded=recorded
    )
    printing.published(generation)


def spark_main() -> None:
    printing.run(app)
