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

FADING = 1.0
"""Without a ranker, the user's oldest purchase counts e ** -FADING as much as their latest."""


def listed(
    index: Index, ids: Sequence[str], question: Question, plan: Plan, lookup: Lookup
) -> tuple[list[str], Lists]:
    """Items that are unknown, unavailable or unrelated come last, in the caller's order.

    Only the request's own rules take an item out.
    """
    items = index.numbers(ids)
    products, boosts = index.products(items), index.offers(items, plan.rules).boosts
    scores = _by_ranker(index, question, plan, products) if is_ranked(index, plan) else None
    if scores is None:
        scores = index.sums(question.queries.terms, products)
    scores = scores * boosts
    order = np.lexsort((-np.where(boosts > 0, boosts, 1) * (scores == 0), -scores))
    if plan.rules.required or plan.rules.forbidden:
        order = order[boosts[order] > 0]
    absent = {*plan.exclude, *plan.pins}
    if plan.exclude:
        absent.update(index.ids(index.variants(index.products(index.numbers(plan.exclude))).values))
    places = [place for place in order.tolist() if ids[place] not in absent]
    return _finished([ids[place] for place in places], scores[places], plan, lookup)


def bought(
    index: Index, histories: Histories, question: Question, plan: Plan, lookup: Lookup
) -> tuple[list[str], Lists]:
    """The items of the primary action that are available. Equal scores are ordered by id.

    A product comes as the available variant that the user bought last.
    """
    primary = index.generation.manifest.primary
    products = question.histories.items_of([primary]).values
    scores = _by_ranker(index, question, plan, products) if is_ranked(index, plan) else None
    if scores is None:
        scores = _faded_counts(question.histories, primary)
    waiting = dict(zip(products.tolist(), scores.tolist(), strict=True))
    for product in question.queries.excluded.values.tolist():
        waiting.pop(product, None)

    items = histories.items_of([primary]).values
    shown, boosts = index.offers(items, plan.rules)
    items, shown, boosts = items[boosts > 0], shown[boosts > 0], boosts[boosts > 0]
    found = {
        item: waiting.pop(product) * boost
        for item, product, boost in zip(
            index.ids(shown), index.products(items).tolist(), boosts.tolist(), strict=True
        )
        if product in waiting
    }
    ids = sorted(found, key=lambda item: (-found[item], item))
    return _finished(ids, np.array([found[item] for item in ids]), plan, lookup)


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
    """Apply the caps and pins to items in their order."""
    places = (
        Caps(plan.caps, lookup, taken=list(plan.pins)).admitted(ids) if plan.caps else list(range(len(ids)))
    )
    places = places[: plan.depth]
    lists = Lists.empty(1, plan.depth)
    lists.items[0, : len(places)], lists.scores[0, : len(places)] = places, scores[places]
    pinned = np.arange(len(plan.pins)) + len(ids)
    return [*ids, *plan.pins], with_pins(lists, pinned, plan.pins.values())
