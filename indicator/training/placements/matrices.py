"""Row-wise work on sparse matrices, and on the blocks of W."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, vstack

from indicator.core.arrays import Floats, Mask, kept_offsets, lengths_of, rows_of
from indicator.model.manifest import Placement
from indicator.model.model import Model
from indicator.training.rounding import TOTAL_OF_A_PLACEMENT, rounded

ENTRIES = 40
"""In a row of a placement's block. Each costs training time, memory and room in Solr's index."""


def block_of(model: Model, block: int) -> csr_array:
    size = len(model.items)
    return model.weights[block * size : (block + 1) * size].astype(np.float32)


def scaled_rows(matrix: csr_array, row_factors: Floats | Mask) -> csr_array:
    """Each row times its factor. A row whose factor is 0 becomes empty."""
    values = matrix.data * row_factors.astype(np.float32).repeat(lengths_of(matrix.indptr))
    scaled = csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
    return scaled if row_factors.all() else where(scaled, values > 0)


def where(matrix: csr_array, keep: Mask) -> csr_array:
    offsets = kept_offsets(matrix.indptr, keep).astype(matrix.indptr.dtype)
    return csr_array((matrix.data[keep], matrix.indices[keep], offsets), matrix.shape)


def off_diagonal(matrix: csr_array) -> csr_array:
    return where(matrix, matrix.indices != rows_of(matrix.indptr))


def row_maxima(matrix: csr_array) -> Floats:
    maxima = np.zeros(matrix.shape[0], np.float32)
    is_filled = lengths_of(matrix.indptr) > 0
    maxima[is_filled] = np.maximum.reduceat(matrix.data, matrix.indptr[:-1][is_filled])
    return maxima


def evened(matrix: csr_array) -> csr_array:
    """Each row over its largest entry."""
    return scaled_rows(matrix, 1 / np.maximum(row_maxima(matrix), 1e-30))


def whole(matrix: csr_array, scale: float | None = None) -> csr_array:
    """A copy of the matrix times `scale`, or as much as Solr allows, as whole numbers from 1."""
    copy = csr_array((matrix.data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)
    return rounded(copy, TOTAL_OF_A_PLACEMENT, None if scale is None else 1 / scale)[0]


def with_blocks(model: Model, blocks: Sequence[csr_array], placements: Sequence[Placement]) -> Model:
    """The model with this W: the actions' blocks, then one for each of the placements."""
    manifest = model.manifest.model_copy(update={"placements": tuple(placements)})
    model = replace(model, manifest=manifest, weights=vstack(blocks, format="csr"))
    if manifest.clusters == 1:
        return model
    from indicator.training.clusters import routes_of  # SciPy's clustering takes a while to load

    excluding = [manifest.block_of(()), *range(len(manifest.actions), manifest.blocks)]
    return replace(model, routes=routes_of(model.weights, excluding, model.cluster, manifest.clusters))
