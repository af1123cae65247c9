"""The same kernels on Spark. Users' item lists are shuffled; item pairs never are.

The log is split by user into shares. Each share sends a user's list once to every block of item rows
that the user touches, and the kernel then runs on each block. Only counts per item and the kept
indicators come to the driver.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from py4j.protocol import Py4JJavaError
from pyspark import Broadcast, StorageLevel
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql
from scipy.sparse import csr_array, vstack

from indicator.core.arrays import Ints, offsets_of, ranges
from indicator.core.compiled import compiled
from indicator.data.events import Events
from indicator.data.share import Share
from indicator.errors import IndicatorError
from indicator.settings import Settings
from indicator.spark.reading.log import SparkLog, read_log
from indicator.training.engine import Counts, Kernel, Log, Result
from indicator.training.kernels.spans import Spans

EVENTS_PER_SHARE = 2_000_000
EVENTS_PER_BLOCK = 20_000_000
PART_BYTES = 1_000_000


class BlockSpans(NamedTuple):
    """What one share has for one block: its spans, and only the tokens that those cover."""

    tokens: Ints
    rows: Ints
    lengths: Ints
    """How many spans each of the rows has."""
    bounds: Ints


class SparkEngine:
    def __init__(self, source: SparkLog, partitions: int | None = None) -> None:
        self._context = source.frame.sparkSession.sparkContext
        self.log = _describe(source)
        cores = self._context.defaultParallelism
        shares = partitions or max(cores, math.ceil(self.log.events / EVENTS_PER_SHARE))
        self._blocks = partitions or max(cores, math.ceil(self.log.events / EVENTS_PER_BLOCK))
        self._items = self._context.broadcast(pa.array(self.log.items, pa.large_string()))
        pack = partial(_pack_share, self._items, tuple(self.log.actions), self.log.timed)
        packed = source.frame.repartition(shares, "user").mapInArrow(pack, "part binary")
        parts = packed.rdd.map(lambda row: row.part).persist(StorageLevel.DISK_ONLY)
        self._shares = parts.mapPartitions(_unpack_share)

    def narrowed(self, keep: Callable[[Share], Share]) -> Self:
        engine = copy(self)
        engine._shares = self._shares.map(keep)
        return engine

    def total(self, count: Callable[[Share], Counts]) -> Counts:
        return self._shares.map(count).treeReduce(_added, depth=4)

    def collect(self, take: Callable[[Share], Result]) -> list[Result]:
        return self._shares.map(take).collect()

    def rows(self, spans: Callable[[Share], Spans], kernel: Kernel) -> csr_array:
        blocks, items = self._blocks, len(self.log.items)
        pieces = self._shares.flatMap(lambda share: enumerate(_split(spans(share), blocks)))

        def cut(block: int, arrived: Iterable[tuple[int, BlockSpans]]) -> Iterator[csr_array]:
            yield kernel(_join([piece for _, piece in arrived], items), threads=1)[block::blocks]

        parts = pieces.partitionBy(blocks, int).mapPartitionsWithIndex(cut).collect()
        item_order = np.argsort(np.concatenate([np.arange(block, items, blocks) for block in range(blocks)]))
        return vstack(parts, format="csr")[item_order]

    def send(
        self,
        rows: Callable[[Share], Iterable[Result]],
        write: Callable[[Iterable[Result]], None],
        *,
        from_anywhere: bool,
    ) -> None:
        try:
            if from_anywhere:
                self._shares.flatMap(rows).foreachPartition(write)
            else:
                write(self._shares.flatMap(rows).toLocalIterator())
        except Py4JJavaError as error:
            raise IndicatorError(f"The executors could not store the histories: {_cause(error)}") from None


def session() -> SparkSession:
    """The session that spark-submit set up, made quiet unless its options say otherwise."""
    spark = SparkSession.builder.getOrCreate()
    spark.sparkContext.setLogLevel(spark.conf.get("spark.log.level", None) or "WARN")
    return spark


def spark_engine(spark: SparkSession, paths: Sequence[str], settings: Settings) -> SparkEngine:
    return SparkEngine(read_log(spark, paths, settings.input))


def _cause(error: Py4JJavaError) -> str:
    """Our own message if an executor's traceback has one, and otherwise Spark's first line."""
    lines = str(error.java_exception.getMessage()).splitlines()
    ours = (line.partition(": ")[2] for line in lines if line.startswith("indicator."))
    return next(ours, lines[0])


def _describe(source: SparkLog) -> Log:
    per_item = source.frame.groupBy("action", "item").agg(
        sql.count("*").alias("events"), sql.min("time").alias("first"), sql.max("time").alias("last")
    )
    table = per_item.toArrow()
    return Log(
        items=pc.unique(table["item"]).sort().to_pylist(),
        actions=pc.unique(table["action"]).sort().to_pylist(),
        events=pc.sum(table["events"]).as_py(),
        timed=source.timed,
        first_time=pc.min(table["first"]).as_py(),
        last_time=pc.max(table["last"]).as_py(),
        left_out=source.left_out,
    )


def _pack_share(
    items: "Broadcast[pa.Array]", actions: tuple[str, ...], timed: bool, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    arrived = list(batches)
    if not arrived:
        return
    table = pa.Table.from_batches(arrived)
    users = table["user"].cast(pa.large_string()).combine_chunks().dictionary_encode()
    events = Events(
        users=users.dictionary,
        items=items.value,
        actions=actions,
        user=users.indices.to_numpy(),
        item=pc.index_in(table["item"].cast(pa.large_string()), items.value).to_numpy(),
        action=pc.index_in(table["action"], pa.array(actions)).to_numpy(),
        time=table["time"].to_numpy(),
        value=None,
        timed=timed,
    )
    packed = pickle.dumps(Share.of(events))
    # The JVM copies a row several times over, so whole shares would overflow an executor's default heap.
    for start in range(0, len(packed), PART_BYTES):
        yield pa.record_batch({"part": [packed[start : start + PART_BYTES]]})


def _unpack_share(parts: Iterable[bytes]) -> Iterator[Share]:
    if packed := b"".join(parts):
        yield pickle.loads(packed)


def _added(first: Counts, second: Counts) -> Counts:
    return {name: first[name] + second[name] for name in first}


def _split(spans: Spans, blocks: int) -> Iterator[BlockSpans]:
    """Block b has the rows b, b + blocks and so on, which spreads the best-sellers."""
    for block in range(blocks):
        rows = np.arange(block, len(spans.offsets) - 1, blocks, dtype=np.int32)
        first, last = spans.offsets[rows], spans.offsets[rows + 1]
        tokens, bounds = _covered(spans.tokens, spans.bounds[ranges(first, last)])
        yield BlockSpans(tokens, rows[first < last], (last - first)[first < last], bounds)


@compiled
def _covered(tokens: Ints, bounds: Ints) -> tuple[Ints, Ints]:
    """The tokens that lie in any of the spans, and the spans' bounds among those."""
    reach = np.zeros(len(tokens) + 1, np.uint32)
    for start, stop in bounds:
        reach[start] = max(reach[start], stop)
    kept, new_place = np.empty_like(tokens), np.empty_like(reach)
    size = furthest = 0
    for place in range(len(reach)):
        new_place[place] = size
        furthest = max(furthest, reach[place])
        if place < furthest:
            kept[size] = tokens[place]
            size += 1
    return kept[:size], new_place[bounds.ravel()].reshape(bounds.shape)


def _join(pieces: list[BlockSpans], items: int) -> Spans:
    lengths = np.zeros(items, np.int64)
    for piece in pieces:
        lengths[piece.rows] += piece.lengths
    offsets = offsets_of(lengths)
    bounds, free, shift = np.empty((offsets[-1], 2), np.uint32), offsets[:-1].copy(), 0
    for piece in pieces:
        bounds[ranges(free[piece.rows], free[piece.rows] + piece.lengths)] = piece.bounds + shift
        free[piece.rows] += piece.lengths
        shift += len(piece.tokens)
    return Spans(np.concatenate([piece.tokens for piece in pieces]), offsets, bounds)
