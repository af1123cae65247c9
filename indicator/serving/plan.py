"""A request, resolved against one generation and its catalogue."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from indicator.errors import IndicatorError
from indicator.limits import MAX_HITS
from indicator.serving.index import Index
from indicator.serving.request import Page
from indicator.serving.rules import Order, Rules, known_property, order_of, rules_of
from indicator.settings import QuerySettings

QUERY_SETTINGS = frozenset(QuerySettings.model_fields)
RULES = frozenset(("where", "where_not", "boost"))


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

    @classmethod
    def of(cls, request: Page, index: Index, settings: QuerySettings) -> "Plan":
        """`settings` are the ones that the request overrides."""
        given, kinds = request.model_fields_set, index.kinds
        if changes := {name: getattr(request, name) for name in given & QUERY_SETTINGS}:
            if "weights" in changes:
                changes["weights"] = settings.weights | changes["weights"]
            settings = settings.model_copy(update=changes)
        if (depth := request.offset + request.k) > MAX_HITS:
            raise IndicatorError(f"offset + k may be {MAX_HITS:,} at most, not {depth:,}.")
        plan = cls(settings, order_of(kinds, settings.backfill), depth)
        if given & RULES:
            plan = plan._replace(rules=rules_of(kinds, request.where, request.where_not, request.boost))
        if request.exclude:
            plan = plan._replace(exclude=request.exclude)
        if request.max_per:
            plan = plan._replace(
                caps={known_property(kinds, name): cap for name, cap in request.max_per.items()}
            )
        return plan
