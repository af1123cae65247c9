"""All that training learns from a log. Each part is worked out once, when it is first needed."""

import logging
from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from indicator.core.arrays import Floats, Ints
from indicator.core.vocabulary import DAY
from indicator.data.actions import PURCHASES
from indicator.errors import IndicatorError
from indicator.settings import ActionSettings, TrainingSettings
from indicator.training import tallies
from indicator.training.engine import Engine
from indicator.training.kernels import regression, spans
from indicator.training.kernels.indicators import Cut, top_indicators
from indicator.training.kernels.neighbours import top_neighbours
from indicator.training.kernels.selection import in_order

log = logging.getLogger(__name__)

RECENT_SHARE = 0.03
REGRESSION_MEMORY = 10
"""Pairs are scarcer than single events, so regression lets them fade this many times as slowly."""


class RecentCounts(NamedTuple):
    """Counts of the primary action's users, per item."""

    faded: Floats
    again: Ints


def primary_action(actions: Sequence[str], wanted: str | None) -> str:
    found = ", ".join(map(repr, actions))
    if wanted is not None:
        if wanted not in actions:
            raise IndicatorError(
                f"No event has the primary action {wanted!r}. The actions found are: {found}."
            )
        return wanted
    likely = [action for action in actions if len(actions) == 1 or action in PURCHASES]
    if len(likely) != 1:
        raise IndicatorError(f"The log has the actions {found}. Say which one to predict with --primary.")
    return likely[0]


class Evidence:
    """It depends on the settings that choose events and pairs, and on none that weigh them."""

    def __init__(self, engine: Engine, settings: TrainingSettings, *, quiet: bool = False) -> None:
        self.log = engine.log
        self.primary = primary_action(self.log.actions, settings.primary)
        self._settings = settings
        self._items = len(self.log.items)
        self._progress = log.debug if quiet else log.info
        if unknown := settings.actions.keys() - set(self.log.actions):
            raise IndicatorError(
                f"The config names the action {min(unknown)!r}; the log has {self.log.actions}."
            )

        windowed = engine.narrowed(partial(tallies.within, self._days_ago(settings.window_days)))
        self.capped = windowed.total(partial(tallies.over_the_cap, settings.max_items_per_user))
        self.engine = windowed.narrowed(partial(tallies.capped, settings.max_items_per_user))
        self.users = int(self.engine.total(tallies.users)["users"])
        self.users_by_item = self.engine.total(partial(tallies.users_by_item, self._items))
        self.buyers = self.users_by_item[self.primary]
        if not self.buyers.any():
            raise IndicatorError(
                f"No event of the primary action {self.primary!r} is left to train on. "
                "Check window_days and max_items_per_user."
            )
        self._recent: dict[float | None, RecentCounts] = {}

    @cached_property
    def indicators(self) -> dict[str, csr_array]:
        """Raw LLR by action: recommended items down, history items across."""
        scores = {}
        for action, totals in self.users_by_item.items():
            self._progress("Finding the indicators of %r among %s users", action, f"{self.users:,}")
            kernel = partial(top_indicators, column_totals=totals, users=self.users, cut=self.cut(action))
            scores[action] = self.engine.rows(
                partial(spans.whole_lists, self.primary, action, self._items), kernel
            )
            if not self._settings.plain:
                in_order(scores[action])
        return scores

    def neighbours(self, action: str, factors: Floats) -> csr_array:
        """History items of an action down, and the primary action's items near them across."""
        self._progress("Finding the neighbours of %r", action)
        cut = self.cut(action)
        kernel = partial(top_neighbours, factors=factors, k=cut.k, diagonal=cut.diagonal)
        return in_order(self.engine.rows(partial(spans.nearby, action, self.primary, self._items), kernel))

    @cached_property
    def regression(self) -> csr_array:
        """The primary action's history items down, and the best-sellers that they predict across."""
        self._progress("Fitting the best-sellers' weights")
        days = REGRESSION_MEMORY * self.usual_days if self.log.timed else None
        best_sellers = np.argsort(-self.recent(days).faded, kind="stable")[: regression.ITEMS].astype(
            np.int32
        )
        column = np.full(self._items, -1, np.int32)
        column[best_sellers] = np.arange(len(best_sellers))
        scale = np.inf if days is None else days * DAY
        found = self.engine.total(partial(regression.gram, self.primary, column, self.log.last_time, scale))
        return regression.fitted(found["gram"], best_sellers, self.indicators[self.primary])

    def popular(self, days: float | None) -> Ints:
        if days is None:
            return self.buyers
        lately = self.engine.narrowed(partial(tallies.within, self._days_ago(days)))
        return lately.total(partial(tallies.users_by_item, self._items))[self.primary]

    @cached_property
    def usual_days(self) -> float:
        """How far back from the log's end the latest 3% of the primary action's events reach."""
        first, last = self.log.first_time, self.log.last_time
        width = (last - first) // tallies.TIME_BINS + 1
        events = self.engine.total(partial(tallies.times, self.primary, first, width))["events"]
        start = first + width * int(np.searchsorted(np.cumsum(events), (1 - RECENT_SHARE) * events.sum()))
        # Where the last moment alone holds that share, the rest of the log must still count.
        return max(last - start, RECENT_SHARE * (last - first) / 10, 1) / DAY

    @cached_property
    def overlap(self) -> dict[str, float]:
        """By other action: the share of a user's primary items that they also did it on, above chance."""
        shares = {}
        for action, totals in self.users_by_item.items():
            if action != self.primary:
                found = self.engine.total(partial(tallies.overlap, self.primary, action, self._items))
                chance = np.sum(self.buyers / self.buyers.sum() * totals / max(1, int(totals.sum())))
                shares[action] = float((found["same"] - found["pairs"] * chance) / self.buyers.sum())
        return shares

    def recent(self, days: float | None) -> RecentCounts:
        if days not in self._recent:
            self._recent[days] = self._counted_recently(days)
        return self._recent[days]

    def _counted_recently(self, days: float | None) -> RecentCounts:
        """In a log with no times nothing fades, as the rows may be in any order."""
        if days is not None:
            self._require_times()
        scale = max(1, round((days or self.usual_days) * DAY)) if self.log.timed else 1
        found = self.engine.total(
            partial(tallies.recent, self.primary, self._items, self.log.last_time, scale)
        )
        faded = found["faded"] / tallies.WHOLE if self.log.timed else self.buyers.astype(np.float64)
        return RecentCounts(faded, found["again"])

    def cut(self, action: str) -> Cut:
        own = self._settings.actions.get(action, ActionSettings())
        floor = self._settings.min_llr if own.min_llr is None else own.min_llr
        return Cut(own.indicators or self._settings.indicators, floor, diagonal=action != self.primary)

    def _days_ago(self, days: float | None) -> int | None:
        if days is None:
            return None
        self._require_times()
        return self.log.last_time - round(days * DAY)

    def _require_times(self) -> None:
        if not self.log.timed:
            raise IndicatorError("A setting in days needs a log with times. Name them with --time-column.")
