"""A log on Spark, split by customer into shares of arrays."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from py4j.protocol import Py4JJavaError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from indicator.core.arrays import Ints
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.errors import IndicatorError
from indicator.settings import Settings
from indicator.spark import tables
from indicator.spark.engine import SparkEngine
from indicator.spark.kept import Kept
from indicator.spark.reading.log import SparkLog, read_log
from indicator.targets.histories.amendments import NOTHING_LEFT, positions
from indicator.training.engine import Log

EVENTS_PER_SHARE = 2_500_000
SHARES_AT_ONCE = 2
"""Of histories, on their way through the driver to a folder."""


def read_on_spark(
    spark: SparkSession, paths: Sequence[str], settings: Settings, merged: Mapping[str, str]
) -> SparkShares:
    return SparkShares.of(read_log(spark, paths, settings.input), merged)


class _Names(NamedTuple):
    items: pa.Array
    actions: pa.Array
    has_orders: bool


@dataclass(frozen=True)
class SparkShares:
    """See `workflows.shares.Shares`. Each partition holds one share, which may be empty."""

    shares: Kept[Events]
    left_out: Mapping[str, int]
    partitions: int | None

    @classmethod
    def of(cls, source: SparkLog, merged: Mapping[str, str], partitions: int | None = None) -> Self:
        frame, timed = source.frame, source.timed
        cores = frame.sparkSession.sparkContext.defaultParallelism
        count = partitions or cores * max(1, math.ceil(source.events / EVENTS_PER_SHARE / cores))
        parts = _by_customer(frame, merged, count).mapInArrow(tables.packed, "part binary")
        kept: Kept[pa.Table] = Kept(parts.rdd.map(lambda row: bytes(row.part)))
        found = kept.reduce(_names_in, _all_names)
        names = _Names(found.items.sort(), found.actions.sort(), found.has_orders)
        return cls(kept.then(lambda table, _: _events(table, names, timed)), source.left_out, partitions)

    def collect[Result](self, take: Callable[[Events], Result]) -> list[Result]:
        return self.shares.collect(take)

    def changed(self, change: Callable[[Events], Events]) -> Self:
        return replace(self, shares=self.shares.then(lambda events, _: change(events)))

    def dealt(self, deal: Callable[[Events, int, int], Events]) -> Self:
        count = self.shares.partitions
        return replace(self, shares=self.shares.then(lambda events, number: deal(events, number, count)))

    def send[Result](
        self,
        rows: Callable[[Events], Iterable[Result]],
        write: Callable[[Iterable[Result]], None],
        *,
        from_anywhere: bool,
    ) -> None:
        def fetched() -> Iterator[Result]:
            for start in range(0, self.shares.partitions, SHARES_AT_ONCE):
                numbers = list(range(self.shares.partitions)[start : start + SHARES_AT_ONCE])
                for share in self.shares.collect(lambda events: list(rows(events)), numbers):
                    yield from share

        try:
            if from_anywhere:
                self.shares.collect(lambda events: write(rows(events)))
            else:
                write(fetched())
        except Py4JJavaError as error:
            raise IndicatorError(f"The executors could not store the histories: {_cause(error)}") from None

    def engine(self) -> SparkEngine:
        shares = self.shares.then(lambda events, _: Share.of(events), is_dear=lambda *_: True)
        extents = [extent for extent in shares.collect(_extent) if extent.events]
        if not extents:
            raise IndicatorError(NOTHING_LEFT)
        ((items, actions, timed),) = shares.collect(_numbering, [0])
        first, last = min(extent.first for extent in extents), max(extent.last for extent in extents)
        events = sum(extent.events for extent in extents)
        log = Log(items.to_pylist(), actions, events, timed, first, last, self.left_out)
        return SparkEngine(shares, log, self.partitions)


class _Extent(NamedTuple):
    events: int
    first: int
    last: int


def _extent(share: Share) -> _Extent:
    time = share.events.time
    return _Extent(len(time), int(time.min()), int(time.max())) if len(time) else _Extent(0, 0, 0)


def _numbering(share: Share) -> tuple[pa.Array, tuple[str, ...], bool]:
    return share.events.items, share.events.actions, share.events.timed


def _by_customer(frame: DataFrame, merged: Mapping[str, str], count: int) -> DataFrame:
    if not merged:
        return frame.repartition(count, "user")
    pairs = frame.sparkSession.createDataFrame(list(merged.items()), "user string, customer string")
    together = frame.join(sql.broadcast(pairs), "user", "left")
    return together.repartition(count, sql.coalesce("customer", "user")).select(frame.columns)


def _guests_apart(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    if "guest" not in table.column_names or not pc.any(table["guest"]).as_py():
        return table, table.slice(0, 0)
    return table.filter(pc.invert(table["guest"])), table.filter(table["guest"])


def _names_in(table: pa.Table) -> _Names:
    known, _ = _guests_apart(table)
    items, actions = (pc.unique(known[name]).cast(pa.large_string()) for name in ("item", "action"))
    return _Names(items, actions, has_orders="order" in table.column_names)


def _all_names(first: _Names, second: _Names) -> _Names:
    return _Names(
        pc.unique(pa.concat_arrays([first.items, second.items])),
        pc.unique(pa.concat_arrays([first.actions, second.actions])),
        first.has_orders or second.has_orders,
    )


def _events(table: pa.Table, names: _Names, timed: bool) -> Events:
    known, guests = _guests_apart(table)
    events = _numbered(known, names, timed)
    return replace(events, guests=_numbered(guests, names, timed)) if len(guests) else events


def _numbered(table: pa.Table, names: _Names, timed: bool) -> Events:
    """Rows of other items or actions, which only guests have, are dropped."""
    user, item, action = (table[name].combine_chunks() for name in ("user", "item", "action"))
    events = Events(
        users=user.dictionary,
        items=names.items,
        actions=tuple(names.actions.to_pylist()),
        user=np.array(user.indices),
        item=positions(item.dictionary, names.items).astype(np.int32)[item.indices.to_numpy()],
        action=positions(action.dictionary, names.actions).astype(np.int8)[action.indices.to_numpy()],
        time=np.array(table["time"]),
        value=None,
        timed=timed,
        order=_orders(table) if names.has_orders else None,
    )
    is_named = (events.item >= 0) & (events.action >= 0)
    return events if is_named.all() else events.where(is_named)


def _orders(table: pa.Table) -> Ints:
    """An empty share's table has only the columns that every log has."""
    return np.array(table["order"] if len(table) else [], np.int64)


def _cause(error: Py4JJavaError) -> str:
    """Our own message if an executor's traceback has one, and otherwise Spark's first line."""
    lines = str(error.java_exception.getMessage()).splitlines()
    ours = (line.partition(": ")[2] for line in lines if line.startswith("indicator."))
    return next(ours, lines[0])
