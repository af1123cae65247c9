"""The command that tours the product on a synthetic shop."""

import logging
import textwrap
from pathlib import Path
from typing import Annotated

from typer import Option

import indicator
from indicator.cli import printing
from indicator.cli.evaluation import print_report

log = logging.getLogger(__name__)


def demo(
    solr: Annotated[
        bool, Option("--solr", help="Serve from a local Solr, started and stopped for the demo.")
    ] = False,
    out: Annotated[Path, Option(help="A folder for the shop, its files and its report.")] = Path(
        "indicator-demo"
    ),
    serve: Annotated[
        bool, Option("--serve", help="End in the HTTP service and its console, in place of the report.")
    ] = False,
    port: Annotated[int, Option(min=0, max=65_535, help="For --serve. 0 takes a free one.")] = 8080,
) -> None:
    """Train on a synthetic shop whose customers' interests drift, show each placement, and evaluate."""
    log.info("Training comes first. The first run after installing compiles its kernels: allow a minute")
    from indicator.demo import tour

    events, items = tour.written_shop(out)
    print(f"A synthetic shop: {len(events):,} purchases of {len(items):,} items.\n", flush=True)
    with tour.target_in(out, solr=solr) as target:
        printing.published(indicator.publish(indicator.train(events), target, histories=events, items=items))
        for heading, hits in tour.stops(indicator.Recommender(target, timeout=30)):
            print(f"\n{textwrap.fill(heading, 100)}:")
            printing.hits(hits)
        print(flush=True)
        if serve:
            from indicator.service import server

            server.serve(target, port=port, workers=1, show=f"/?user={tour.CUSTOMER}")
            return
    print_report(indicator.evaluate(events, out, items=items))
    print(f"\nThe full report is {out / 'report.html'}")
