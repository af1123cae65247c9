"""Run an evaluation's queries through a scratch target in Solr."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from indicator.core.arrays import Ints, Mask
from indicator.evaluation.cases import Cases
from indicator.model.model import Model
from indicator.serving.index import Index
from indicator.serving.memory.bulk import NOTHING, Lists
from indicator.serving.query import query_of
from indicator.serving.ranking import probing, top_hits
from indicator.serving.rules import order_of
from indicator.settings import QuerySettings, SolrSettings
from indicator.targets.generations import publish_to
from indicator.targets.solr.target import SolrTarget
from indicator.targets.target import PUBLISHER_TIMEOUT


class Server:
    def __init__(self, index: Index, model: Model) -> None:
        self._index = index
        self._items = model.items
        self._row = {item: row for row, item in enumerate(model.items)}
        self._seconds: list[float] = []

    def lists(self, cases: Cases, settings: QuerySettings, searched: Mask | None, depths: Ints) -> Lists:
        items = np.full((len(cases), depths.max()), NOTHING, np.int32)
        scores = np.zeros(items.shape)
        order = order_of({}, settings.backfill)
        for row, depth in enumerate(depths.tolist()):
            history = self._history(cases, row)
            started = time.perf_counter()
            query = query_of(history, self._index.generation.manifest, settings)
            if searched is None:
                query = probing(self._index, query, settings.probe)
            else:
                query = query._replace(clusters=np.flatnonzero(searched[row]).tolist())
            hits = top_hits(self._index, query, order, depth)
            self._seconds.append(time.perf_counter() - started)
            items[row, : len(hits)] = [self._row[hit.item] for hit in hits]
            scores[row, : len(hits)] = [hit.score for hit in hits]
        return Lists(items, scores)

    def median_ms(self) -> float | None:
        """Of the queries since the last call."""
        seconds, self._seconds = self._seconds, []
        return 1_000 * float(np.median(seconds)) if seconds else None

    def _history(self, cases: Cases, row: int) -> dict[str, dict[str, int]]:
        history = {}
        for action, timelines in cases.histories.items():
            part = slice(timelines.offsets[row], timelines.offsets[row + 1])
            items = [self._items[item] for item in timelines.item[part].tolist()]
            history[action] = dict(zip(items, timelines.time[part].tolist(), strict=True))
        return history


def scratch_target(url: str, shape: SolrSettings) -> SolrTarget:
    """A target with a new name. `url` ends in /solr, or names another target on the same server."""
    server = url.rstrip("/")
    if server.count("/") == 2:
        server += "/solr"
    elif server.count("/") > 3 and not server.endswith("/solr"):
        server = server.rpartition("/")[0]
    target = SolrTarget(f"{server}/indicator-scratch-{uuid.uuid4().hex[:12]}", PUBLISHER_TIMEOUT, shape)
    target.check()
    return target


@contextmanager
def serving(target: SolrTarget, model: Model) -> Iterator[Server]:
    try:
        publish_to(target, model, None, None, force=True)
        yield Server(target.index(), model)
    finally:
        target.destroy()
