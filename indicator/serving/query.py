"""History -> weighted terms. Requests, `batch` and the evaluator all get q from here."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats, Ints
from indicator.model.manifest import Manifest
from indicator.serving.rules import Rules
from indicator.settings import QuerySettings, Window


class Terms(NamedTuple):
    """The part of q that comes from one action."""

    action: int
    """Its position among the model's actions."""
    items: Sequence[str]
    weights: Floats
    """float32, as in Solr."""


class Query(NamedTuple):
    terms: Sequence[Terms]
    excluded: Collection[str]
    rules: Rules = Rules()
    clusters: Sequence[int] | None = None
    """The clusters to search, or None for all."""


def query_of(history: dict[str, dict[str, int]], manifest: Manifest, settings: QuerySettings) -> Query:
    """The query for one history."""
    terms = []
    for number, action in enumerate(manifest.actions):
        times = history.get(action)
        weight = settings.weights.get(action, 1.0)
        if times and weight:
            items = sorted(times, key=times.__getitem__, reverse=True)
            if len(set(times.values())) == len(items):
                weights = _untied(len(items), settings.recent, settings.decay, weight)
            else:
                newest_first = np.array([times[item] for item in items])
                weights = _one_row(newest_first, settings.recent, settings.decay, weight)
            terms.append(Terms(number, items[: len(weights)], weights))
    seen = history.get(manifest.primary, ()) if settings.exclude_seen else ()
    return Query(terms, seen)


def recency_weights(times: Ints, offsets: Ints, recent: Window, decay: float, weight: float) -> Floats:
    """The float32 weight in q of each item of ragged histories, which lie newest first.

    Place r, from 1, is worth weight * r ** -decay up to place `recent`, and nothing after it. Items
    of one moment share the worth of the places that they fill.
    """
    if not len(times):
        return np.empty(0, np.float32)
    lengths = np.diff(offsets)
    places = int(lengths.max()) if recent == "all" else min(recent, int(lengths.max()))
    worth_up_to = np.concatenate(([0], np.cumsum(np.arange(1.0, places + 1) ** -decay)))

    rank = np.arange(len(times)) - np.repeat(offsets[:-1], lengths)
    begins_moment = rank == 0
    begins_moment[1:] |= times[1:] != times[:-1]
    starts = np.flatnonzero(begins_moment)
    sizes = np.diff(starts, append=len(times))
    first = rank[starts]
    shared = worth_up_to[np.minimum(first + sizes, places)] - worth_up_to[np.minimum(first, places)]
    return np.repeat((weight * shared / sizes).astype(np.float32), sizes)


def best_clusters(weights: Floats, routes: Floats, probe: int) -> Ints:
    """The clusters where the terms weigh most. `routes` has a row for each of the weights."""
    promise = np.square(weights, dtype=np.float64) @ routes
    return np.argsort(-promise.astype(np.float32), kind="stable")[:probe]


def _one_row(times: Ints, recent: Window, decay: float, weight: float) -> Floats:
    weights = recency_weights(times, np.array([0, len(times)]), recent, decay, weight)
    return weights[weights > 0]


@lru_cache(maxsize=1024)
def _untied(length: int, recent: Window, decay: float, weight: float) -> Floats:
    return _one_row(np.arange(length, 0, -1), recent, decay, weight)
