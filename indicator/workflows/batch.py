"""Write a list for every user of a log."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from indicator.core.arguments import as_count
from indicator.core.arrays import Ints, chunks
from indicator.core.compiled import cores, in_threads
from indicator.core.output import for_spreadsheet, replacing
from indicator.data.events import Events
from indicator.data.timelines import histories_of
from indicator.errors import IndicatorError
from indicator.limits import MAX_HITS
from indicator.reading.log import Source
from indicator.reading.sources import refuse_to_overwrite
from indicator.serving.memory.bulk import NOTHING, Queries, probed_clusters, top_lists
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import Config, QuerySettings, Settings, Window
from indicator.targets import catalogue
from indicator.targets.histories.amendments import amended
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, open_target
from indicator.workflows.train import events_of

log = logging.getLogger(__name__)

WORK_PER_CHUNK = 300_000
SCHEMA = pa.schema({"user": pa.string(), "rank": pa.int32(), "item": pa.string(), "score": pa.float64()})


def batch(
    target: Location,
    histories: Source,
    out: Location,
    *,
    k: int = 10,
    recent: Window | None = None,
    probe: int | None = None,
    config: Config = None,
) -> int:
    """Write the top `k` for every user of a log to a .csv or .parquet file. Return the number of users.

    Each list is what `recommend` gives for that history. `config` says how to read the log.
    """
    path = Path(out)
    as_csv = path.suffix.lower() == ".csv"
    if not as_csv and path.suffix.lower() != ".parquet":
        raise IndicatorError(f"The output {str(path)!r} must end in .csv or .parquet.")
    refuse_to_overwrite(histories, path)
    k = as_count(k, "k", 1, MAX_HITS)
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    generation = opened.index().generation
    settings = generation.manifest.query.but(recent=recent, probe=probe)
    index = MemoryIndex(opened.load(generation), generation)
    index.update(catalogue.facets(opened.catalogue), catalogue.kinds(opened.catalogue))
    events = amended(events_of(histories, Settings.of(config)), opened)
    events = replace(events, actions=generation.manifest.own_names(events.actions))
    for reason, rows in events.left_out.items():
        log.info("Left out %s rows: %s", f"{rows:,}", reason)

    writer = pyarrow.csv.CSVWriter if as_csv else pyarrow.parquet.ParquetWriter
    with replacing(path) as draft, writer(str(draft), SCHEMA) as file:
        for table in _scored(index, events, settings, k, as_csv):
            file.write_table(table)
    return int(np.count_nonzero(np.bincount(events.user)))


def _scored(
    index: MemoryIndex, events: Events, settings: QuerySettings, k: int, as_csv: bool
) -> Iterator[pa.Table]:
    rows = np.array([index.filters.row.get(item, NOTHING) for item in events.items.to_pylist()], np.int32)
    histories = {
        action: replace(timelines, item=rows[timelines.item])
        for action, timelines in histories_of(events).items()
    }
    users, items = events.users, pa.array(index.filters.items, pa.string())
    if as_csv:
        users, items = (
            pa.array(map(for_spreadsheet, ids.to_pylist()), pa.string()) for ids in (users, items)
        )
    lengths = np.sum([timelines.lengths for timelines in histories.values()], axis=0)
    active = np.flatnonzero(lengths)

    def score(chunk: Ints) -> pa.Table:
        chosen = {action: timelines.take(active[chunk]) for action, timelines in histories.items()}
        queries = Queries.of(index.model, chosen, settings, chosen.get(index.model.manifest.primary))
        searched = probed_clusters(index.model, queries, settings.probe)
        lists = top_lists(index, queries, searched, settings.backfill, np.full(len(chunk), k))
        filled = lists.items != NOTHING
        row, place = np.nonzero(filled)
        columns = [
            users.take(active[chunk][row]),
            place + 1,
            items.take(lists.items[filled]),
            lists.scores[filled],
        ]
        return pa.table(columns, names=SCHEMA.names).cast(SCHEMA)

    work = lengths[active] + k
    return in_threads(score, chunks(work, min(WORK_PER_CHUNK, int(work.sum()) // (4 * cores()) + 1)))
