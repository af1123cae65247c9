"""Each method of the client, as a path under /v1."""

from collections.abc import Callable
from typing import Any, NamedTuple

from indicator.errors import IndicatorError
from indicator.recommender import Recommender
from indicator.service import bodies, replies
from indicator.serving.request import (
    BuyAgain,
    Options,
    Rank,
    Recommend,
    Request,
    SearchBoost,
    Similar,
    Together,
)
from indicator.serving.search import parameters_of
from indicator.targets.feeds import FeedResult


class CallResult(NamedTuple):
    """A reply, and what the metrics count of it."""

    reply: Any
    hits: int = 0
    backfill: int = 0
    events: int = 0


class Call(NamedTuple):
    body: type[Options]
    run: Callable[[Recommender, Any], CallResult]
    reply: Any
    """The type that describes the reply's JSON."""
    is_placement: bool = False
    needs_write_key: bool = False
    writes: bool = False


def _list(shop: Recommender, request: Request) -> CallResult:
    hits, generation, arm = shop.answer(request)
    reply = {"hits": [hit.as_json() for hit in hits], "generation": generation, "arm": arm}
    return CallResult(reply, len(hits), [hit.source for hit in hits].count("backfill"))


def _search_boost(shop: Recommender, request: SearchBoost) -> CallResult:
    return CallResult(parameters_of(request, shop.answer(request).hits))


def _properties(shop: Recommender, body: bodies.Properties) -> CallResult:
    return CallResult(shop.properties(body.items))


def _arm(shop: Recommender, body: bodies.ArmOfUser) -> CallResult:
    return CallResult({"arm": shop.arm(body.user)})


def _history(shop: Recommender, body: bodies.History) -> CallResult:
    return CallResult(shop.history(body.user))


def _record(shop: Recommender, body: bodies.Record) -> CallResult:
    details = {name: getattr(body, name) for name in bodies.EventDetails.model_fields}
    if body.events is not None and body.user is None and body.item is None:
        shop.record(map(vars, body.events), **details)
        count = len(body.events)
    elif body.events is None and body.user is not None and body.item is not None:
        shop.record(body.user, body.item, **details)
        count = len(body.item)
    else:
        raise IndicatorError("record takes 'events', or else a 'user' and an 'item'.")
    return CallResult({"recorded": count}, events=count)


def _retract(shop: Recommender, body: bodies.Retract) -> CallResult:
    shop.retract(body.user, body.item)
    return CallResult({})


def _merge(shop: Recommender, body: bodies.Merge) -> CallResult:
    shop.merge(body.visitor, into=body.into)
    return CallResult({})


def _forget(shop: Recommender, body: bodies.Forget) -> CallResult:
    return CallResult({"known": shop.forget(body.user)})


def _hide(shop: Recommender, body: bodies.Hide) -> CallResult:
    shop.hide(body.item)
    return CallResult({})


def _show(shop: Recommender, body: bodies.Show) -> CallResult:
    shop.show(body.item)
    return CallResult({})


def _update_item(shop: Recommender, body: bodies.UpdateItem) -> CallResult:
    shop.update_item(body.item, create=body.create, **body.model_extra or {})
    return CallResult({})


def _update_items(shop: Recommender, body: bodies.UpdateItems) -> CallResult:
    result = shop.update_items(map(dict, body.items), replace=body.replace, force=body.force)
    return CallResult(result.model_dump())


def _write(
    body: type[Options], run: Callable[[Recommender, Any], CallResult], reply: Any = replies.Done
) -> Call:
    return Call(body, run, reply, needs_write_key=True, writes=True)


CALLS = {
    "/v1/recommend": Call(Recommend, _list, replies.Hits, is_placement=True),
    "/v1/similar": Call(Similar, _list, replies.Hits, is_placement=True),
    "/v1/together": Call(Together, _list, replies.Hits, is_placement=True),
    "/v1/buy-again": Call(BuyAgain, _list, replies.Hits, is_placement=True),
    "/v1/rank": Call(Rank, _list, replies.Hits, is_placement=True),
    "/v1/search-boost": Call(SearchBoost, _search_boost, replies.SolrParameters, is_placement=True),
    "/v1/properties": Call(bodies.Properties, _properties, replies.PropertiesByItem),
    "/v1/arm": Call(bodies.ArmOfUser, _arm, replies.ArmName),
    "/v1/history": Call(bodies.History, _history, replies.ItemsByAction, needs_write_key=True),
    "/v1/record": _write(bodies.Record, _record, replies.Recorded),
    "/v1/retract": _write(bodies.Retract, _retract),
    "/v1/merge": _write(bodies.Merge, _merge),
    "/v1/forget": _write(bodies.Forget, _forget, replies.Forgotten),
    "/v1/hide": _write(bodies.Hide, _hide),
    "/v1/show": _write(bodies.Show, _show),
    "/v1/update-item": _write(bodies.UpdateItem, _update_item),
    "/v1/update-items": _write(bodies.UpdateItems, _update_items, FeedResult),
}
