"""The immutable model: the only place where training and serving meet."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import orjson
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints, Mask
from indicator.model.manifest import Manifest

VECTORS = ("buyers", "offered", "popular", "trending", "cluster", "routes")
MATRIX_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """score(i) = unit * sum over terms t of q[t] * weights[t, i]."""

    manifest: Manifest
    items: list[str]
    """Every id of every action, sorted. All arrays count items in this order."""
    weights: csr_array
    """W, as positive int32. Row `action * len(items) + j` is history item j, and columns are the hits."""
    scores: Mapping[str, csr_array]
    """Raw LLR by action: recommended items down, history items across."""
    buyers: Ints
    """The users who did the primary action on each item."""
    offered: Mask
    """Which ids can be recommended. The others are only terms, such as categories."""
    popular: Floats
    trending: Floats
    """The two orders of backfill: one more than a count of users, so that boosts move unsold items too."""
    cluster: Ints
    routes: Floats
    """Terms down, clusters across: the sum of the squared weights. Empty without clusters."""

    def __repr__(self) -> str:
        summary = self.manifest.summary
        return f"<Model: {summary.items:,} items, {summary.indicators:,} indicators>"

    def save(self, folder: Path) -> None:
        """Write plain arrays and JSON into an existing folder."""
        (folder / "items.json").write_bytes(orjson.dumps(self.items))
        arrays = {name: getattr(self, name) for name in VECTORS}
        matrices = {"weights": self.weights}
        matrices |= {f"scores{n}": self.scores[action] for n, action in enumerate(self.manifest.actions)}
        for name, matrix in matrices.items():
            arrays |= {f"{name}.{part}": getattr(matrix, part) for part in MATRIX_PARTS}
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)

    @classmethod
    def load(cls, folder: Path, manifest: Manifest, *, mapped: bool) -> Self:
        """Read what `save` wrote. Mapped arrays are read on demand, and shared between processes."""
        items = orjson.loads((folder / "items.json").read_bytes())

        def array(name: str) -> Any:
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="c" if mapped else None))

        def matrix(name: str) -> csr_array:
            data, indices, offsets = (array(f"{name}.{part}") for part in MATRIX_PARTS)
            return csr_array((data, indices, offsets), (len(offsets) - 1, len(items)))

        scores = {action: matrix(f"scores{n}") for n, action in enumerate(manifest.actions)}
        return cls(manifest, items, matrix("weights"), scores, **{name: array(name) for name in VECTORS})
