"""Commands that measure and tune on a log."""

import logging
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option, Typer

import indicator
from indicator.cli import options, printing
from indicator.cli.options import INPUT, SAMPLING, TRAINING, with_settings
from indicator.settings import Settings

if TYPE_CHECKING:
    from indicator.evaluation.results import Report, Row

log = logging.getLogger(__name__)
app = Typer()


@app.command()
@with_settings(**INPUT, **TRAINING, **SAMPLING, split=str)
def evaluate(
    events: options.Events,
    out: Annotated[Path, Option(help="A folder for report.html, its data and an experiment.toml.")],
    settings: Settings,
    items: options.Items = None,
    solr: Annotated[str | None, Option(help="Query through a scratch collection on this Solr.")] = None,
) -> None:
    """Show how much history to query, and how much to train on."""
    print_report(indicator.evaluate(events, out, items=items, config=settings, solr=solr))
    log.info("Wrote %s", out / "report.html")


@app.command()
@with_settings(**INPUT, **SAMPLING, primary=str, plain=bool, ranker=bool, group_by=str)
def tune(
    events: options.Events,
    out: Annotated[Path, Option(help="The config file to write, for train --config.")],
    settings: Settings,
    items: options.Items = None,
    protocol: Annotated[
        Literal["holdout", "replay"] | None,
        Option(help="replay suits a shop that records or passes fresh histories. A log of sessions gets it."),
    ] = None,
) -> None:
    """Choose the query settings on validation splits of a log."""
    print(indicator.tune(events, out, items=items, protocol=protocol, config=settings).summary)
    log.info("Wrote %s", out)


def print_report(report: Report) -> None:
    print(report.finding.advice, end="\n\n")
    for sentence in report.finding.evidence:
        print(textwrap.fill(sentence, 100, initial_indent="- ", subsequent_indent="  "))
    for protocol in dict.fromkeys(row.protocol for row in report.rows):
        rows = report.table(protocol, "query_window")
        arms = list(dict.fromkeys(row.arm for row in rows if row.recent is not None))
        cells = {(row.recent, row.arm): _with_change(row) for row in rows}
        windows = dict.fromkeys(row.recent for row in rows if row.recent is not None)
        print(f"\n{protocol}: MAP@{report.settings.evaluation.k} for {rows[0].users:,} users")
        printing.table(["latest n", *arms], ([n, *(cells[n, arm] for arm in arms)] for n in windows))
        print(", ".join(f"{row.arm} {row.map:.4f}" for row in rows if row.recent is None))
    print("\n* The 95% interval of the change from full history leaves out zero.")


def _with_change(row: Row) -> str:
    if row.difference is None or row.difference_low is None or row.difference_high is None:
        return f"{row.map:.4f}"
    is_clear = row.difference_low > 0 or row.difference_high < 0
    return f"{row.map:.4f} ({row.difference:+.4f}){'*' if is_clear else ''}"
