"""The entry points: the `indicator` command, and the Spark job."""

import atexit
import gc
import io
import sys
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from indicator.cli import batch, evaluation, experiments, items, lists, printing, serve, targets, train, users
from indicator.cli.demo import demo
from indicator.targets.solr import local

Port = Annotated[int, Option(help="Solr also takes the ports 1,000 below and above.")]
Home = Annotated[
    Path | None, Option(help="A folder for its data and logs. The default is in your data folder.")
]

solr = Typer(help="Run a local SolrCloud on loopback.", no_args_is_help=True)


@solr.command()
def start(
    port: Port = local.DEFAULT_PORT,
    home: Home = None,
    version: Annotated[str, Option(help="A release of apache-solr on conda-forge.")] = local.DEFAULT_VERSION,
) -> None:
    """Install Solr and Java if need be, start Solr, and return once it answers."""
    print(local.start(port, home, version=version))


@solr.command()
def stop(port: Port = local.DEFAULT_PORT, home: Home = None) -> None:
    """Stop the local Solr. Its data stays."""
    local.stop(port, home)


app = Typer(
    help="Train on everyone's full history; recommend from one user's latest actions.",
    add_completion=False,
    pretty_exceptions_enable=False,
    no_args_is_help=True,
)
app.command()(demo)
for commands in train, lists, batch, users, items, targets, evaluation, serve:
    app.add_typer(commands.app)
app.add_typer(experiments.app, name="experiment")
app.add_typer(solr, name="solr")


def main() -> None:
    # Searching the libraries' objects for cycles, on import and on exit, takes a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    printing.run(app)
