"""Work through a local Solr, beside pysolr on the same server."""

import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import batched
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pysolr
import requests

import indicator
from benchmarks.local import histories
from benchmarks.timing import against, duration, fastest, latencies, row
from indicator.targets.solr import local
from indicator.targets.solr.admin import Admin
from indicator.targets.solr.documents import item_batches
from indicator.targets.solr.http import Solr, to_hex

CLIENTS = 8


@contextmanager
def local_solr(folder):
    port = local.free_port()
    try:
        yield local.start(port, folder / "solr", environment={"SOLR_HEAP": "4g"})
    finally:
        local.stop(port, folder / "solr")


def publishing(log, solr):
    """The peer's documents are ready made. Our time includes building them, checks and the archive."""
    model, admin = indicator.train(log.parquet, ranker=False), Admin(Solr(solr, 60))
    documents = [
        {"id": to_hex(item), **fields} for part in item_batches(model, 1) for item, fields in part.items()
    ]

    def peer():
        name = f"peer{time.time_ns()}"
        admin.create(name, "items", 1, 1)
        connection = pysolr.Solr(f"{solr}/{name}", timeout=600)
        for part in batched(documents, 1_000):
            connection.add(part)
        connection.optimize()

    times = fastest(2, ours=partial(indicator.publish, model, f"{solr}/published", force=True), pysolr=peer)
    against("Publishing to Solr", log.name, times.pop("ours"), times)


def classic(log, solr):
    """The Universal Recommender's index and query, on Solr's default configset, with our 100 indicators."""
    model = indicator.train(log.parquet, plain=True)
    Solr(solr, 60).write("admin/collections", {"action": "CREATE", "name": "classic", "numShards": 1})
    connection = pysolr.Solr(f"{solr}/classic", timeout=600, session=requests.Session())
    scores, items = model.scores["purchase"], np.array(model.items)
    for rows in batched(range(len(items)), 2_000):
        lists = (items[scores.indices[scores.indptr[row] : scores.indptr[row + 1]]].tolist() for row in rows)
        parts = zip(rows, lists, strict=True)
        connection.add(
            [{"id": model.items[row], "by_ss": by, "popular_i": int(model.buyers[row])} for row, by in parts]
        )
    connection.optimize()  # one segment, as ours has

    def recommend(history):
        query = f"by_ss:({' '.join(history)}) OR *:*^0"
        options = {"fq": f"-id:({' '.join(history)})", "sort": "score desc, popular_i desc", "fl": "id,score"}
        return connection.search(query, rows=10, indent="false", **options).docs

    return recommend


def request(log, solr):
    """Every request is new to Solr, so no cache of results can answer it."""
    target = f"{solr}/shop"
    indicator.publish(log.model, target, force=True)
    shop = indicator.Recommender(target, timeout=30)
    contenders = {
        "sum": lambda history: shop.recommend(history=history, rerank=False),
        "ranked": lambda history: shop.recommend(history=history),
        "peer": classic(log, solr),
    }
    latencies(histories(log, 20, 5_000), **contenders)  # lets the JVM compile
    for n in 10, 50:
        asked = list(dict.fromkeys(map(tuple, histories(log, n, 2_000))))
        for history in asked:  # fills the client's caches with other requests on the same items
            shop.recommend(history=history[::-1])
        found = latencies(asked, **contenders)
        peer = found.pop("peer")
        for name, figures in found.items():
            for level, ours, theirs in zip(("p50", "p99"), figures, peer, strict=True):
                against(
                    f"Solr request, {name}, n = {n}, {level}", log.name, ours, {"classic, pysolr": theirs}
                )
    cold = [indicator.Recommender(target, timeout=30) for _ in range(200)]
    for client in cold:
        client.recommend(history=["no such item"])  # connects, and fetches the network
    asked = histories(log, 10, len(cold))
    found = latencies(
        asked, ours=lambda history: cold.pop().recommend(history=history), peer=contenders["peer"]
    )
    against(
        "Solr request, ranked, empty caches, n = 10, p50",
        log.name,
        found["ours"][0],
        {"classic, pysolr": found["peer"][0]},
    )


