"""The same kernels on Spark. Users' item lists are shuffled; item pairs never are.

The log is split by user into shares. Each share sends a user's list once to every block of item rows
that the user touches, and the kernel then runs on each block. Only counts per item and the kept
indicators come to the driver.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from typing import NamedTuple, Self

import numpy as np
from pyspark import RDD
from scipy.sparse import csr_array, vstack

from indicator.core.arrays import Ints, offsets_of, ranges
from indicator.core.compiled import compiled
from indicator.data.share import Share
from indicator.spark.kept import Kept
from indicator.training.engine import Counts, Kernel, Log
from indicator.training.kernels.spans import Spans

EVENTS_PER_BLOCK = 20_000_000


class BlockSpans(NamedTuple):
    """What one share has for one block: its spans, and only the tokens that those cover."""

    tokens: Ints
    rows: Ints
    lengths: Ints
    """How many spans each of the rows has."""
    bounds: Ints


class SparkEngine:
    def __init__(self, shares: Kept[Share], log: Log, blocks: int | None = None) -> None:
        self.log = log
        self._shares = shares
        cores = shares.context.defaultParallelism
        self._blocks = blocks or max(cores, math.ceil(log.events / EVENTS_PER_BLOCK))

    def narrowed(self, keep: Callable[[Share], Share]) -> Self:
        engine = copy(self)
        engine._shares = self._shares.then(lambda share, _: keep(share), is_dear=_has_other_events)
        return engine

    def total(self, count: Callable[[Share], Counts]) -> Counts:
        return self._shares.reduce(count, _added)

    def collect[Result](self, take: Callable[[Share], Result]) -> list[Result]:
        return self._shares.collect(take)

    def rows(self, spans: Callable[[Share], Spans], kernel: Kernel) -> csr_array:
        blocks, items = self._blocks, len(self.log.items)

        def split(share: Share | None) -> Iterable[tuple[int, BlockSpans | None]]:
            return enumerate([None] * blocks if share is None else _split(spans(share), blocks))

        def cut(block: int, arrived: Iterable[tuple[int, BlockSpans | None]]) -> Iterator[csr_array]:
            sent = [piece for _, piece in arrived]
            pieces = [piece for piece in sent if piece is not None]
            if len(pieces) == len(sent):
                yield kernel(_join(pieces, items), threads=1)[block::blocks]

        def job(shares: RDD[Share | None]) -> list[csr_array] | None:
            parts = shares.flatMap(split).partitionBy(blocks, int).mapPartitionsWithIndex(cut).collect()
            return parts if len(parts) == blocks else None

        item_order = np.argsort(np.concatenate([np.arange(block, items, blocks) for block in range(blocks)]))
        return vstack(self._shares.run(job), format="csr")[item_order]


def _has_other_events(share: Share, narrowed: Share) -> bool:
    """Then its timelines had to be built anew."""
    return narrowed.events is not share.events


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
