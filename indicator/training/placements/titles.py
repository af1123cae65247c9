"""Which items have titles and categories alike: the cosine of their words, weighed by rarity."""

from array import array
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints, Mask, lengths_of, offsets_of, rows_of
from indicator.data.words import are_categories
from indicator.model.model import Titles
from indicator.training.kernels.products import top_products
from indicator.training.kernels.selection import in_order
from indicator.training.placements.matrices import scaled_rows, where, whole

WINDOW = 400
"""Of the items that have a common word, each is compared with only this many, near it in the alphabet."""
LEAST_COSINE = 0.1


class Vectors:
    """Items down, words across. A row has the length 1."""

    def __init__(self, words: Iterable[set[int]], titles: Sequence[str]) -> None:
        flat, lengths = array("I"), array("q")
        for own in words:
            flat.extend(sorted(own))
            lengths.append(len(own))
        self._words, column, items = np.unique(flat, return_inverse=True, return_counts=True)
        self._rarity = np.sqrt(np.log((np.count_nonzero(lengths) + 1) / items), dtype=np.float32)
        shape = len(lengths), len(self._words)
        rows = csr_array(
            (self._rarity[column], column.astype(np.int32), offsets_of(np.array(lengths))), shape
        )
        # A value that one item alone has is a link, a barcode or the like.
        rows = where(rows, ~(are_categories(self._words) & (items == 1))[column])
        norms = np.sqrt(np.bincount(rows_of(rows.indptr), np.square(rows.data), len(lengths)))
        self._rows = scaled_rows(rows, 1 / np.maximum(norms, 1e-9))
        self._alphabet: Ints = np.array(sorted(range(len(titles)), key=titles.__getitem__), np.int32)
        self.has_words = lengths_of(rows.indptr) > 0

    def nearest(self, of: Mask, among: Floats, k: int) -> csr_array:
        """Entry (j, i) is the cosine times among[i], for the k largest in each chosen row."""
        order = self._alphabet
        rows = self._rows[order]
        postings = scaled_rows(rows, among[order]).T.tocsr()
        found = top_products(scaled_rows(rows, of[order]), postings, k, window=WINDOW)
        found = csr_array((found.data, order[found.indices], found.indptr), found.shape)[order.argsort()]
        return in_order(where(found, found.data >= LEAST_COSINE * among[found.indices]))

    def for_requests(self) -> Titles:
        """The sum of an item's weights for some words is in proportion to its cosine with them."""
        by_word = scaled_rows(self._rows.T.tocsr(), self._rarity)
        return Titles(self._words, whole(by_word, scale=10_000))
