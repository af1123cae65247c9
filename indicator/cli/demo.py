"""A tour of the product on a synthetic shop."""

from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

from typer import Option

import indicator
from indicator.cli import printing
from indicator.cli.evaluation import print_report
from indicator.core.output import replacing

CUSTOMER = "customer-1"


def demo(
    solr: Annotated[
        bool, Option("--solr", help="Serve from a local Solr, started and stopped for the demo.")
    ] = False,
    out: Annotated[Path, Option(help="A folder for the shop, its files and its report.")] = Path(
        "indicator-demo"
    ),
) -> None:
    """Train on a synthetic shop whose customers' interests drift, recommend, and compare query windows."""
    import pyarrow.csv

    from indicator.demo.shop import synthetic_shop
    from indicator.targets.solr import local

    events, items = synthetic_shop()
    print(f"A synthetic shop: {len(events):,} purchases of {len(items):,} items.\n")
    for path, table in (out / "orders.csv", events), (out / "items.csv", items):
        if not path.exists():
            with replacing(path) as draft:
                pyarrow.csv.write_csv(table, draft)
    with ExitStack() as clean_up:
        target = str(out / "shop")
        if solr:
            port, home = local.free_port(), Path(clean_up.enter_context(TemporaryDirectory()))
            target = f"{local.start(port, home)}/demo"
            clean_up.callback(local.stop, port, home)
        printing.published(indicator.publish(indicator.train(events), target, histories=events, items=items))

        shop = indicator.Recommender(target)
        history = shop.history(CUSTOMER)["purchase"]
        latest = [
            (item, found["title"], found["category"]) for item, found in shop.properties(history[-5:]).items()
        ]
        print(f"\n{CUSTOMER} has bought {len(history)} items. The latest, oldest first:")
        printing.table(["item", "title", "category"], latest)
        print("\nRecommended from the latest 5:")
        printing.hits(shop.recommend(CUSTOMER, k=5, recent=5, properties=["title", "category"]))
        print("\nRecommended from the full history, with every item counting the same:")
        printing.hits(shop.recommend(CUSTOMER, k=5, recent="all", decay=0, properties=["title", "category"]))
    print()
    print_report(indicator.evaluate(events, out, items=items))
    print(f"\nThe full report is {out / 'report.html'}")