def other_calls(log, solr):
    """Work that has no peer, on both targets."""
    events = indicator.read_events(log.parquet)
    model, users, lists = log.model, events.users.to_pylist()[:2_000], histories(log, 10, 2_000)
    numbers = np.arange(len(events.items))
    items = pa.table(
        {"item": events.items, "kind": np.char.add("k", (numbers % 20).astype(str)), "price": numbers % 97}
    )
    shutil.rmtree(log.folder / "other", ignore_errors=True)  # hiding a hidden item costs nothing
    for name, target in ("folder", log.folder / "other"), ("Solr", f"{solr}/other"):
        publish = partial(indicator.publish, model, target, force=True)
        found = fastest(1, model=publish, whole=partial(publish, histories=events, items=items))
        row("Publishing: model alone; with histories and catalogue", name, *map(duration, found.values()))
        shop = indicator.Recommender(target, timeout=30)
        rules = {"kind": ["k1", "k2", "k3", "k4", "k5", "k6"], "price": {"max": 80}}
        calls = {
            "Passed history, n = 10": (lists, lambda history, shop=shop: shop.recommend(history=history)),
            "Stored history, n = 10": (users, partial(shop.recommend, recent=10)),
            "Filtered": (
                lists,
                lambda history, shop=shop, rules=rules: shop.recommend(history=history, where=rules),
            ),
            "`similar`": ([history[0] for history in lists], shop.similar),
            "`record`": (users[:500], partial(shop.record, item="new")),
            "`hide`": ([history[0] for history in lists[:50]], shop.hide),
        }
        for work, (arguments, call) in calls.items():
            latencies(arguments[: len(arguments) // 2], warm_up=call)
            row(
                f"{work}: p50; p99",
                name,
                *map(duration, latencies(arguments[len(arguments) // 2 :], ours=call)["ours"]),
            )
        row(f"{CLIENTS} clients: requests a second", name, f"{throughput(target, lists):,.0f}", "")
        words = [Path(sys.executable).with_name("indicator"), "recommend", target, "--user", users[0]]
        runs = {
            key: partial(subprocess.run, line, check=True, capture_output=True)
            for key, line in (("help", [words[0], "--help"]), ("recommend", words))
        }
        row("Command: `--help`; `recommend`", name, *map(duration, fastest(3, **runs).values()))


def clusters(log, solr):
    events, lists = indicator.read_events(log.parquet), histories(log, 10, 3_000)
    indicator.publish(indicator.train(events, ranker=False), f"{solr}/single", force=True)
    indicator.publish(indicator.train(events, clusters=16, ranker=False), f"{solr}/clustered", force=True)
    choices = {"One shard": ("single", None)} | {f"{m} of 16 shards": ("clustered", m) for m in (16, 4, 1)}
    for name, (collection, probe) in choices.items():
        rate = throughput(f"{solr}/{collection}", lists, probe)
        shop = indicator.Recommender(f"{solr}/{collection}", timeout=30)
        found = latencies(
            lists, ours=lambda history, shop=shop, m=probe: shop.recommend(history=history, probe=m)
        )
        row(name, log.name, *map(duration, found["ours"]), f"{rate:,.0f} a second")


def throughput(target, lists, probe=None):
    with ProcessPoolExecutor(CLIENTS, get_context("spawn")) as pool:
        start = time.time() + 10
        return sum(
            pool.map(partial(_client, target, probe, start), [lists[n::CLIENTS] for n in range(CLIENTS)])
        )


def _client(target, probe, start, lists, seconds=5):
    """Requests a second, in a span that all clients share."""
    shop, done = indicator.Recommender(target, timeout=30), 0
    while time.time() < start + seconds:
        for history in lists:
            shop.recommend(history=history, probe=probe)
            done += start < time.time() < start + seconds
    return done / seconds
