"""Run an evaluation's queries through a scratch target in Solr."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from indicator.core.arrays import NOTHING, Ints
from indicator.model.model import Model
from indicator.serving.index import Index, Lists
from indicator.serving.pipeline import Question, lists_for
from indicator.serving.plan import Plan
from indicator.settings import SolrSettings
from indicator.targets.generations import publish_to
from indicator.targets.solr.target import SolrTarget
from indicator.targets.target import PUBLISHER_TIMEOUT


class Server:
    def __init__(self, index: Index, model: Model) -> None:
        self._index = index
        self._items = model.items
        self._row = {item: row for row, item in enumerate(model.items)}
        self._seconds: list[float] = []

    def lists(self, question: Question, plan: Plan) -> Lists:
        """The lists for a question in the model's numbering, asked one query at a time."""
        lists = Lists.empty(question.queries.size, plan.depth)
        for row in range(question.queries.size):
            index = self._index.for_batch()
            one = self._renumbered(question, np.array([row]), index)
            started = time.perf_counter()
            (items,), (lists.scores[row],) = lists_for(index, one, plan)
            self._seconds.append(time.perf_counter() - started)
            found = index.ids(items[items != NOTHING])
            lists.items[row, : len(found)] = [self._row[item] for item in found]
        return lists

    def _renumbered(self, question: Question, rows: Ints, index: Index) -> Question:
        histories, queries = question.histories.take(rows), question.queries.take(rows)
        items, excluded = (
            index.numbers([self._items[item] for item in own.tolist()])
            for own in (histories.item, queries.excluded.values)
        )
        queries = queries._replace(
            terms=queries.terms._replace(item=items), excluded=queries.excluded._replace(values=excluded)
        )
        return Question(histories._replace(item=items), queries)

    def median_ms(self) -> float | None:
        """Of the queries since the last call."""
        seconds, self._seconds = self._seconds, []
        return 1_000 * float(np.median(seconds)) if seconds else None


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
