"""Fit the network by Adam, so that each hit outscores the misses of its query."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from indicator.core.arrays import Floats, lengths_of, offsets_of
from indicator.core.compiled import in_threads
from indicator.model.network import Network
from indicator.training.ranker.examples import KEPT_MISSES, Examples

NETWORKS, WIDTH = 2, 32
"""The ranker is the mean of this many small networks, each from its own seed."""
STEPS, QUERIES_PER_STEP = 900, 96
LEARNING_RATE, WARM_UP = 0.01, 20
PENALTY = 30
"""L2, over the number of queries."""
DROPOUT = 0.2
SMALLEST_SPREAD = 0.6
"""Features are logarithms. One that hardly varies is not blown up."""

Parameters = list[Floats]
"""Linear, hidden, bias and output, as in `Network`."""


def network_for(parts: Sequence[Examples]) -> Network:
    offsets = offsets_of(np.concatenate([lengths_of(part.offsets) for part in parts]))
    features = np.concatenate([part.features for part in parts])
    low, high, mean = features.min(axis=0), features.max(axis=0), features.mean(axis=0, dtype=np.float64)
    features -= mean.astype(np.float32)
    spread = np.maximum(np.sqrt(np.einsum("ij,ij->j", features, features) / len(features)), SMALLEST_SPREAD)
    features /= spread
    examples = Examples(offsets, features, np.concatenate([part.gains for part in parts]))

    linear, hidden, bias, output = zip(*in_threads(partial(_descend, examples), range(NETWORKS)), strict=True)
    wide = np.hstack(hidden) / spread[:, None]
    arrays = (
        low,
        high,
        np.mean(linear, axis=0) / spread,
        wide,
        np.hstack(bias) - mean @ wide,
        np.hstack(output) / NETWORKS,
    )
    return Network(*(array.astype(np.float32) for array in arrays))


def _descend(examples: Examples, seed: int) -> Parameters:
    random = np.random.default_rng(seed)
    size = examples.features.shape[1]
    start = (
        np.zeros(size),
        random.normal(0, size**-0.5, (size, WIDTH)),
        np.zeros(WIDTH),
        random.normal(0, 0.1, WIDTH),
    )
    parameters: Parameters = [array.astype(np.float32) for array in start]
    means, squares = ([np.zeros_like(array) for array in parameters] for _ in range(2))
    # A query is drawn as often as it can add to MAP.
    chances = np.add.reduceat(examples.gains, examples.offsets[:-1], dtype=np.float64).cumsum()
    penalty = PENALTY / len(chances)
    for step in range(1, STEPS + 1):
        queries = chances.searchsorted(random.random(QUERIES_PER_STEP) * chances[-1])
        kept = (random.random((QUERIES_PER_STEP, WIDTH)) > DROPOUT) / np.float32(1 - DROPOUT)
        rate = LEARNING_RATE * min(step / WARM_UP, 1 - (step - 1) / STEPS)
        slopes = gradients(parameters, examples.take(queries), kept.astype(np.float32))
        for array, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            slope += penalty * array
            mean += 0.1 * (slope - mean)
            square += 0.01 * (slope**2 - square)
            array -= rate * (mean / (1 - 0.9**step)) / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return parameters


def gradients(parameters: Parameters, examples: Examples, kept: Floats) -> Parameters:
    """Of the mean over queries and their hits of -log(odds of the hit / (those + the odds of the misses)).

    `kept` multiplies each query's hidden units.
    """
    linear, hidden, bias, output = parameters
    offsets, features, gains = examples
    starts, lengths, is_hit = offsets[:-1], lengths_of(offsets), gains > 0

    def by_query(reduce: np.ufunc, values: Floats) -> Floats:
        return reduce.reduceat(values, starts).repeat(lengths)

    sums = features @ hidden + bias
    gates = kept.repeat(lengths, axis=0) * (sums > 0)
    active = sums * gates
    logits = features @ linear + active @ output
    odds = np.exp(logits - by_query(np.maximum, logits))
    misses = by_query(np.add, odds * ~is_hit) / KEPT_MISSES
    pull = gains / by_query(np.add, gains) / (odds + misses + 1e-20) / len(starts)
    slope = np.where(is_hit, -pull * misses, odds / KEPT_MISSES * by_query(np.add, pull))
    gates *= slope[:, None]
    return [slope @ features, features.T @ gates * output, gates.sum(axis=0) * output, slope @ active]
