"""Each placement's request -> its hits."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from indicator.data.actions import own_name
from indicator.data.histories import Histories, History, followed_by
from indicator.model.manifest import Placement
from indicator.serving import given_items
from indicator.serving.caps import Lookup
from indicator.serving.hits import Hit, hits_of
from indicator.serving.index import Index
from indicator.serving.pipeline import answered, is_ranked, question_of
from indicator.serving.plan import Plan, changed
from indicator.serving.request import (
    MAX_SEARCH_BOOSTS,
    PRIMARY,
    BuyAgain,
    ForUser,
    FromAllItems,
    Rank,
    Recommend,
    Request,
    SearchBoost,
    Similar,
    Together,
)
from indicator.settings import QuerySettings

PLAIN_SUM = QuerySettings(recent="all", decay=0, exclude_seen=True, rerank=False)


class Context(NamedTuple):
    """What a request is answered from."""

    source: Index
    stored: History
    """The history of the request's user."""
    settings: QuerySettings
    lookup: Lookup


def hits_for(request: Request, context: Context) -> list[Hit]:
    return _PLACEMENTS[type(request)](request, context)


def _recommend(request: Recommend, context: Context) -> list[Hit]:
    index, stored, settings, lookup = context
    plan = Plan.of(request, index, settings)
    histories = _histories(index, stored, request, repeats=is_ranked(index, plan))
    return hits_of(index, *answered(index, histories, plan, lookup), plan, request, lookup)


def _similar(request: Similar, context: Context) -> list[Hit]:
    return _near(request.item, ("similar",), request, context)


def _together(request: Together, context: Context) -> list[Hit]:
    return _near(request.items, ("together", "similar"), request, context)


def _near(
    items: Sequence[str], placements: Sequence[Placement], request: FromAllItems, context: Context
) -> list[Hit]:
    """The sum of the items' rows, in the first of the placements' blocks that the model has."""
    index, _, settings, lookup = context
    manifest = index.generation.manifest
    cart = Histories.of_list(manifest.primary, sorted(set(items)), index.numbers)
    if request.pin:  # a pin overrides exclude_seen, and must not bring these items back
        request = request.model_copy(update={"exclude": [*items, *(request.exclude or ())]})
    settings = changed(PLAIN_SUM, backfill=settings.backfill, probe=settings.probe)
    plan = Plan.of(request, index, settings, manifest.block_of(placements))
    return hits_of(index, *answered(index, cart, plan, lookup), plan, request, lookup)


def _buy_again(request: BuyAgain, context: Context) -> list[Hit]:
    index, stored, settings, lookup = context
    histories = _histories(index, stored, request)
    plan = Plan.of(request, index, changed(settings, recent="all", exclude_seen=False))
    question = question_of(index, histories, plan)
    ids, lists = given_items.bought(index, histories, question, plan, lookup)
    return hits_of(index, question, lists, plan, request, lookup, among=ids)


def _rank(request: Rank, context: Context) -> list[Hit]:
    index, stored, settings, lookup = context
    unpinned = request.model_copy(update={"pin": None})
    plan = Plan.of(unpinned, index, changed(settings, exclude_seen=False))
    if request.pin:
        pins = {item: position for item, position in request.pin.items() if item in request.items}
        plan = plan.pinning(pins, index, as_named=True)
    question = question_of(index, _histories(index, stored, request), plan)
    ids, lists = given_items.listed(index, request.items, question, plan, lookup)
    return hits_of(index, question, lists, plan, request, lookup, among=ids)


def _search_boost(request: SearchBoost, context: Context) -> list[Hit]:
    """People search for what they have bought before, and best-sellers are nobody's own taste."""
    shared = request.model_fields_set & Recommend.model_fields.keys()
    options = {"k": request.k, "backfill": "none", "exclude_seen": False}
    options |= {name: getattr(request, name) for name in shared}
    hits = _recommend(Recommend.model_construct(None, **options), context)
    return (
        _for_every_variant(hits, context.source)
        if context.source.generation.manifest.training.group_by
        else hits
    )


def _for_every_variant(hits: Sequence[Hit], index: Index) -> list[Hit]:
    """The shop's collection may hold products or variants."""
    products = index.products(index.numbers([hit.item for hit in hits]))
    variants = index.variants(products)
    every = {
        item: hit._replace(item=item)
        for row, (hit, product) in enumerate(zip(hits, index.ids(products), strict=True))
        for item in (product, *index.ids(variants.row(row)))
    }
    return list(every.values())[:MAX_SEARCH_BOOSTS]


def _histories(index: Index, stored: History, request: ForUser, *, repeats: bool = True) -> Histories:
    manifest = index.generation.manifest
    history, lists = stored, request.history
    if lists and PRIMARY in lists and not stored and not request.weights:
        return Histories.of_list(manifest.primary, lists[PRIMARY], index.numbers)
    if lists:
        passed: dict[str, list[str]] = {}
        for action, items in lists.items():
            name = own_name(action, manifest.actions, manifest.primary) if action else manifest.primary
            passed.setdefault(name, []).extend(items)
        history = followed_by(stored, passed)
    return Histories.of(history or {manifest.primary: {}}, index.numbers, timed=bool(stored), repeats=repeats)


_PLACEMENTS: dict[type[Request], Callable[[Any, Context], list[Hit]]] = {
    Recommend: _recommend,
    Similar: _similar,
    Together: _together,
    BuyAgain: _buy_again,
    Rank: _rank,
    SearchBoost: _search_boost,
}
