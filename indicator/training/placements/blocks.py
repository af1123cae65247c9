"""The blocks of W for `similar` and `together`. Neither depends on what sells this week."""

from functools import partial

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Mask, lengths_of, offsets_of
from indicator.core.vocabulary import DAY
from indicator.data.share import Share
from indicator.model.model import Model
from indicator.training import tallies
from indicator.training.engine import Engine
from indicator.training.evidence import Evidence
from indicator.training.kernels import spans
from indicator.training.kernels.blend import Signal, blended, roots_of
from indicator.training.kernels.indicators import Cut, top_indicators
from indicator.training.kernels.neighbours import top_neighbours
from indicator.training.kernels.selection import in_order
from indicator.training.placements import baskets
from indicator.training.placements.baskets import BASKETS
from indicator.training.placements.matrices import (
    ENTRIES,
    evened,
    off_diagonal,
    scaled_rows,
    whole,
    with_blocks,
)

OTHER_ACTIONS = 0.5
"""The weight in `similar` of each action but the primary."""
DAMPING_PRIOR, DAMPING = 10.0, 0.05
"""LLR grows with the counts, so without this a best-seller would be like everything."""
FEW_BUYERS = 3
FEWEST_AT_ONCE = 0.01
"""The share of items that must have the moment of another, for a log with no orders to have baskets."""
BASKET_PRIOR, BASKET_DAMPING = 10, 0.3


def with_placements(model: Model, evidence: Evidence) -> Model:
    """A plain model stays as it is, and answers both from its primary block."""
    training = model.manifest.training
    if training.plain:
        return model
    similar = _similar(evidence, model.offered)
    signs = evidence.engine.total(partial(baskets.signs, evidence.primary))
    if not signs["with_order"] and signs["at_once"] < FEWEST_AT_ONCE * evidence.buyers.sum():
        return with_blocks(model, [model.weights, whole(similar)], ["similar"])
    days = training.window_days
    earliest = None if days is None else evidence.log.last_time - round(days * DAY)
    in_baskets = evidence.engine.narrowed(partial(baskets.as_baskets, evidence.primary, earliest))
    together = _together(in_baskets, model.offered)
    if together.nnz:
        # An item that has never shared an order has its similar items, faintly.
        is_alone = lengths_of(together.indptr) == 0
        together = together + scaled_rows(similar, is_alone * np.quantile(together.data, 0.1))
    blocks = [model.weights, whole(similar), whole(together if together.nnz else similar)]
    return with_blocks(model, blocks, ["similar", "together"])


def _similar(evidence: Evidence, offered: Mask) -> csr_array:
    """Row j is the square of sqrt(LLR) of what j's users buy, summed over the actions. Its peak is 1.

    For an item with few buyers, what else its users view or like counts too.
    """
    parts, factors = [], np.where(offered, (evidence.buyers + DAMPING_PRIOR) ** -DAMPING, 0)
    for action, scores in evidence.indicators.items():
        if action == evidence.primary:
            parts.append(Signal.of(roots_of(scores), factors))
            continue
        parts.append(Signal.of(off_diagonal(roots_of(scores).T.tocsr()), factors * OTHER_ACTIONS))
        users = evidence.users_by_item[action]
        if (is_thin := (evidence.buyers < FEW_BUYERS) & (users > 0)).any() and users[offered].any():
            kernel = partial(top_indicators, column_totals=users, users=evidence.users, cut=Cut(ENTRIES))
            alike = in_order(evidence.engine.rows(partial(_lists_of, action, is_thin), kernel))
            parts.append(Signal.of(roots_of(alike), factors * OTHER_ACTIONS))
    return evened(in_order(blended(parts, np.zeros(len(offered)), ENTRIES))).power(2)


def _together(engine: Engine, offered: Mask) -> csr_array:
    """Entry (j, i) is the square of: the share of j's baskets that hold i, over i's baskets ** 0.3.

    Small baskets count more. With the square, one item's strong link outweighs a cart's many weak ones.
    """
    items = len(offered)
    counts = engine.total(partial(tallies.users_by_item, items))[BASKETS] + float(BASKET_PRIOR)
    factors = np.where(offered, counts**-BASKET_DAMPING, 0)
    kernel = partial(top_neighbours, factors=factors, k=ENTRIES, diagonal=False)
    shared = in_order(engine.rows(partial(spans.whole_lists, BASKETS, BASKETS, items), kernel))
    return scaled_rows(shared, 1 / counts).power(2)


def _lists_of(action: str, chosen: Mask, share: Share) -> spans.Spans:
    """For each user of a chosen item: all their items of the action."""
    every = spans.whole_lists(action, action, len(chosen), share)
    lengths = lengths_of(every.offsets)
    return spans.Spans(every.tokens, offsets_of(lengths * chosen), every.bounds[chosen.repeat(lengths)])
