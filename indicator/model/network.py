"""The ranker's learned arrays, and the compact form of the signals that it reads."""

from typing import NamedTuple

import numpy as np

from indicator.core.arrays import Floats, Ints

VECTORS, DIMENSIONS = 2, 48
"""An item's vectors end its row of `Model.traits`."""
TASTE = slice(1, 7)
"""The traits whose mean over a history describes its user."""
ROWS_PER_PRODUCT = 24
SIGNALS = 4
"""The bytes in a row of `Model.signals`."""
STEPS_PER_OCTAVE, BYTE_OF_ONE = 12, 180
SIGNAL_VALUES = np.append(0, 2 ** ((np.arange(1, 256) - BYTE_OF_ONE) / STEPS_PER_OCTAVE)).astype(np.float32)
"""What each byte of `Model.signals` stands for: 0, then a logarithmic scale from 0.00003 to 76."""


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


def as_bytes(signal: Floats) -> Ints:
    """The nearest of `SIGNAL_VALUES`."""
    steps = np.log2(np.maximum(signal, np.float32(1e-9))) * STEPS_PER_OCTAVE + BYTE_OF_ONE
    rounded: Ints = np.rint(steps).clip(0, 255).astype(np.uint8)
    return rounded
