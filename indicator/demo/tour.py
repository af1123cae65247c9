"""The demo's steps: a synthetic shop's files, its target, and a list for each placement."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pyarrow.csv

from indicator.core.output import replacing
from indicator.demo.shop import SyntheticShop, synthetic_shop, with_guests
from indicator.recommender import Recommender
from indicator.serving.hits import Hit
from indicator.targets.solr import local

CUSTOMER = "customer-1"
NEW_ITEM = {"item": "SKU-600", "title": "Copper teapot", "category": "kitchen", "price": 24.0}
SHOWN: dict[str, Any] = {"k": 4, "properties": ["title", "category"]}


class Stop(NamedTuple):
    heading: str
    hits: list[Hit]


def written_shop(folder: Path) -> SyntheticShop:
    """The shop, also as orders.csv and items.csv. Files of those names that are there already stay."""
    shop = synthetic_shop()
    shop = shop._replace(events=with_guests(shop))
    for path, table in (folder / "orders.csv", shop.events), (folder / "items.csv", shop.items):
        if not path.exists():
            with replacing(path) as draft:
                pyarrow.csv.write_csv(table, draft)
    return shop


@contextmanager
def target_in(folder: Path, *, solr: bool) -> Iterator[str]:
    """A folder target, or one in a local Solr that stops afterwards."""
    if not solr:
        yield str(folder / "shop")
        return
    with TemporaryDirectory() as home:
        port = local.free_port()
        url = local.start(port, Path(home))
        try:
            yield f"{url}/demo"
        finally:
            local.stop(port, Path(home))


def stops(shop: Recommender) -> Iterator[Stop]:
    history = shop.history(CUSTOMER)["purchase"]
    titles = {item: own["title"] for item, own in shop.properties(history[-5:]).items()}
    latest, title = history[-1], titles[history[-1]]
    yield Stop(
        f"Home page. {CUSTOMER} has bought {len(history)} items. Recommended from the latest 5 "
        f"({', '.join(map(str, titles.values()))})",
        shop.recommend(CUSTOMER, recent=5, **SHOWN),
    )
    yield Stop("Home page, from the full history", shop.recommend(CUSTOMER, recent="all", **SHOWN))
    yield Stop(f"Product page. Similar to {title}", shop.similar(latest, **SHOWN))
    yield Stop(f"Cart. Bought together with {title}", shop.together([latest], backfill="none", **SHOWN))
    yield Stop(f"Buy again, for {CUSTOMER}", shop.buy_again(CUSTOMER, **SHOWN))
    page = [f"SKU-{number:03}" for number in range(0, 600, 10)]
    yield Stop(
        f'Category page. The "Classic" range, ordered for {CUSTOMER}', shop.rank(page, CUSTOMER, **SHOWN)
    )
    shop.update_items([NEW_ITEM])
    yield Stop(
        f"New product. Similar to {NEW_ITEM['title']}, which was added just now and has no sales",
        shop.similar(str(NEW_ITEM["item"]), **SHOWN),
    )
