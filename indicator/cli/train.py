"""The training commands. They import their engines when they run, so that --help stays quick."""

import logging
from functools import partial

from typer import Typer

import indicator
from indicator.cli import options, printing
from indicator.cli.options import INPUT, SOLR, TRAINING, with_settings
from indicator.settings import Settings

log = logging.getLogger(__name__)
app = Typer()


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
    """Train on this machine, and publish the model with the users' histories."""
    from indicator.workflows.train import local_engine, train_and_publish

    generation = train_and_publish(
        local_engine, events, to, settings, histories=histories, items=items, force=force
    )
    printing.published(generation)


@with_settings(**INPUT, **TRAINING, **SOLR)
def train_on_spark(
    events: options.Events,
    to: options.To,
    settings: Settings,
    items: options.Items = None,
    histories: options.Histories = None,
    force: options.Force = False,
) -> None:
    """Train on Spark, and publish the model with the users' histories."""
    from indicator.workflows.train import train_and_publish

    try:
        from indicator.spark.engine import session, spark_engine
    except ModuleNotFoundError as error:
        raise indicator.IndicatorError(f"{error}. Install indicator with its extra [spark].") from None

    with session() as spark:
        read = partial(spark_engine, spark)
        generation = train_and_publish(
            read, events, to, settings, histories=histories, items=items, force=force
        )
    printing.published(generation)
