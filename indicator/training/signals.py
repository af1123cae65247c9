"""Weigh the evidence into W, before rounding. History items lie down, and recommended items across.

    W = strength * mean(indicators, regression, neighbours) + own items

`docs/ranking.md` gives each part's formula and what it adds.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints, Mask
from indicator.settings import TrainingSettings
from indicator.training.evidence import Evidence
from indicator.training.kernels.blend import Signal, blended, roots_of

FRESHNESS_PRIOR = 30
DAMPING_PRIOR = 10
REPEAT_PRIOR = 5
"""Users added to both sides of a ratio, so that a few events cannot swing it."""
TRENDING_PRIOR = 0.05
"""The share of an average item's recent sales that every item is credited with."""

FEWEST_ENTRIES = 100
"""A history item keeps this many weights, or `indicators` if that is more. It bounds a query's work."""
ROW_EVENING = 0.75
DAMPING = 0.35
NEIGHBOURS_SCALE = 1.5
REGRESSION_SCALE = 15.0
REGRESSION_FRESHNESS = 0.45
"""Regression has let old events fade already, so it takes only this power of the freshness."""
LONG_HISTORY = 30
OWN_SCALE = 2.0
REPEAT_SCALE = 6.0
LEAST_OVERLAP = 0.1
"""An action's ids count as items, and not as categories or search terms, from this `Evidence.overlap` on."""


class Signals(NamedTuple):
    blocks: list[csr_array]
    """One for each action. The primary action's diagonal counts only where seen items are not excluded."""
    offered: Mask


def plain_signals(evidence: Evidence) -> Signals:
    blocks = [roots_of(scores).T.tocsr() for scores in evidence.indicators.values()]
    return Signals(blocks, evidence.buyers > 0)


def all_signals(evidence: Evidence, settings: TrainingSettings) -> Signals:
    buyers, recent = evidence.buyers, evidence.recent(settings.trending_days)
    expected = recent.faded * buyers.sum() / max(float(recent.faded.sum()), 1e-9)
    fresh = ((expected + FRESHNESS_PRIOR) / (buyers + FRESHNESS_PRIOR)) ** settings.freshness
    selling = (expected / buyers[buyers > 0].mean() + TRENDING_PRIOR) ** settings.trending

    blocks, offered = [], buyers > 0
    for action, users in evidence.users_by_item.items():
        own = np.zeros(len(buyers))
        if action == evidence.primary:
            again = (recent.again + REPEAT_PRIOR * recent.again.sum() / buyers.sum()) / (
                buyers + REPEAT_PRIOR
            )
            own += REPEAT_SCALE * again * np.sqrt(fresh)
        elif evidence.overlap[action] >= LEAST_OVERLAP:
            own += OWN_SCALE * evidence.overlap[action]
        own *= settings.own_items * (users > 0)
        offered |= own > 0
        entries = max(FEWEST_ENTRIES, evidence.cut(action).k)
        blocks.append(blended(_related(evidence, action, fresh, selling, settings), own, entries))
    return Signals(blocks, offered)


def _related(
    evidence: Evidence, action: str, fresh: Floats, selling: Floats, settings: TrainingSettings
) -> list[Signal]:
    """The signals that link one item to another, scaled so that their sum is a weighted mean."""
    # B'B is symmetric, so its rows serve as they lie.
    roots = roots_of(evidence.indicators[action])
    parts = [(1.0, Signal.of(roots if action == evidence.primary else roots.T.tocsr(), fresh * selling))]
    if settings.regression and action == evidence.primary:
        # Short histories have few items that could repeat each other's vote.
        length = evidence.buyers.sum() / evidence.users
        share = REGRESSION_SCALE * (length / (length + LONG_HISTORY)) ** 2
        factors = fresh**REGRESSION_FRESHNESS * selling
        parts.append((settings.regression * share, Signal.of(evidence.regression, factors)))
    if settings.neighbours:
        parts.append((settings.neighbours * NEIGHBOURS_SCALE, _neighbours(evidence, action, fresh * selling)))
    scale = _strength(evidence, action) / sum(weight for weight, _ in parts)
    return [_scaled(part, evidence.users_by_item[action], scale * weight) for weight, part in parts]


def _neighbours(evidence: Evidence, action: str, factors: Floats) -> Signal:
    """Rows are mostly evened out, so that a best-seller in a history does not outvote the other items."""
    counts = evidence.neighbours(action, factors * (evidence.buyers + DAMPING_PRIOR) ** -DAMPING)
    part = Signal.of(counts, np.ones(len(factors)))
    return part.times(np.maximum(part.row_norms(), 1e-30) ** -ROW_EVENING)


def _strength(evidence: Evidence, action: str) -> float:
    """1 for an action that says as much as the primary does, and near 0 for noise."""
    if action == evidence.primary:
        return 1.0
    by_chance = 2 * np.log(np.count_nonzero(evidence.buyers))

    def above_chance(scores: csr_array) -> float:
        return float(np.maximum(scores.data - by_chance, 0).sum() / max(scores.data.sum(), 1) + 0.01)

    ratio = above_chance(evidence.indicators[action]) / above_chance(evidence.indicators[evidence.primary])
    return float(np.sqrt(min(1.0, ratio)))


def _scaled(part: Signal, users: Ints, norm: float) -> Signal:
    """The part, scaled so that the row of an average event has this norm."""
    return part.times(norm / float(np.average(part.row_norms(), weights=users))) if len(part.values) else part
