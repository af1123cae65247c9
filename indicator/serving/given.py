"""Order a given set of items for one user: the caller's list, or what the user has bought.

Such a list may hold ids that the index has no number for, so here `Lists.items` are places among the ids.
"""

from collections.abc import Sequence

import numpy as np

from indicator.core.arrays import Floats, Ints, Ragged
from indicator.data.histories import Histories
from indicator.serving import ranker
from indicator.serving.caps import Caps, Lookup
from indicator.serving.features import Profiles
from indicator.serving.index import Candidates, Index, Lists
from indicator.serving.pipeline import Question, is_ranked, with_pins
from indicator.serving.plan import Plan

FADING = 3.0
"""Without a ranker, the user's oldest purchase counts e ** -FADING as much as their latest."""


def listed(
    index: Index, ids: Sequence[str], question: Question, plan: Plan, lookup: Lookup
) -> tuple[list[str], Lists]:
    """Items that are unknown, unavailable or unrelated come last, in the caller's order.

    Only the request's own rules take an item out.
    """
    items = index.numbers(ids)
    boosts = index.offers(items, plan.rules).boosts
    scores = _by_ranker(index, question, plan, items) if is_ranked(index, plan) else None
    if scores is None:
        scores = index.sums(question.queries.terms, items)
    scores = scores * boosts
    order = np.lexsort((-np.where(boosts > 0, boosts, 1) * (scores == 0), -scores))
    if plan.rules.required or plan.rules.forbidden:
        order = order[boosts[order] > 0]
    return _finished([ids[place] for place in order.tolist()], scores[order], plan, lookup)


def bought(
    index: Index, histories: Histories, question: Question, plan: Plan, lookup: Lookup
) -> tuple[list[str], Lists]:
    """The items of the primary action that are available. Equal scores are ordered by id."""
    primary = (index.generation.manifest.primary,)
    items = question.histories.items_of(primary).values
    scores = _by_ranker(index, question, plan, items) if is_ranked(index, plan) else None
    if scores is None:
        scores = _faded_counts(question.histories, primary[0])
    scores = scores * index.offers(items, plan.rules).boosts
    shown = scores.nonzero()[0]
    best = sorted(zip((-scores[shown]).tolist(), index.ids(items[shown]), strict=True))
    return _finished([item for _, item in best], -np.array([score for score, _ in best]), plan, lookup)


def _by_ranker(index: Index, question: Question, plan: Plan, items: Ints) -> Floats | None:
    """Each item's odds, or 0 if it has no events. None if the ranker knows nothing of the user."""
    profiles = Profiles(index, question.histories, question.queries.terms, plan.settings)
    if not len(items) or not profiles.is_known[0]:
        return None
    known = np.unique(items[index.traits(items).any(axis=1)])
    candidates = Candidates(Ragged.repeated(known, 1), np.ones(len(known)), np.zeros(1))
    (ordered,), (odds,) = ranker.ordered(index, profiles, candidates).lists
    by_item = dict(zip(ordered.tolist(), odds.tolist(), strict=True))
    return np.array([by_item.get(item, 0.0) for item in items.tolist()])


def _faded_counts(histories: Histories, action: str) -> Floats:
    """For each item of the action: its events, each faded by its age as a share of the oldest one's."""
    own = histories.where(histories.spread(np.array(histories.actions)) == action)
    times = Ragged(np.arange(len(own.item) + 1), own.time)
    if not len(own.item):
        return np.zeros(0)
    if own.earlier:
        times = times.beside(own.earlier)
    ages = times.values.max() - times.values
    counts: Floats = np.add.reduceat(np.exp(-FADING * ages / max(1, ages.max())), times.offsets[:-1])
    return counts


def _finished(ids: list[str], scores: Floats, plan: Plan, lookup: Lookup) -> tuple[list[str], Lists]:
    """Apply the exclusions, caps and pins to items in their order."""
    absent = set(plan.exclude)
    places = np.array([place for place, item in enumerate(ids) if item not in absent], int)
    if plan.caps:
        caps = Caps(plan.caps, lookup, taken=list(plan.pins))
        places = places[caps.admitted([ids[place] for place in places.tolist()])]
    places = places[: plan.depth]
    lists = Lists.empty(1, plan.depth)
    lists.items[0, : len(places)], lists.scores[0, : len(places)] = places, scores[places]
    pinned = np.arange(len(plan.pins)) + len(ids)
    return [*ids, *plan.pins], with_pins(lists, pinned, plan.pins.values())
