"""Give items with few or no events the neighbours of the items whose titles are nearest."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, vstack

from indicator.core.arrays import Floats, Ints, interleaved, lengths_of, offsets_of, rows_of
from indicator.core.vocabulary import Items
from indicator.data.words import NEAREST_TITLES, TITLE, TITLE_SHARPNESS, has_text, words_of
from indicator.model.model import Model
from indicator.training.kernels.products import top_products
from indicator.training.kernels.selection import in_order
from indicator.training.placements.matrices import (
    ENTRIES,
    block_of,
    evened,
    off_diagonal,
    row_maxima,
    scaled_rows,
    where,
    whole,
    with_blocks,
)
from indicator.training.placements.titles import Vectors
from indicator.training.placements.variants import products_in

log = logging.getLogger(__name__)

EVEN_BUYERS, ENOUGH_BUYERS = 10, 40
"""With the first many buyers, an item's events count as much as its title. With the second, they alone do."""
MOST_FROM_TITLE = 0.7
NEW_BUYERS = 3
"""An item with fewer joins the `similar` lists of its nearest titles."""
OWN_WEIGHT = 3.0
"""The diagonal of `similar`. An item that stands in for a later one gets this, beside its neighbours."""
NEWCOMERS_PER_LIST, FIRST_NEWCOMER_PLACE, LAST_NEWCOMER_PLACE = 2, 2, 10
"""How many new items join another's `similar` list, and the places from 0 for a cosine of 1 and of 0."""
LEAST_LENDER = 0.02
"""Against the best lender. Fainter ones only cost time."""
BORROWED_ENTRIES, BORROWED_WEIGHT = 20, 0.5


def with_titles(model: Model, catalogue: Items) -> Model:
    """The model, with what the catalogue's titles and categories add. A plain model stays as it is."""
    training = model.manifest.training
    if training.plain or model.titles is not None:
        return model
    if training.group_by:
        catalogue = products_in(catalogue, training.group_by)
    described = [item for item, properties in catalogue.items() if has_text(properties)]
    if not described:
        return model
    log.info("Comparing the titles of %s items", f"{len(described):,}")
    model = _renumbered(model, sorted({*model.items, *described}))
    properties = [catalogue.get(item, {}) for item in model.items]
    vectors = Vectors(map(words_of, properties), [str(own.get(TITLE, "")).casefold() for own in properties])
    manifest = model.manifest.model_copy(update={"has_titles": True})
    offered = model.offered | vectors.has_words
    model = replace(model, manifest=manifest, offered=offered, titles=vectors.for_requests())

    from_title = np.minimum(EVEN_BUYERS / (EVEN_BUYERS + model.buyers), MOST_FROM_TITLE)
    from_title *= model.buyers < ENOUGH_BUYERS
    is_thin = from_title > 0
    near = vectors.nearest(is_thin, np.ones(len(is_thin)), NEAREST_TITLES)
    trust = (1 - from_title) * (model.buyers > 0)
    lenders = vectors.nearest(is_thin, trust ** (1 / TITLE_SHARPNESS), NEAREST_TITLES)
    model = _like_nearest(model, _nearest(lenders))
    lenders = evened(lenders.power(TITLE_SHARPNESS))
    lenders = where(lenders, lenders.data >= LEAST_LENDER)

    actions = (block_of(model, block) for block in range(len(manifest.actions)))
    borrowed = vstack([_borrowed(own, lenders) for own in actions], format="csr")
    known = block_of(model, manifest.block_of(["similar"]))
    blocks = [
        _with_borrowed(model, borrowed),
        whole(_similar(known, near, lenders, from_title, model.buyers)),
    ]
    if "together" in manifest.placements:
        together = block_of(model, manifest.block_of(["together"]))
        blocks.append(whole(together + _borrowed(together, lenders)))
    return with_blocks(model, blocks, manifest.placements or ["similar"])


