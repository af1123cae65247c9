"""A log on Spark, split by customer into shares of arrays."""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from py4j.protocol import Py4JJavaError
from pyspark import RDD, Broadcast, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as sql

from indicator.data.events import Events
from indicator.data.share import Share
from indicator.errors import IndicatorError
from indicator.settings import Settings
from indicator.spark.engine import SparkEngine
from indicator.spark.reading.log import SparkLog, read_log
from indicator.targets.histories.amendments import NOTHING_LEFT, positions
from indicator.training.engine import Log, Result

EVENTS_PER_SHARE = 2_000_000
PART_BYTES = 1_000_000
NO_ROWS = pa.schema({"user": "string", "item": "string", "action": "string", "time": "int64"}).empty_table()


def read_on_spark(
    spark: SparkSession, paths: Sequence[str], settings: Settings, merged: Mapping[str, str]
) -> "SparkShares":
    return SparkShares.of(read_log(spark, paths, settings.input), merged)


class _Names(NamedTuple):
    items: pa.Array
    actions: pa.Array


@dataclass(frozen=True)
class SparkShares:
    """See `workflows.shares.Shares`. Each partition holds one share, which may be empty."""

    shares: "RDD[Events]"
    left_out: Mapping[str, int]
    partitions: int | None

    @classmethod
    def of(cls, source: SparkLog, merged: Mapping[str, str], partitions: int | None = None) -> Self:
        frame = source.frame
        cores = frame.sparkSession.sparkContext.defaultParallelism
        count = partitions or max(cores, math.ceil(frame.count() / EVENTS_PER_SHARE))
        packed = _by_customer(frame, merged, count).mapInArrow(_pack, "part binary")
        unnumbered = _stored(packed.rdd.map(lambda row: bytes(row.part)))
        found = unnumbered.map(_names_in).treeReduce(_all_names, depth=4)
        names = unnumbered.context.broadcast(_Names(found.items.sort(), found.actions.sort()))
        return cls(unnumbered.map(partial(_events, names, source.timed)), source.left_out, partitions)

    def collect(self, take: Callable[[Events], Result]) -> list[Result]:
        return self.shares.map(take).collect()

    def changed(self, change: Callable[[Events], Events]) -> Self:
        return replace(self, shares=self.shares.map(change))

    def dealt(self, deal: Callable[[Events, int, int], Events]) -> Self:
        count = self.shares.getNumPartitions()

        def change(number: int, shares: Iterable[Events]) -> Iterator[Events]:
            return (deal(share, number, count) for share in shares)

        return replace(self, shares=self.shares.mapPartitionsWithIndex(change))

    def send(
        self,
        rows: Callable[[Events], Iterable[Result]],
        write: Callable[[Iterable[Result]], None],
        *,
        from_anywhere: bool,
    ) -> None:
        try:
            if from_anywhere:
                self.shares.flatMap(rows).foreachPartition(write)
            else:
                write(self.shares.flatMap(rows).toLocalIterator(prefetchPartitions=True))
        except Py4JJavaError as error:
            raise IndicatorError(f"The executors could not store the histories: {_cause(error)}") from None

    def engine(self) -> SparkEngine:
        shares: RDD[Share] = _stored(self.shares.map(Share.of).flatMap(_parts))
        extents = shares.mapPartitionsWithIndex(_extent).collect()
        items, actions, timed = extents[0].numbering
        filled = [extent for extent in extents if extent.events]
        if not filled:
            raise IndicatorError(NOTHING_LEFT)
        first, last = min(extent.first for extent in filled), max(extent.last for extent in filled)
        events = sum(extent.events for extent in filled)
        log = Log(items.to_pylist(), actions, events, timed, first, last, self.left_out)
        return SparkEngine(shares, log, self.partitions)


class _Extent(NamedTuple):
    events: int
    first: int
    last: int
    numbering: Any
    """Items, actions and whether there are times. All shares have the same, so only the first says."""


def _extent(number: int, shares: Iterable[Share]) -> Iterator[_Extent]:
    for share in shares:
        events = share.events
        first, last = (int(events.time.min()), int(events.time.max())) if len(events) else (0, 0)
        yield _Extent(
            len(events), first, last, None if number else (events.items, events.actions, events.timed)
        )


def _by_customer(frame: DataFrame, merged: Mapping[str, str], count: int) -> DataFrame:
    if not merged:
        return frame.repartition(count, "user")
    pairs = frame.sparkSession.createDataFrame(list(merged.items()), "user string, customer string")
    together = frame.join(sql.broadcast(pairs), "user", "left")
    return together.repartition(count, sql.coalesce("customer", "user")).select(frame.columns)


def _pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One table of the partition's rows, with each distinct text kept once."""
    arrived = list(batches)
    table = pa.Table.from_batches(arrived) if arrived else NO_ROWS
    for name in "user", "item", "action":
        coded = table[name].cast(pa.large_string()).combine_chunks().dictionary_encode()
        table = table.set_column(table.column_names.index(name), name, coded)
    for part in _parts(table.combine_chunks()):
        yield pa.record_batch({"part": [part]})


def _guests_apart(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    if "guest" not in table.column_names or not pc.any(table["guest"]).as_py():
        return table, table.slice(0, 0)
    return table.filter(pc.invert(table["guest"])), table.filter(table["guest"])


def _names_in(table: pa.Table) -> _Names:
    known, _ = _guests_apart(table)
    return _Names(*(pc.unique(known[name]).cast(pa.large_string()) for name in ("item", "action")))


def _all_names(first: _Names, second: _Names) -> _Names:
    return _Names(*(pc.unique(pa.concat_arrays(both)) for both in zip(first, second, strict=True)))


def _events(names: "Broadcast[_Names]", timed: bool, table: pa.Table) -> Events:
    known, guests = _guests_apart(table)
    events = _numbered(known, names.value, timed)
    return replace(events, guests=_numbered(guests, names.value, timed)) if len(guests) else events


def _numbered(table: pa.Table, names: _Names, timed: bool) -> Events:
    """Rows of other items or actions, which only guests have, are dropped."""
    user, item, action = (table[name].combine_chunks() for name in ("user", "item", "action"))
    events = Events(
        users=user.dictionary,
        items=names.items,
        actions=tuple(names.actions.to_pylist()),
        user=user.indices.to_numpy(),
        item=positions(item.dictionary, names.items).astype(np.int32)[item.indices.to_numpy()],
        action=positions(action.dictionary, names.actions).astype(np.int8)[action.indices.to_numpy()],
        time=table["time"].to_numpy(),
        value=None,
        timed=timed,
        order=table["order"].to_numpy() if "order" in table.column_names else None,
    )
    is_named = (events.item >= 0) & (events.action >= 0)
    return events if is_named.all() else events.where(is_named)


def _stored(parts: "RDD[bytes]") -> "RDD[Any]":
    return parts.persist(StorageLevel.DISK_ONLY).mapPartitions(lambda found: [pickle.loads(b"".join(found))])


def _parts(value: object) -> Iterator[bytes]:
    """The JVM copies a row several times over, so whole shares would overflow an executor's default heap."""
    packed = pickle.dumps(value)
    return (packed[start : start + PART_BYTES] for start in range(0, len(packed), PART_BYTES))


def _cause(error: Py4JJavaError) -> str:
    """Our own message if an executor's traceback has one, and otherwise Spark's first line."""
    lines = str(error.java_exception.getMessage()).splitlines()
    ours = (line.partition(": ")[2] for line in lines if line.startswith("indicator."))
    return next(ours, lines[0])
