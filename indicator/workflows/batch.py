"""Write a list for every user of a log, or of a target."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from indicator.core.arrays import NOTHING, Ints
from indicator.core.compiled import in_threads
from indicator.data.replay import Replay
from indicator.errors import IndicatorError
from indicator.reading.log import Source, read_log
from indicator.reading.sources import refuse_to_overwrite
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.pipeline import lists_for, query_chunks, question_of
from indicator.serving.plan import Plan
from indicator.serving.request import Personal
from indicator.settings import Config, Settings
from indicator.targets import catalogue
from indicator.targets.histories.amendments import amended
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, open_target
from indicator.workflows.tables import is_csv, write_tables

log = logging.getLogger(__name__)

SCHEMA = pa.schema(
    {
        "user": pa.string(),
        "rank": pa.int32(),
        "item": pa.string(),
        "score": pa.float64(),
        "source": pa.string(),
    }
)
SOURCES = pa.array(["backfill", "indicators"])


def batch(
    target: Location, histories: Source, out: Location, *, config: Config = None, **options: Any
) -> int:
    """Write a list for every user of a log to a .csv or .parquet file. Return the number of users.

    Each list is what `recommend` gives with these options. `config` says how to read the log.
    """
    path = Path(out)
    is_csv(path)
    refuse_to_overwrite(histories, path)
    request = Personal.of(options)
    if request.explain:
        raise IndicatorError("batch does not take 'explain'. Ask recommend for one user's reasons.")
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    generation = opened.index().generation
    index = MemoryIndex(opened.load(generation), generation)
    index.update(catalogue.facets(opened.catalogue), catalogue.kinds(opened.catalogue))
    plan = Plan.of(request, index, generation.manifest.query)
    events = amended(read_log(histories, Settings.of(config).input), opened)
    events = replace(events, actions=generation.manifest.own_names(events.actions))
    for reason, rows in events.left_out.items():
        log.info("Left out %s rows: %s", f"{rows:,}", reason)

    replay, numbers = Replay(events), index.numbers(events.items.to_pylist())
    active = np.flatnonzero(replay.sizes)
    items = pa.array(index.filters.items, pa.string())

    def table(chunk: Ints) -> pa.Table:
        chosen = replay.histories(active[chunk])
        question = question_of(index, chosen._replace(item=numbers[chosen.item]), plan)
        lists = lists_for(index, question, plan)
        row, place = np.nonzero(lists.items != NOTHING)
        scores = lists.scores[row, place]
        columns = [
            events.users.take(active[chunk][row]),
            place + 1,
            items.take(lists.items[row, place]),
            scores,
            SOURCES.take((scores > 0).astype(np.int8)),
        ]
        return pa.table(columns, names=SCHEMA.names).cast(SCHEMA)

    write_tables(path, SCHEMA, in_threads(table, query_chunks(replay.sizes[active], index, plan)))
    return len(active)
