"""Commands that write a published model's lists or indicators to files."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import indicator
from indicator.cli import options
from indicator.cli.list_options import with_list_options
from indicator.cli.options import INPUT, with_settings
from indicator.errors import IndicatorError
from indicator.settings import Settings

log = logging.getLogger(__name__)
app = Typer()


@app.command()
@with_settings(**INPUT)
@with_list_options
def batch(
    target: options.Target,
    out: Annotated[Path, Option(help="A .csv or .parquet file.")],
    settings: Settings,
    keywords: dict[str, Any],
    histories: Annotated[
        list[str] | None, Argument(help="Files, folders or globs of events.", show_default=False)
    ] = None,
    stored: Annotated[
        bool, Option("--stored", help="Take the target's own users, with their recorded events.")
    ] = False,
) -> None:
    """Recommend for every user of a log of histories, or of the target."""
    if not histories and not stored:
        raise IndicatorError("Name a log of histories, or pass --stored for the target's own users.")
    users = indicator.batch(target, histories or None, out, stored=stored, config=settings, **keywords)
    log.info("Wrote the lists of %s users to %s", f"{users:,}", out)


@app.command()
def export(
    target: options.Target,
    out: Annotated[Path, Option(help="A folder for Mahout's text, or a .csv or .parquet file.")],
) -> None:
    """Write the raw LLR scores, as a table or as Mahout's spark-itemsimilarity does."""
    for path in indicator.export(target, out):
        print(path)
