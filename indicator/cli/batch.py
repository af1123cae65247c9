"""Commands that write a published model's lists or indicators to files."""

import logging
from pathlib import Path
from typing import Annotated, Any

from typer import Option, Typer

import indicator
from indicator.cli import options
from indicator.cli.options import INPUT, with_settings
from indicator.settings import Settings

log = logging.getLogger(__name__)
app = Typer()


@app.command()
@with_settings(**INPUT)
def batch(
    target: options.Target,
    histories: options.Events,
    out: Annotated[Path, Option(help="A .csv or .parquet file.")],
    settings: Settings,
    k: options.Count = 10,
    recent: options.Recent = None,
    probe: options.Probe = None,
) -> None:
    """Recommend for every user of a log of histories."""
    window: Any = recent
    users = indicator.batch(target, histories, out, k=k, recent=window, probe=probe, config=settings)
    log.info("Wrote the lists of %s users to %s", f"{users:,}", out)


@app.command()
def export(
    target: options.Target,
    out: Annotated[Path, Option(help="A folder for Mahout's text, or a .csv or .parquet file.")],
) -> None:
    """Write the raw LLR scores, as a table or as Mahout's spark-itemsimilarity does."""
    for path in indicator.export(target, out):
        print(path)
