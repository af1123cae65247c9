"""The training command. It imports its engine when it runs, so that --help stays quick."""

from typing import Annotated

from typer import Argument, Option, Typer

from indicator.cli import options, printing
from indicator.cli.options import INPUT, SOLR, TRAINING, with_settings
from indicator.settings import Settings

Logs = Annotated[
    list[str] | None,
    Argument(
        help="Files, folders or globs of events. With none, only recorded events train.", metavar="EVENTS"
    ),
]
Recorded = Annotated[bool, Option(help="Also learn from the events that the target has recorded.")]

app = Typer()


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
    """Train on this machine, and publish the model with the users' histories."""
    from indicator.workflows.train import read_locally, train_and_publish

    generation = train_and_publish(
        read_locally, events, to, settings, histories=histories, items=items, force=force, recorded=recorded
    )
    printing.published(generation)
