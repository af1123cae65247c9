"""Counters that add up over workers, in Prometheus's format.

Each worker counts in a mapped file of its own, with no lock. prometheus_client's multi-process counters
take a lock for each count, and are set up through the environment before import. A dead worker's file
stays, so no total ever falls.
"""

import mmap
import time
import uuid
from bisect import bisect_left
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from indicator.service.calls import CALLS, CallResult
from indicator.service.health import Health

STATUSES = (200, 400, 401, 403, 405, 408, 413, 415, 500, 502, 503)
BOUNDS = (1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
"""Of the latency's buckets, in seconds. One more bucket has no bound."""

# A file has a row of counters for each call. These are its columns.
SECONDS, HITS, BACKFILL, EVENTS, FIRST_STATUS = range(5)
FIRST_BUCKET = FIRST_STATUS + len(STATUSES)
WIDTH = FIRST_BUCKET + len(BOUNDS) + 1


class Metrics(Collector):
    """Only the event loop's thread may count."""

    def __init__(self, folder: Path, health: Health) -> None:
        self._folder, self._health = folder, health
        draft = folder / f"{uuid.uuid4()}.draft"
        np.zeros((len(CALLS), WIDTH)).tofile(draft)
        with draft.rename(draft.with_suffix(".counters")).open("r+b") as file:
            counters = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        self._rows = {path: counters[row * WIDTH : (row + 1) * WIDTH] for row, path in enumerate(CALLS)}

    def count(self, path: str, status: int, seconds: float, result: CallResult) -> None:
        row = self._rows[path]
        row[FIRST_STATUS + STATUSES.index(status)] += 1
        row[FIRST_BUCKET + bisect_left(BOUNDS, seconds)] += 1
        row[SECONDS] += seconds
        row[HITS] += result.hits
        row[BACKFILL] += result.backfill
        row[EVENTS] += result.events

    def collect(self) -> Iterator[Metric]:
        files = [np.fromfile(path) for path in self._folder.glob("*.counters")]
        totals = np.sum(files, axis=0).reshape(len(CALLS), WIDTH)
        rows = dict(zip((path.removeprefix("/v1/") for path in CALLS), totals.tolist(), strict=True))
        yield from _of_calls(rows)
        hits, backfill, events = totals[:, [HITS, BACKFILL, EVENTS]].sum(axis=0)
        share = backfill / max(hits, 1)
        yield GaugeMetricFamily("indicator_backfill_share", "Backfill's share of all hits so far.", share)
        yield CounterMetricFamily("indicator_recorded_events", "Events that /v1/record stored.", events)
        yield from _of_target(self._health)


def _of_calls(rows: dict[str, list[float]]) -> Iterator[Metric]:
    requests = CounterMetricFamily("indicator_requests", "Calls answered.", labels=["call", "status"])
    errors = CounterMetricFamily("indicator_errors", "Calls answered with an error.", labels=["status"])
    latency = HistogramMetricFamily("indicator_request_duration_seconds", "Time to answer.", labels=["call"])
    hits = CounterMetricFamily("indicator_hits", "Hits in lists.", labels=["call"])
    backfill = CounterMetricFamily("indicator_backfill_hits", "Hits that were backfill.", labels=["call"])
    for (call, row), (column, status) in product(rows.items(), enumerate(STATUSES, FIRST_STATUS)):
        if row[column] or status == 200:
            requests.add_metric([call, str(status)], row[column])
    for column, status in enumerate(STATUSES, FIRST_STATUS):
        if status != 200:
            errors.add_metric([str(status)], sum(row[column] for row in rows.values()))
    for call, row in rows.items():
        buckets = zip([*map(str, BOUNDS), "+Inf"], np.cumsum(row[FIRST_BUCKET:]), strict=True)
        latency.add_metric([call], list(buckets), row[SECONDS])
        if row[HITS]:
            hits.add_metric([call], row[HITS])
            backfill.add_metric([call], row[BACKFILL])
    yield from (requests, errors, latency, hits, backfill)


def _of_target(health: Health) -> Iterator[Metric]:
    yield GaugeMetricFamily("indicator_target_up", "1 if the target answers.", int(health.is_up))
    if generation := health.generation:
        age = time.time() - generation.published.timestamp()
        yield GaugeMetricFamily("indicator_model_age_seconds", "Since the model was published.", age)
        if last_event := generation.manifest.summary.data_time:
            age = time.time() - last_event.timestamp()
            yield GaugeMetricFamily("indicator_data_age_seconds", "Since the log's newest event.", age)
