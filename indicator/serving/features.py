"""What the ranker knows of each candidate."""

import numpy as np

from indicator.core.arrays import Floats, Ragged
from indicator.data.histories import Histories
from indicator.serving.index import Index, Terms
from indicator.settings import QuerySettings


class Profiles:
    def __init__(self, index: Index, histories: Histories, terms: Terms, settings: QuerySettings) -> None:
        self._index, self._terms = index, terms
        self.is_known = np.diff(terms.offsets) > 0

    def own_items(self) -> Ragged:
        return Ragged(self._terms.offsets, self._terms.item)

    def features(self, items: Ragged) -> Floats:
        sums = self._index.link_sums(self._terms, self._terms.weight[:, None].astype(np.float64), items)
        return np.log1p(sums[:, 0]).astype(np.float32)
