"""What the ranker knows of each candidate. Nothing here depends on the clock, or on the other candidates.

links    the sum, and the share of the history that links to the item
match    the cosines between the item's vectors and the history's
exposure how much the item sold in the periods when the user was active
traits   how the item sells, and to whom
context  the history's length, span, age and mean traits
habits   for an item of the history: how often and how lately, under each action

Links and match come at three decays, and for the other actions alone.
"""

from itertools import pairwise

import numpy as np

from indicator.core.arrays import Floats, Ints, Ragged, lengths_of, rows_of
from indicator.core.vocabulary import DAY, microseconds_of
from indicator.data.histories import Histories
from indicator.model.manifest import Manifest
from indicator.model.network import (
    AS_CANDIDATE,
    AS_HISTORY,
    BY_PERIOD,
    DIMENSIONS,
    OWN_TRAITS,
    PERIODS,
    TASTE,
    VECTORS,
)
from indicator.serving.habits import HABITS, habits_of
from indicator.serving.index import Index, Terms
from indicator.serving.query import places, recency_weights, seen_actions
from indicator.settings import QuerySettings

LONGEST_HISTORY = 1_000
"""The ranker reads this many of each action's latest items. The sum that finds the candidates reads all."""
OWN_CANDIDATES = 80
FLATTER, STEEPER = 0.6, 1.4
"""The other two decays, against the request's."""
ACTIONS_WITH_HABITS = 4
SCALE_OF_LINKS = np.array([50, 500], np.float32)
"""For the count and for W: a mean link under 1 / this counts for little."""
MATCH_SCALE = 3
"""Cosines vary less than logarithms do."""
NEVER = 2**61