def _similar(
    known: csr_array, near: csr_array, lenders: csr_array, from_title: Floats, buyers: Ints
) -> csr_array:
    """A thin item's row mixes its own events, its nearest titles, and those titles' neighbours."""
    known = evened(off_diagonal(known))
    identity = diags_array(np.ones(len(buyers), np.float32), format="csr")
    by_title = top_products(lenders, known, ENTRIES)
    by_title = evened(by_title) + evened(near.power(TITLE_SHARPNESS))
    mixed = scaled_rows(known, 1 - from_title) + scaled_rows(evened(by_title), from_title)
    mixed = evened(in_order(top_products(identity, mixed, ENTRIES)))
    newcomers = scaled_rows(near, buyers < NEW_BUYERS).T.tocsr()
    shown = top_products(scaled_rows(identity, buyers > 0), newcomers, NEWCOMERS_PER_LIST)
    return mixed.maximum(_placed(shown, mixed)) + OWN_WEIGHT * identity


def _placed(shown: csr_array, rows: csr_array) -> csr_array:
    """Each new item with the weight of the place in the row that its cosine earns."""
    row = rows_of(rows.indptr)
    table = np.zeros((rows.shape[0], ENTRIES), np.float32)
    table[row, np.arange(rows.nnz) - rows.indptr[row]] = rows.data
    table.sort(axis=1)
    row = rows_of(shown.indptr)
    place = np.interp(shown.data, (0, 1), (LAST_NEWCOMER_PLACE, FIRST_NEWCOMER_PLACE)).astype(int)
    place = np.minimum(place, lengths_of(rows.indptr)[row] - 1).clip(min=0)
    weights = table[row, ENTRIES - 1 - place] * 0.999
    return csr_array((weights, shown.indices, shown.indptr), shown.shape)


def _borrowed(block: csr_array, lenders: csr_array) -> csr_array:
    """For the items whose rows name no other item: a share of the mean row of their lenders."""
    is_empty = lengths_of(off_diagonal(block).indptr) == 0
    shares = is_empty * BORROWED_WEIGHT / np.maximum(lenders.sum(axis=1), 1e-30)
    return in_order(top_products(scaled_rows(lenders, shares), block, BORROWED_ENTRIES))


def _with_borrowed(model: Model, borrowed: csr_array) -> csr_array:
    """The actions' blocks with these entries too."""
    own, added = model.weights[: borrowed.shape[0]], whole(borrowed, scale=1)
    offsets, places = interleaved((own.indptr, added.indptr))
    columns, weights = np.concatenate((own.indices, added.indices)), np.concatenate((own.data, added.data))
    return csr_array((weights[places], columns[places], offsets.astype(own.indptr.dtype)), own.shape)


def _nearest(lenders: csr_array) -> Ints:
    """Each item's best lender, or itself if it has none."""
    nearest = np.arange(lenders.shape[0])
    best = where(lenders, lenders.data == row_maxima(lenders).repeat(lengths_of(lenders.indptr)))
    has_lender = lengths_of(best.indptr) > 0
    nearest[has_lender] = best.indices[best.indptr[:-1][has_lender]]
    return nearest


def _like_nearest(model: Model, nearest: Ints) -> Model:
    """An item with no links lies in its nearest title's cluster. One with no traits has that title's."""
    is_linked = np.bincount(model.weights.indices, minlength=len(nearest)) > 0
    model = replace(model, cluster=np.where(is_linked, model.cluster, model.cluster[nearest]))
    if model.network is None:
        return model
    source = np.where(model.traits.any(axis=1), np.arange(len(nearest)), nearest)
    return replace(model, traits=model.traits[source])


def _renumbered(model: Model, items: list[str]) -> Model:
    """The same model among more items, which have no events."""
    number = {item: place for place, item in enumerate(items)}
    places = np.array([number[item] for item in model.items], np.int32)

    def spread(values: NDArray[Any], default: float = 0) -> NDArray[Any]:
        wider = np.full((len(items), *values.shape[1:]), default, values.dtype)
        wider[places] = values
        return wider

    def widened(matrix: csr_array, blocks: int) -> csr_array:
        lengths = spread(lengths_of(matrix.indptr).reshape(blocks, len(places)).T).T.ravel()
        offsets = offsets_of(lengths).astype(matrix.indptr.dtype)
        return csr_array((matrix.data, places[matrix.indices], offsets), (len(lengths), len(items)))

    return replace(
        model,
        items=items,
        weights=widened(model.weights, model.manifest.blocks),
        scores={action: widened(scores, 1) for action, scores in model.scores.items()},
        buyers=spread(model.buyers),
        offered=spread(model.offered),
        popular=spread(model.popular, 1),
        trending=spread(model.trending, 1),
        cluster=spread(model.cluster),
        traits=model.traits if model.network is None else spread(model.traits),
    )
