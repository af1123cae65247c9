"""Write a list for every user of a log, or of a target."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from indicator.core.arrays import NOTHING, Ints
from indicator.core.compiled import in_threads
from indicator.core.vocabulary import Value
from indicator.data.events import Events
from indicator.data.histories import Histories, History
from indicator.data.inheritance import inherited_properties
from indicator.data.properties import AVAILABLE, Kind, each
from indicator.data.replay import Replay
from indicator.errors import IndicatorError
from indicator.reading.log import Source, read_log
from indicator.reading.sources import refuse_to_overwrite
from indicator.serving.memory.index import MemoryIndex
from indicator.serving.pipeline import answered, query_chunks
from indicator.serving.plan import Plan, check_actions
from indicator.serving.request import Personal
from indicator.serving.rules import known_property
from indicator.settings import Config, Settings
from indicator.targets import catalogue
from indicator.targets.experiment import EXPERIMENT, Experiment, enter, running
from indicator.targets.histories.amendments import amended
from indicator.targets.histories.everyone import stored_histories
from indicator.targets.histories.log import recorded_actions
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, Target, open_target
from indicator.workflows.tables import is_csv, write_tables

log = logging.getLogger(__name__)

COLUMNS = {
    "user": pa.string(),
    "rank": pa.int32(),
    "item": pa.string(),
    "score": pa.float64(),
    "source": pa.string(),
}
ARM = "arm"
SOURCES = pa.array(["backfill", "indicators", "pinned"])
TYPES = {"number": pa.float64(), "boolean": pa.bool_(), "date": pa.timestamp("us", "UTC")}
STORED_AT_ONCE = 10_000


def batch(
    target: Location,
    histories: Source | None = None,
    out: Location | None = None,
    *,
    stored: bool = False,
    config: Config = None,
    **options: Any,
) -> int:
    """Write a list for every user of a log to a .csv or .parquet file. Return the number of users.

    With no log, or `stored`, the users are the target's own, with their recorded events. Each list is
    what `recommend` gives with these options. `config` says how to read the log.

    >>> indicator.batch("shop", out="mail.csv", stored=True, k=3, properties=["price"])
    30
    """
    if out is None:
        raise IndicatorError("batch needs `out`, a .csv or .parquet file.")
    if stored and histories is not None:
        raise IndicatorError("batch takes a log of histories or the stored users, not both.")
    path = Path(out)
    is_csv(path)
    request = Personal.of(options)
    if request.explain:
        raise IndicatorError("batch does not take 'explain'. Ask recommend for one user's reasons.")
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    scorer = Scorer(opened, request)
    manifest = scorer.index.generation.manifest
    if histories is None:
        check_actions(request, manifest, lambda: recorded_actions(opened.live))
        return _write_stored(scorer, opened, path)

    refuse_to_overwrite(histories, path)
    events = amended(read_log(histories, Settings.of(config).input), opened)
    check_actions(request, manifest, lambda: events.actions)
    for reason, rows in events.left_out.items():
        log.info("Left out %s rows: %s", f"{rows:,}", reason)
    return _write_logged(scorer, events, path)


class Scorer:
    """The serving generation and the catalogue in memory, giving lists as rows."""

    def __init__(self, target: Target, request: Personal) -> None:
        self.request = request
        generation = target.index().generation
        self.index = MemoryIndex(target.load(generation), generation)
        kinds = catalogue.kinds(target.catalogue)
        self._documents = {item: document for item, document, _ in catalogue.changes(target.catalogue)}
        self.index.update({item: catalogue.facets_in(own) for item, own in self._documents.items()}, kinds)
        self.plan = Plan.of(request, self.index, generation.manifest.query)
        self._items = pa.array(self.index.filters.items, pa.string())
        self._columns = {}
        for name in (known_property(kinds, given) for given in request.properties or ()):
            header = f"item_{name}" if name in (*COLUMNS, ARM) else name
            values = [own.get(name) for own in self._properties(self.index.filters.items).values()]
            self._columns[header] = _column(values, "text" if name == AVAILABLE else kinds[name])
        self.schema = pa.schema(COLUMNS | {name: column.type for name, column in self._columns.items()})

    def table(self, users: pa.Array, histories: Histories, plan: Plan) -> pa.Table:
        _, lists = answered(self.index, histories, plan, self._properties)
        row, place = np.nonzero((lists.items != NOTHING) & (np.arange(plan.depth) >= self.request.offset))
        items, scores = lists.items[row, place], lists.scores[row, place]
        source = np.where(np.isin(items, self.index.numbers(list(plan.pins))), 2, scores > 0)
        columns = [users.take(row), place + 1, self._items.take(items), scores, SOURCES.take(source)]
        columns += [column.take(items) for column in self._columns.values()]
        return pa.table(columns, names=self.schema.names).cast(self.schema)

    def _properties(self, items: Sequence[str]) -> dict[str, dict[str, Value]]:
        group_by = self.index.generation.manifest.training.group_by
        return inherited_properties(self._own_properties, items, group_by)

    def _own_properties(self, items: Sequence[str]) -> dict[str, dict[str, Value]]:
        return {item: catalogue.properties_in(self._documents.get(item, {})) for item in items}


def _write_logged(scorer: Scorer, events: Events, path: Path) -> int:
    index, plan = scorer.index, scorer.plan
    replay = Replay(replace(events, actions=index.generation.manifest.own_names(events.actions)))
    numbers, active = index.numbers(events.items.to_pylist()), np.flatnonzero(replay.sizes)

    def table(chunk: Ints) -> pa.Table:
        chosen = replay.histories(active[chunk])
        return scorer.table(
            events.users.take(active[chunk]), chosen._replace(item=numbers[chosen.item]), plan
        )

    write_tables(path, scorer.schema, in_threads(table, query_chunks(replay.sizes[active], index, plan)))
    return len(active)


def _write_stored(scorer: Scorer, target: Target, path: Path) -> int:
    """During an experiment each user gets their arm's list, and enters once the file is written."""
    experiment = running(target.live.get([EXPERIMENT]), scorer.request.model_fields_set)
    users: list[str] = []

    def tables() -> Iterator[pa.Table]:
        remaining = stored_histories(target, scorer.index.generation)
        while some := dict(islice(remaining, STORED_AT_ONCE)):
            users.extend(some)
            yield from _by_arm(scorer, some, experiment) if experiment else _stored(scorer, some, scorer.plan)

    write_tables(
        path, scorer.schema.append(pa.field(ARM, pa.string())) if experiment else scorer.schema, tables()
    )
    if experiment:
        enter(target.live, experiment, users)
    return len(users)


