"""Balanced clusters of related items, for selective search."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from scipy.cluster.vq import kmeans2, vq
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

from indicator.core.arrays import Floats, Ints, Mask
from indicator.core.compiled import compiled
from indicator.errors import IndicatorError

DIMENSIONS = 32
LARGEST_OVER_MEAN = 1.2
SAMPLE_PER_CLUSTER = 500
RESTARTS = 8


def clustered(weights: csr_array, primary: int, offered: Mask, clusters: int) -> tuple[Ints, Floats]:
    """Each item's cluster, and the routes to them. `primary` is the position of that action's block."""
    cluster = _cluster_items(_related(weights, [primary]), offered, clusters)
    return cluster, routes_of(weights, [primary], cluster, clusters)


def routes_of(weights: csr_array, excluding: Sequence[int], cluster: Ints, clusters: int) -> Floats:
    """Terms down, clusters across: the sum of the squared weights. See `_related` for `excluding`."""
    items = np.arange(len(cluster))
    membership = csr_array((np.ones(len(cluster)), (items, cluster)), (len(cluster), clusters))
    squares = _related(weights, excluding).astype(np.float64).power(2)
    routes: Floats = (squares @ membership).astype(np.float32).toarray()
    return routes


def _related(weights: csr_array, excluding: Sequence[int]) -> csr_array:
    """W less these blocks' diagonals. A query excludes those items, so they must not draw it anywhere."""
    entries = weights.tocoo()
    block, item = np.divmod(entries.row, weights.shape[1])
    kept = (item != entries.col) | ~np.isin(block, excluding)
    return csr_array((entries.data[kept], (entries.row[kept], entries.col[kept])), weights.shape)


def _cluster_items(weights: csr_array, offered: Mask, clusters: int) -> Ints:
    """k-means over an SVD of the items' indicators, with no cluster over 1.2 times the mean size.

    `weights` has terms down and items across. Items with no indicators fill the smallest clusters.
    """
    linked = np.flatnonzero(offered & (np.bincount(weights.indices, minlength=len(offered)) > 0))
    if len(linked) <= max(clusters, 2):
        raise IndicatorError(f"Only {len(linked)} items have indicators: too few for --clusters {clusters}.")
    random = np.random.default_rng(0)
    points = _embed(weights.T.tocsr()[linked].astype(np.float32), random)
    sample = points[random.permutation(len(points))[: SAMPLE_PER_CLUSTER * clusters]]
    with warnings.catch_warnings(action="ignore"):  # an empty cluster is filled below
        tries = [kmeans2(sample, clusters, iter=15, minit="++", rng=random)[0] for _ in range(RESTARTS)]
    centres = min(tries, key=lambda centres: float(np.square(vq(sample, centres)[1]).sum()))

    mean = offered.sum() / clusters
    capacity = max(math.ceil(mean), math.floor(LARGEST_OVER_MEAN * mean))
    closeness = points @ _unit_rows(centres).T
    surest_first = np.argsort(-closeness.max(axis=1), kind="stable")
    return _assign(linked[surest_first], closeness[surest_first], offered, capacity)


def _embed(rows: csr_array, random: np.random.Generator) -> Floats:
    lengths = np.sqrt(rows.power(2).sum(axis=1))
    unit_rows = csr_array(rows.multiply(1 / lengths[:, None]))
    left, strengths, _ = svds(unit_rows, min(DIMENSIONS, min(rows.shape) - 1), tol=1e-2, rng=random)
    return _unit_rows(left * strengths)


def _unit_rows(points: Floats) -> Floats:
    scaled: Floats = points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)
    return scaled


@compiled
def _assign(linked: Ints, closeness: Floats, offered: Mask, capacity: int) -> Ints:
    cluster = np.full(len(offered), -1, np.int32)
    sizes = np.zeros(closeness.shape[1], np.int64)
    for place, item in enumerate(linked):
        cluster[item] = np.argmax(np.where(sizes < capacity, closeness[place], -np.inf))
        sizes[cluster[item]] += 1
    for item in np.flatnonzero(offered & (cluster < 0)):
        cluster[item] = np.argmin(sizes)
        sizes[cluster[item]] += 1
    return np.maximum(cluster, np.int32(0))
