"""A request, resolved against one generation and its catalogue."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

from indicator.data.actions import named_in, own_name, refuse_typos
from indicator.errors import IndicatorError
from indicator.limits import MAX_ACTIONS, MAX_HITS
from indicator.model.manifest import Manifest
from indicator.serving.index import Index
from indicator.serving.request import Page, Request
from indicator.serving.rules import Order, Rules, known_property, order_of, rules_of
from indicator.settings import QuerySettings

log = logging.getLogger(__name__)

QUERY_SETTINGS = frozenset(QuerySettings.model_fields)
RULES = frozenset(("where", "where_not", "boost"))
MOST_COPIES = 1_000
_copies: dict[tuple[Any, ...], tuple[QuerySettings, QuerySettings]] = {}


def changed(settings: QuerySettings, **changes: Any) -> QuerySettings:
    """The settings with these values. Copies are kept, as making one is a tenth of a request's time."""
    if "weights" in changes:
        return settings.model_copy(update=changes | {"weights": settings.weights | changes["weights"]})
    key = id(settings), *changes.items()
    if (found := _copies.get(key)) is None:
        if len(_copies) > MOST_COPIES:
            _copies.clear()
        # Holding the original keeps its id from passing to another object.
        found = _copies[key] = settings, settings.model_copy(update=changes)
    return found[1]


def check_actions(request: Request, manifest: Manifest, others: Callable[[], Sequence[str]]) -> None:
    """Refuse a mistyped action in `weights` or `exclude_seen`, and warn of one that nobody has taken.

    `others` reads the further actions that histories may have. Only a name that the model lacks needs it.
    """
    if request.model_fields_set.isdisjoint(("weights", "exclude_seen")):
        return
    options = dict(request)
    named = {*(options.get("weights") or ()), *named_in(options.get("exclude_seen"))}
    named.difference_update(options.get("history") or ())
    own = {own_name(action, manifest.actions, manifest.primary) for action in named}
    if unknown := own.difference(manifest.actions):
        known = [*manifest.actions, *others()]
        refuse_typos(unknown, known)
        for action in sorted(unknown.difference(known)):
            _warn_once(action, manifest.actions)


@lru_cache(MAX_ACTIONS)
def _warn_once(action: str, actions: tuple[str, ...]) -> None:
    log.warning("The action %.80r is in no history, and the model has only: %s", action, ", ".join(actions))


class Plan(NamedTuple):
    """How to answer every query of a batch."""

    settings: QuerySettings
    backfill: Order | None
    depth: int
    """How many hits, counting those that a page skips."""
    rules: Rules = Rules()
    exclude: Sequence[str] = ()
    caps: Mapping[str, int] = MappingProxyType({})
    """Property -> how many hits may share one of its values."""
    pins: Mapping[str, int] = MappingProxyType({})
    """Item -> its position from 1, by position. These are available."""
    block: int | None = None
    """The block of W that every term is in, if it is not that of the term's action."""

    @classmethod
    def of(cls, request: Page, index: Index, settings: QuerySettings, block: int | None = None) -> Plan:
        """`settings` are the ones that the request overrides."""
        given, kinds = request.model_fields_set, index.kinds
        if overridden := given & QUERY_SETTINGS:
            changes = {name: getattr(request, name) for name in overridden}
            if "weights" in changes:
                manifest = index.generation.manifest
                changes["weights"] = {
                    own_name(action, manifest.actions, manifest.primary): weight
                    for action, weight in changes["weights"].items()
                }
            settings = changed(settings, **changes)
        if (depth := request.offset + request.k) > MAX_HITS:
            raise IndicatorError(f"offset + k may be {MAX_HITS:,} at most, not {depth:,}.")
        plan = cls(settings, order_of(kinds, settings.backfill), depth, block=block)
        if given & RULES:
            plan = plan._replace(rules=rules_of(kinds, request.where, request.where_not, request.boost))
        if request.exclude:
            plan = plan._replace(exclude=request.exclude)
        if request.pin:
            plan = plan.pinning(request.pin, index)
        if request.max_per:
            plan = plan._replace(
                caps={known_property(kinds, name): cap for name, cap in request.max_per.items()}
            )
        return plan

    def pinning(self, wanted: Mapping[str, int], index: Index, *, as_named: bool = False) -> Plan:
        """With the pins that the rules allow. A product gets its best variant, unless `as_named`."""
        named = sorted(wanted, key=wanted.__getitem__)
        items = index.numbers([*named, *self.exclude])
        products = index.products(items).tolist()
        taken, pins = set(products[len(named) :]), {}
        shown, boosts = index.offers(items[: len(named)], self.rules)
        for place in boosts.nonzero()[0].tolist():
            if products[place] not in taken:
                taken.add(products[place])
                pins[named[place] if as_named else index.ids(shown[[place]])[0]] = wanted[named[place]]
        return self._replace(pins=pins)