class Profiles:
    """The histories of a batch, summed up once for all their candidates."""

    def __init__(self, index: Index, histories: Histories, terms: Terms, settings: QuerySettings) -> None:
        starts, stops = places(histories.time, histories.offsets)
        if len(starts) > LONGEST_HISTORY and not (keep := starts < LONGEST_HISTORY).all():
            histories, starts, stops = histories.where(keep), starts[keep], stops[keep]
            terms = Terms(histories.query_offsets, terms.block[keep], histories.item, terms.weight[keep])
        self._index, self._histories, self._terms, self._settings = index, histories, terms, settings
        self._manifest = index.generation.manifest
        self._owner = rows_of(terms.offsets)
        self._latest = np.full(histories.queries, -NEVER)
        np.maximum.at(self._latest, self._owner, histories.time)
        excluded = seen_actions(self._manifest, settings)
        self._shown_actions = [action not in excluded for action in histories.actions]
        self._habits: Floats | None = None

        ways = self._ways_to_weigh(starts, stops).astype(np.float32)
        traits = index.traits(terms.item)
        self._is_described = traits[:, 0] > 0
        sums = np.array(
            [ways[start:stop].T @ traits[start:stop] for start, stop in pairwise(terms.offsets.tolist())]
        )
        totals = sums[:, :, 0]  # the first trait is 1 for an item that the model knows
        self.is_known = totals[:, 0] > 0
        divisors = np.maximum(totals, 1e-30)
        self._ways = ways / divisors.take(self._owner, axis=0)
        means = sums / divisors[:, :, None]
        vectors = means[:, :, AS_HISTORY].reshape(len(means), -1, VECTORS, DIMENSIONS)
        agreement = np.sqrt(np.vecdot(vectors, vectors))[..., None]
        self._vectors = (vectors / (agreement + 1e-9)).transpose(0, 2, 3, 1)
        context = (
            self._extent(starts, stops),
            np.log1p(totals),
            agreement[:, :2].reshape(len(means), -1),
            means[:, 0, TASTE],
            means[:, 1, TASTE],
        )
        self._context = np.concatenate(context, axis=1, dtype=np.float32)

    def own_items(self) -> Ragged:
        """Each query's most usual items, of those that it may show and that the model knows."""
        histories, shown = self._histories, self._shown_actions
        if not any(shown):
            return Ragged(np.zeros_like(self._terms.offsets), histories.item[:0])
        is_shown = histories.spread(np.array(shown)) & self._is_described
        own = Ragged(self._terms.offsets, histories.item).where(is_shown)
        is_long = own.lengths > OWN_CANDIDATES
        if not is_long.any():
            return own
        usual, owner = self._own_habits()[is_shown, -1].astype(np.float32), self._owner[is_shown]
        first_dropped = usual[np.lexsort((-usual, owner))].take(
            own.offsets[:-1] + OWN_CANDIDATES, mode="clip"
        )
        return own.where(usual > np.where(is_long, first_dropped, -1)[owner])

    def features(self, items: Ragged) -> Floats:
        """Candidates down, as float32."""
        ways = self._ways.shape[1]
        links = self._index.link_sums(self._terms, self._ways, items).astype(np.float32) * SCALE_OF_LINKS
        traits = self._index.traits(items.values)
        theirs = traits[:, AS_CANDIDATE].reshape(-1, VECTORS, DIMENSIONS).transpose(1, 0, 2)
        match = np.empty((VECTORS, len(traits), ways), np.float32)
        for vectors, (start, stop) in zip(self._vectors, pairwise(items.offsets.tolist()), strict=True):
            np.matmul(theirs[:, start:stop], vectors, out=match[:, start:stop])
        parts = (
            np.log(links.reshape(-1, 2 * ways) + 1),  # log1p is several times as slow
            *(MATCH_SCALE * match),
            self._exposure(items, traits[:, BY_PERIOD]),
            traits[:, OWN_TRAITS],
            self._context.repeat(items.lengths, axis=0),
            self._habits_with(items),
        )
        return np.concatenate(parts, axis=1)

    def _exposure(self, items: Ragged, shares: Floats) -> Floats:
        """A user who could often have taken an item, and did not, is unlike one who has never seen it."""
        if not self._histories.timed:
            return np.zeros((len(shares), 1), np.float32)
        cells = self._owner * PERIODS + np.searchsorted(self._manifest.periods, self._histories.time)
        active = np.bincount(cells, minlength=len(self._latest) * PERIODS).astype(np.float32)
        exposure: Floats = np.vecdot(active.reshape(-1, PERIODS).repeat(items.lengths, axis=0), shares)
        return np.log(exposure[:, None] + 1)

    def _ways_to_weigh(self, starts: Ints, stops: Ints) -> Floats:
        """Terms down. Across: the request's decay, a steeper and a flatter one, and other actions alone."""
        decay, histories = self._settings.decay, self._histories
        decays = (decay, decay + STEEPER, max(decay - FLATTER, 0), decay)
        has_others = len(self._manifest.actions) > 1
        ways = recency_weights(starts, stops, self._settings.recent, decays if has_others else decays[:3])
        if self._settings.weights:
            ways *= self._action_weights()[:, None]
        if has_others:
            ways[:, 3] *= histories.spread(np.array(histories.actions) != self._manifest.primary)
        return ways

    def _extent(self, starts: Ints, stops: Ints) -> Floats:
        """Queries down: how long each history is, in items, moments and days, and when it ends."""
        histories, owner, queries = self._histories, self._owner, len(self._latest)
        extent = np.zeros((queries, 8))
        extent[:, 0] = lengths_of(self._terms.offsets)
        extent[:, 1] = np.bincount(owner, 1 / (stops - starts), queries)
        extent[:, 2] = np.bincount(owner, starts == 0, queries)
        if histories.earlier:
            extent[:, 3] = lengths_of(histories.earlier.offsets[self._terms.offsets])
        if histories.timed and (trained := self._manifest.summary.last_event):
            np.maximum.at(extent[:, 4], owner, (self._latest[owner] - histories.time) / DAY)
            days_after_training = (self._latest - microseconds_of(trained)) / DAY
            extent[:, 5] = np.maximum(days_after_training, 0)
            extent[:, 6] = np.maximum(-days_after_training, 0)
            extent[:, 7] = np.where(days_after_training > 0, 8, 2)
        return np.log1p(extent)

    def _habits_with(self, items: Ragged) -> Floats:
        width = min(len(self._manifest.actions), ACTIONS_WITH_HABITS)
        habits = np.zeros((len(items.values), width, HABITS), np.float32)
        if any(self._shown_actions):
            term, place = Ragged(self._terms.offsets, self._terms.item).places_in(items)
            columns = _habit_columns(self._manifest)
            by_action = np.array([columns.get(action, -1) for action in self._histories.actions])
            column = self._histories.spread(by_action)[term]
            if (known := column >= 0).any():
                habits[place[known], column[known]] = self._own_habits()[term[known]]
        return habits.reshape(len(habits), width * HABITS)

    def _own_habits(self) -> Floats:
        if self._habits is None:
            self._habits = habits_of(self._histories, self._latest, self._action_weights())
        return self._habits

    def _action_weights(self) -> Floats:
        weights = [self._settings.weights.get(action, 1.0) for action in self._histories.actions]
        return self._histories.spread(np.array(weights))


def _habit_columns(manifest: Manifest) -> dict[str, int]:
    """The primary action comes first. In a log of many actions, the last ones share their columns."""
    others = [action for action in manifest.actions if action != manifest.primary]
    return {
        action: min(place, ACTIONS_WITH_HABITS - 1)
        for place, action in enumerate([manifest.primary, *others])
    }
