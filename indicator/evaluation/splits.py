"""Which events train, and which are held out. Events of one user at one time always stay together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from indicator.core.arrays import Floats, Ints, Mask
from indicator.data.cases import Cases, ProtocolName, cases_of
from indicator.data.events import Events
from indicator.errors import IndicatorError
from indicator.settings import EvaluationSettings, QuerySettings


@dataclass(frozen=True)
class Split:
    events: Events
    held: Mask

    @cached_property
    def training(self) -> Events:
        return self.events.where(~self.held)

    def cases(
        self, primary: str, protocol: ProtocolName, settings: EvaluationSettings, *, repeats: bool
    ) -> Cases:
        sample = settings.model_dump(include={"users", "moments", "seed"})
        return cases_of(self.events, self.held, primary, protocol, repeats=repeats, **sample)


def split_of(events: Events, kind: str, share: float, primary: str) -> Split:
    if kind == "time":
        return split_in_time(events, share)
    if kind == "value" and events.value is None:
        raise IndicatorError("The split by value needs a value column. Name one with --value-column.")
    is_primary = events.action == events.actions.index(primary)
    basket, first_event = _baskets(events)
    sizes = np.bincount(basket, is_primary)
    user, time = events.user[first_event], events.time[first_event]
    if kind == "latest" or events.value is None:
        held = _top_share(user, np.lexsort((-time, user)), sizes, share)
    else:
        best_value = np.full(len(user), -np.inf)
        np.maximum.at(best_value, basket[is_primary], events.value[is_primary])
        held = _top_share(user, np.lexsort((-time, -best_value, user)), sizes, share)
    return Split(events, held[basket])


def split_in_time(events: Events, share: float) -> Split:
    """The cut is the time of the event at 1 - share. What is earlier trains."""
    place = min(int(len(events) * (1 - share)), len(events) - 1)
    held = events.time >= np.partition(events.time, place)[place]
    if held.all():
        raise IndicatorError(
            f"Too little data: no event is before the latest {share:.0%}, so none is left to train on. "
            "The log needs events at more different times."
        )
    return Split(events, held)


def allows_repeats(query: QuerySettings, primary: str) -> bool:
    return query.exclude_seen is not True and primary not in (query.exclude_seen or ())


def wanting(cases: Cases, items: Literal["new", "repeat"], actions: Sequence[str]) -> tuple[Cases, Ints]:
    """The queries that want items which are new under these actions, or else repeats, wanting only those.

    With them come their rows in `cases`.
    """
    is_repeat = np.zeros(len(cases.relevant.values), bool)
    is_repeat[cases.relevant.places_in(cases.histories.items_of(actions))[0]] = True
    relevant = cases.relevant.where(is_repeat if items == "repeat" else ~is_repeat)
    rows = np.flatnonzero(relevant.lengths)
    return replace(cases, relevant=relevant).take(rows), rows


def _baskets(events: Events) -> tuple[Ints, Ints]:
    """The basket of each event, and one event of each basket."""
    order = np.lexsort((events.time, events.user))
    begins = np.ones(len(order), bool)
    begins[1:] = (np.diff(events.user[order]) != 0) | (np.diff(events.time[order]) != 0)
    basket = np.empty(len(order), np.int64)
    basket[order] = np.cumsum(begins) - 1
    return basket, order[begins]


def _top_share(user: Ints, order: Ints, sizes: Floats | Ints, share: float) -> Mask:
    """Each user's first baskets in this order, until they hold the share, but never all that the user has."""
    totals = np.bincount(user, sizes)
    owner = user[order]
    through = np.cumsum(sizes[order]) - (np.cumsum(totals) - totals)[owner]
    held = np.empty(len(order), bool)
    held[order] = (through - sizes[order] < share * totals[owner]) & (through < totals[owner])
    return held
