"""Histories -> q, and the clusters to search."""

from functools import lru_cache

import numpy as np

from indicator.core.arrays import Floats, Ints, Mask, Ragged, lengths_of, rows_of
from indicator.data.histories import SHORT_LIST, Histories
from indicator.model.manifest import Manifest
from indicator.serving.index import Index, Terms
from indicator.settings import QuerySettings, Window


def windowed(
    histories: Histories, manifest: Manifest, settings: QuerySettings, only_block: int | None = None
) -> tuple[Histories, Terms]:
    """The histories cut to `recent`, and a term for each item that is left.

    An action that the model has not seen counts as the primary one.
    """
    actions = histories.actions
    blocks = _blocks(actions, manifest.actions, manifest.primary) if only_block is None else (only_block,)
    weights = (1.0,) * len(actions)
    if settings.weights:
        weights = tuple(settings.weights.get(action, 1.0) for action in actions)
    if histories.timed or histories.queries > 1 or len(histories.item) > SHORT_LIST:
        block, weight, used = _weighed(
            histories.offsets, histories.time, blocks, weights, settings.recent, settings.decay
        )
    else:
        block, weight, used = _weighed_list(
            histories.offsets.tobytes(), blocks, weights, settings.recent, settings.decay
        )
    if used is not None:
        histories = histories.where(used)
    return histories, Terms(histories.query_offsets, block, histories.item, weight)


def seen(histories: Histories, manifest: Manifest, settings: QuerySettings) -> Ragged:
    """What `exclude_seen` leaves out."""
    return histories.items_of(seen_actions(manifest, settings))


def seen_actions(manifest: Manifest, settings: QuerySettings) -> tuple[str, ...]:
    named = settings.exclude_seen
    if isinstance(named, bool):
        return (manifest.primary,) if named else ()
    return manifest.own_names(named)


def probed(index: Index, terms: Terms, probe: int | None) -> Mask | None:
    """Queries down, clusters across: the `probe` clusters where each query's terms weigh most."""
    if probe is None or probe >= (clusters := index.generation.manifest.clusters):
        return None
    promise = np.zeros((len(terms.offsets) - 1, clusters))
    np.add.at(
        promise,
        rows_of(terms.offsets),
        np.square(terms.weight, dtype=np.float64)[:, None] * index.routes(terms),
    )
    order = np.argsort(-promise.astype(np.float32), axis=1, kind="stable")
    return order.argsort(axis=1) < probe


def places(times: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """For each item of rows that lie newest first: the places, from 0, where its moment starts and stops."""
    row_start = offsets[:-1].repeat(lengths_of(offsets))
    begins = np.ones(len(times) + 1, bool)
    np.not_equal(times[1:], times[:-1], out=begins[1:-1])
    begins[offsets] = True
    edges = begins.nonzero()[0]
    sizes = lengths_of(edges)
    return edges[:-1].repeat(sizes) - row_start, edges[1:].repeat(sizes) - row_start


def recency_weights(starts: Ints, stops: Ints, recent: Window, decays: tuple[float, ...]) -> Floats:
    """Items down, decays across. Place r, from 1, is worth r ** -decay up to place `recent`, then 0.

    Items of one moment share the worth of the places that they fill.

    >>> starts, stops = places(np.array([9, 5, 5, 1]), np.array([0, 4]))
    >>> recency_weights(starts, stops, recent=2, decays=(1,)).ravel().tolist()
    [1.0, 0.25, 0.25, 0.0]
    """
    worth_up_to = _worth_up_to(1 << int(stops.max(initial=1)).bit_length(), recent, decays)
    return (worth_up_to.take(stops, axis=0) - worth_up_to.take(starts, axis=0)) / (stops - starts)[:, None]


@lru_cache(256)
def _blocks(actions: tuple[str, ...], known: tuple[str, ...], primary: str) -> tuple[int, ...]:
    return tuple(known.index(action if action in known else primary) for action in actions)


@lru_cache(256)
def _worth_up_to(size: int, recent: Window, decays: tuple[float, ...]) -> Floats:
    worth = np.zeros((size + 1, len(decays)))
    worth[1:] = np.arange(1.0, size + 1)[:, None] ** -np.array(decays)
    if recent != "all":
        worth[recent + 1 :] = 0
    return worth.cumsum(axis=0)


def _weighed(
    offsets: Ints,
    times: Ints,
    blocks: tuple[int, ...],
    weights: tuple[float, ...],
    recent: Window,
    decay: float,
) -> tuple[Ints, Floats, Mask | None]:
    """The block and weight of each item that counts, and which items those are unless all do."""
    worth = recency_weights(*places(times, offsets), recent, (decay,))[:, 0]
    action = rows_of(offsets) % len(blocks) if len(blocks) > 1 else np.zeros(len(times), np.intp)
    block = np.array(blocks, np.int32).take(action)
    weight = (worth * np.array(weights).take(action)).astype(np.float32)
    used = weight > 0
    return (block, weight, None) if used.all() else (block[used], weight[used], used)


@lru_cache(2048)
def _weighed_list(
    packed_offsets: bytes, blocks: tuple[int, ...], weights: tuple[float, ...], recent: Window, decay: float
) -> tuple[Ints, Floats, Mask | None]:
    """With no two items at one moment, the weights follow from the lengths alone."""
    offsets = np.frombuffer(packed_offsets, np.int64)
    return _weighed(offsets, -np.arange(offsets[-1]), blocks, weights, recent, decay)
