"""The immutable model: the only place where training and serving meet."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import orjson
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints, Mask
from indicator.core.vocabulary import DEFAULT_ACTION
from indicator.model.manifest import Manifest, Summary
from indicator.model.network import Network
from indicator.settings import Settings

VECTORS = ("buyers", "offered", "popular", "trending", "cluster", "routes")
BEST_SELLERS = 25
MATRIX_PARTS = ("data", "indices", "indptr")


class Titles(NamedTuple):
    """The catalogue's words at the time of training, by which a later item finds its nearest titles."""

    words: Ints
    """Hashes, sorted."""
    weights: csr_array
    """Positive int32, with the words down and the items across."""


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """score(i) = unit * sum over terms t of q[t] * weights[t, i]."""

    manifest: Manifest
    items: list[str]
    """Every id of every action, sorted. All arrays count items in this order."""
    weights: csr_array
    """W, as positive int32. Row `block * len(items) + j` is history item j, and columns are the hits."""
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

    traits: Ints = field(default_factory=lambda: np.empty((0, 0), np.int16))
    """For the ranker, a row of int16 for each item."""
    network: Network | None = None
    titles: Titles | None = None

    def best_sellers(self) -> Ints:
        """The items that sell most now, best first. They are always among the ranker's candidates."""
        is_sold = self.buyers > 0
        best = np.argsort(-self.trending * is_sold, kind="stable")[:BEST_SELLERS]
        return best[is_sold[best]].astype(np.int32)

    def __repr__(self) -> str:
        summary = self.manifest.summary
        return f"<Model: {summary.items:,} items, {summary.indicators:,} indicators>"

    @classmethod
    def empty(cls, settings: Settings | None = None) -> Self:
        """The model of a shop with no events. It serves backfill from the catalogue."""
        settings = settings or Settings()
        primary = settings.training.primary or DEFAULT_ACTION
        summary = Summary(
            events=0, users=0, items=0, indicators=0, left_out={}, capped_users=0, capped_items=0
        )
        manifest = Manifest(
            primary=primary,
            actions=(primary,),
            unit=1.0,
            clusters=1,
            summary=summary,
            training=settings.training,
            query=settings.served_query,
        )
        return cls(
            manifest=manifest,
            items=[],
            weights=csr_array((0, 0), dtype=np.int32),
            scores={primary: csr_array((0, 0))},
            buyers=np.empty(0, np.int64),
            offered=np.empty(0, bool),
            popular=np.empty(0, np.float32),
            trending=np.empty(0, np.float32),
            cluster=np.empty(0, np.int32),
            routes=np.empty((0, 1), np.float32),
        )

    def save(self, folder: Path) -> None:
        """Write plain arrays and JSON into an existing folder."""
        (folder / "items.json").write_bytes(orjson.dumps(self.items))
        arrays = {name: getattr(self, name) for name in VECTORS}
        if self.network:
            arrays["traits"] = self.traits
            arrays |= {f"network.{name}": array for name, array in self.network._asdict().items()}
        matrices = {"weights": self.weights}
        matrices |= {f"scores{n}": self.scores[action] for n, action in enumerate(self.manifest.actions)}
        if self.titles:
            arrays["words"], matrices["titles"] = self.titles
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
        arrays = {name: array(name) for name in VECTORS}
        if manifest.has_ranker:
            arrays["traits"] = array("traits")
            arrays["network"] = Network(*(array(f"network.{name}") for name in Network._fields))
        if manifest.has_titles:
            arrays["titles"] = Titles(array("words"), matrix("titles"))
        return cls(manifest, items, matrix("weights"), scores, **arrays)