def _by_arm(scorer: Scorer, histories: Mapping[str, History], experiment: Experiment) -> Iterator[pa.Table]:
    arm_of = {user: experiment.arm_of(user).name for user in histories}
    for arm in experiment.arms:
        plan = Plan.of(scorer.request, scorer.index, arm.applied_to(scorer.index.generation.manifest.query))
        if own := {user: history for user, history in histories.items() if arm_of[user] == arm.name}:
            for table in _stored(scorer, own, plan):
                yield table.append_column(ARM, pa.repeat(arm.name, len(table)))


def _stored(scorer: Scorer, histories: Mapping[str, History], plan: Plan) -> Iterable[pa.Table]:
    actions = tuple(sorted({action for history in histories.values() for action in history}))
    rows = [history.get(action, {}) for history in histories.values() for action in actions]
    every, users = (
        Histories.of_rows(actions, rows, scorer.index.numbers, timed=True),
        pa.array(list(histories)),
    )

    def table(chunk: Ints) -> pa.Table:
        return scorer.table(users.take(chunk), every.take(chunk), plan)

    return in_threads(table, query_chunks(np.diff(every.query_offsets), scorer.index, plan))


def _column(values: Sequence[Value | None], kind: Kind) -> pa.Array:
    """A list of text is joined by "|", as in a catalogue file."""
    if kind != "text":
        return pa.array([float(value) if type(value) is int else value for value in values], TYPES[kind])
    texts = (value if value is None else "|".join(map(str, each(value))) for value in values)
    return pa.array(texts, pa.string())
