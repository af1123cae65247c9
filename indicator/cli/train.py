"""The training command. It imports its engine when it runs, so that --help stays quick."""

from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option, Typer

from indicator.cli import options, printing
from indicator.cli.options import INPUT, SOLR, TRAINING, with_settings
from indicator.model.manifest import Generation
from indicator.settings import Settings

Logs = Annotated[
    list[str] | None,
    Argument(
        help="Files, folders or globs of events. With none, only recorded events train.", metavar="EVENTS"
    ),
]
Recorded = Annotated[bool, Option(help="Also learn from the events that the target has recorded.")]


def add_training(
    app: Typer,
    job: Callable[..., Generation],
    read_config: Callable[[str | None], Settings] = Settings.of,
) -> None:
    """Give an app the command `train`, with the job's docstring as its help.

    The job takes the arguments of `train_and_publish`, less the reader.
    """

    @app.command(help=job.__doc__)
    @with_settings(read_config, **INPUT, **TRAINING, **SOLR)
    def train(
        to: options.To,
        settings: Settings,
        events: Logs = None,
        items: options.Items = None,
        histories: options.Histories = None,
        recorded: Recorded = True,
        force: options.Force = False,
    ) -> None:
        generation = job(
            events, to, settings, items=items, histories=histories, recorded=recorded, force=force
        )
        printing.published(generation)


def _train_locally(events: list[str] | None, to: str, settings: Settings, **rest: Any) -> Generation:
    """Train on this machine, and publish the model with the users' histories."""
    from indicator.workflows.train import read_locally, train_and_publish

    return train_and_publish(read_locally, events, to, settings, **rest)


app = Typer()
add_training(app, _train_locally)
