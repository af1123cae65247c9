"""The ranker's learned arrays, and the layout of the traits that it reads."""

from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats

VECTORS, DIMENSIONS, PERIODS = 2, 40, 16
AS_HISTORY = slice(-VECTORS * DIMENSIONS, None)
AS_CANDIDATE = slice(2 * AS_HISTORY.start, AS_HISTORY.start)
BY_PERIOD = slice(AS_CANDIDATE.start - PERIODS, AS_CANDIDATE.start)
"""The end of an item's row of `Model.traits`: its share of each period's events, and its vectors."""
OWN_TRAITS, TASTE = slice(1, BY_PERIOD.start), slice(1, 7)
"""The traits that the network reads as they are, and those whose mean over a history describes its user."""
TRAIT_UNIT = np.float32(2**-10)
"""What a 1 in `Model.traits` stands for."""
ROWS_PER_PRODUCT = 24


class Network(NamedTuple):
    """logit(x) = x . linear + relu(x hidden + bias) . output, with x held within what the fit saw."""

    low: Floats
    high: Floats
    linear: Floats
    hidden: Floats
    bias: Floats
    output: Floats

    def logits(self, features: Floats) -> Floats:
        """`features` has the candidates down."""
        count, size = features.shape
        # BLAS would spread one larger product over threads, which on a busy server costs milliseconds.
        blocks = np.zeros((-(-count // ROWS_PER_PRODUCT), ROWS_PER_PRODUCT, size), np.float32)
        held = np.maximum(features, self.low, out=blocks.reshape(-1, size)[:count])
        np.minimum(held, self.high, out=held)
        active = blocks @ self.hidden
        active += self.bias
        logits: Floats = blocks @ self.linear + np.maximum(active, 0, out=active) @ self.output
        return logits.ravel()[:count]
