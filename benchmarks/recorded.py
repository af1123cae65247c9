"""Recording, and requests beside a million synthetic recorded events against those on a fresh target."""

import time

import numpy as np

import indicator
from benchmarks.timing import duration, latencies, row

EVENTS, USERS, PER_CALL = 1_000_000, 20_000, 10_000
HEAVY_EVENTS, HEAVY_ITEMS = 100_000, 500
REQUESTS = 500


def recording(log, solr):
    model = indicator.train(log.parquet)
    users = indicator.read_events(log.parquet).users.to_pylist()
    for kind, home in ("folder", log.folder), ("Solr", solr):
        fresh, full = (f"{home}/{name}{time.time_ns()}" for name in ("fresh", "full"))
        for target in fresh, full:
            indicator.publish(model, target, histories=log.parquet)
        _compare(kind, model.items, users, *(indicator.Recommender(one, timeout=60) for one in (fresh, full)))


def _compare(kind, items, users, fresh, full):
    random = np.random.default_rng(0)
    favourites = [items[item] for item in random.choice(len(items), HEAVY_ITEMS, replace=False)]
    heavy = [("heavy", favourites[item]) for item in random.integers(HEAVY_ITEMS, size=HEAVY_EVENTS)]
    # Each visitor's events come together, as they do in a day's traffic.
    visitors = np.sort(random.integers(USERS, size=EVENTS - HEAVY_EVENTS))
    chosen = random.integers(len(items), size=len(visitors))
    events = heavy + [(f"visitor{user}", items[item]) for user, item in zip(visitors, chosen, strict=True)]

    batches = [events[start : start + PER_CALL] for start in range(0, EVENTS, PER_CALL)]
    row(f"Recording {PER_CALL:,} events a call", kind, _rate(full.record, batches, EVENTS))
    singles = [[(f"single{number % 50}", items[number])] for number in range(REQUESTS)]
    row("Recording one event a call", kind, _rate(full.record, singles, REQUESTS))

    fresh.record("heavy", favourites)
    requests = {
        "A request for a user of the log": list(random.choice(users, REQUESTS)),
        f"A request for a user with {HEAVY_ITEMS} items: {HEAVY_EVENTS:,} events against one each": ["heavy"]
        * REQUESTS,
    }
    for name, asked in requests.items():
        found = latencies(asked, full=full.recommend, fresh=fresh.recommend)
        after, before = found["full"][0], found["fresh"][0]
        row(name, kind, duration(after), f"{duration(before)} (fresh target)", f"{after / before:.2f}x")


def _rate(record, calls, events):
    started = time.perf_counter()
    for call in calls:
        record(call)
    return f"{events / (time.perf_counter() - started):,.0f} events a second"
