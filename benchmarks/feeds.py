"""A catalogue feed against a loop of single edits, and a search through each layer of the HTTP client.

python -m benchmarks.feeds [SOLR_URL]
"""

import sys
import time
import uuid
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pysolr
import requests

import indicator
from benchmarks.served import local_solr
from benchmarks.timing import against, duration, fastest, row
from indicator.targets.solr import fields
from indicator.targets.solr.http import Solr
from indicator.targets.target import open_target

ITEMS, LOOPED = 20_000, 100
IDS = [f"SKU-{number}" for number in range(ITEMS)]


def publish(target, chance):
    """A synthetic shop. Each user buys 20 items near one place in the catalogue."""
    user = np.repeat(np.arange(ITEMS), 20)
    item = (user + chance.integers(100, size=len(user))) % ITEMS
    model = indicator.train(pa.table({"user": user, "item": pa.array(IDS).take(item)}), plain=True)
    indicator.publish(model, target, items=prices(chance).append_column("title", [IDS]))


def prices(chance):
    price = chance.integers(100, 10_000, ITEMS) / 100
    return pa.table({"item": IDS, "price": price, "available": chance.integers(1, 50, ITEMS)})


def feed(target, folder, chance):
    """The loop's time is scaled up from its first items: all of them would take many minutes."""
    shop = indicator.Recommender(target, timeout=30)

    def loop():
        for values in prices(chance).slice(0, LOOPED).to_pylist():
            shop.update_item(values.pop("item"), **values)

    def load():
        pyarrow.csv.write_csv(table := prices(chance), folder / "feed.csv")
        shop.update_items(folder / "feed.csv")
        cheap = {values["item"] for values in table.to_pylist() if values["price"] <= 2}
        assert {hit.item for hit in shop.recommend(where={"price": {"max": 2}}, k=1_000)} == cheap

    times = fastest(2, loop=loop, feed=load)
    peer = {f"update_item, scaled from {LOOPED}": times["loop"] * ITEMS / LOOPED}
    against("A feed of prices and stocks, on Solr", f"{ITEMS:,} synthetic items", times["feed"], peer)


def layers(target):
    """The client's own CPU time for one search of ten terms."""
    server, _, name = target.rpartition("/")
    search = {"q": " ".join(f"{fields.term(0, item)}^0.5" for item in IDS[:10]), "fl": "id,score"}
    ours, session = Solr(server, 30), requests.Session()
    session.trust_env = False  # as in ours
    client = pysolr.Solr(target, session=session)
    calls = {
        "the session's pool": lambda: ours.read(f"{name}/select", search),
        "requests": lambda: session.post(f"{target}/select", data=search, timeout=30).json(),
        "pysolr": lambda: client.search(**search),
    }
    seconds = dict.fromkeys(calls, 0.0)
    for _ in range(10):
        for layer, call in calls.items():
            started = time.process_time()
            for _ in range(100):
                call()
            seconds[layer] += (time.process_time() - started) / 1_000
    for layer, spent in seconds.items():
        row("CPU time of a search", layer, duration(spent), f"{spent / min(seconds.values()):.1f}x")


def main(url=None):
    chance = np.random.default_rng(0)
    with TemporaryDirectory() as folder, nullcontext(url) if url else local_solr(Path(folder)) as solr:
        target = f"{solr}/feeds-{uuid.uuid4().hex[:8]}"
        try:
            publish(target, chance)
            layers(target)
            feed(target, Path(folder), chance)
        finally:
            open_target(target, timeout=30).destroy()


if __name__ == "__main__":
    main(*sys.argv[1:])
