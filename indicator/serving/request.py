"""A request, as one validated value. The library, the command and HTTP all make these."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    PositiveInt,
    ValidationError,
)

from indicator.core.arguments import as_count, as_id, as_ids
from indicator.core.vocabulary import normal_name
from indicator.errors import IndicatorError
from indicator.limits import MAX_ACTIONS, MAX_HITS
from indicator.serving.rules import pairs
from indicator.settings import Decay, Name, Weight, Window

AnyId = str | int
PRIMARY = ""
"""In a passed history, the action of a plain list."""
MAX_RANKED = 1_000
MAX_PINS = 100
MAX_SEARCH_BOOSTS = 500
"""Solr allows 1,024 clauses in a query, and the shop's own search needs some."""


def checked(check: Callable[[Any], Any], accepted: Any) -> PlainValidator:
    """Validate with one of our own checks. `accepted` is the JSON that it takes."""

    def validate(given: Any) -> Any:
        try:
            return check(given)
        except IndicatorError as error:
            raise ValueError(str(error)) from None

    return PlainValidator(validate, json_schema_input_type=accepted | None)


def checked_id(what: str) -> PlainValidator:
    return checked(partial(as_id, what=what), AnyId)


def _count(name: str, least: int, most: int = MAX_HITS) -> PlainValidator:
    accepted = Annotated[int, Field(ge=least, le=most)]
    return checked(lambda given: as_count(given, name, least, most), accepted)


def _lists_by_action(history: Any) -> dict[str, list[str]]:
    if type(history) is list or not isinstance(history, Mapping):
        return {PRIMARY: as_ids(history, "item")}
    if len(history) > MAX_ACTIONS:
        raise IndicatorError(f"A history may have {MAX_ACTIONS} actions, not {len(history):,}.")
    lists: dict[str, list[str]] = {}
    for action, items in history.items():
        lists.setdefault(normal_name(as_id(action, "action")), []).extend(as_ids(items, "item"))
    return lists


def _mapping(option: str, given: Any) -> dict[Any, Any]:
    return dict(pairs(given, option))


def _cap(given: Any) -> int:
    try:
        return as_count(given, "A cap in max_per", 1, MAX_HITS)
    except IndicatorError as error:
        raise ValueError(str(error)) from None


def _positions(given: Any) -> dict[str, int]:
    pins = {as_id(item, "item"): as_count(at, "A position", 1, MAX_HITS) for item, at in pairs(given, "pin")}
    if len(pins) > MAX_PINS:
        raise IndicatorError(f"A request may pin {MAX_PINS} items, not {len(pins):,}.")
    if len(set(pins.values())) < len(pins):
        raise IndicatorError("Two items are pinned to one position.")
    return pins


def _to_rank(items: list[str]) -> list[str]:
    if len(items) > MAX_RANKED:
        raise ValueError(f"rank takes {MAX_RANKED:,} items, not {len(items):,}.")
    return list(dict.fromkeys(items))


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, str) and given.lower() not in ("true", "false") else given


UserId = Annotated[str | None, checked_id("user")]
ITEM_IDS = checked(partial(as_ids, what="item"), AnyId | list[AnyId])
ItemIds = Annotated[list[str], ITEM_IDS]
Passed = Annotated[
    dict[str, list[str]] | None, checked(_lists_by_action, list[AnyId] | dict[str, list[AnyId]])
]
Seen = Annotated[bool | tuple[Name, ...] | None, BeforeValidator(_listed)]
Cap = Annotated[int, Field(ge=1, le=MAX_HITS), BeforeValidator(_cap)]


def _rule(option: str) -> PlainValidator:
    """The values are checked later, against the catalogue."""
    return checked(partial(_mapping, option), dict[str, Any])


class Options(BaseModel):
    """A call's keywords. None is the same as leaving an option out."""

    model_config = ConfigDict(
        defer_build=True, frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Validate a caller's keywords. The error names the one at fault."""
        try:
            return cls.model_validate({name: value for name, value in options.items() if value is not None})
        except ValidationError as error:
            problem = error.errors()[-1]
        path = problem["loc"]
        # A list's entry is named as in events.3.item. Other paths go on into a type's alternatives.
        name = ".".join(map(str, path[:3] if len(path) > 1 and isinstance(path[1], int) else path[:1]))
        if problem["type"] == "extra_forbidden":
            known = f" Known: {', '.join(cls.model_fields)}." if len(path) == 1 else ""
            raise IndicatorError(f"Unknown option {name!r:.80}.{known}")
        if problem["type"] == "missing":
            raise IndicatorError(f"The option {name!r} is needed.")
        if problem["type"] == "value_error":
            raise IndicatorError(f"Option {name!r}: {problem['ctx']['error']}")
        raise IndicatorError(f"Option {name!r} cannot be {problem['input']!r:.80}. {problem['msg']}.")


class Request(Options):
    """What every placement takes."""

    k: Annotated[int, _count("k", 1)] = 10
    """How many hits."""
    exclude: Annotated[list[str] | None, ITEM_IDS] = None
    """Leave these items out."""
    where: Annotated[dict[str, Any] | None, _rule("where")] = None
    """Property -> a value, a list of values, or {"min": ..., "max": ...}. All must hold."""
    where_not: Annotated[dict[str, Any] | None, _rule("where_not")] = None
    """The same form. None may hold."""
    boost: Annotated[dict[str, Any] | None, _rule("boost")] = None
    """Property -> value -> multiplier. Below 1 it demotes."""

    @property
    def stored_user(self) -> str | None:
        return None


class Page(Request):
    """The options of a list that is shown."""

    offset: Annotated[int, _count("offset", 0)] = 0
    """Skip this many hits."""
    pin: Annotated[dict[str, int] | None, checked(_positions, dict[str, PositiveInt])] = None
    """Item -> its position, from 1. An item that is unavailable or against a rule is passed over."""
    max_per: dict[str, Cap] | None = None
    """Property -> how many hits may share one of its values."""
    properties: Annotated[list[str] | None, checked(partial(as_ids, what="property"), list[str])] = None
    """Which properties each hit carries."""
    explain: bool = False
    """Give each hit its reasons."""


class FromAllItems(Page):
    """The options of a list that may hold any item."""

    backfill: Name | None = None
    """What fills a short list: "popular", "trending", "none", or a property ("price", "-price")."""
    probe: PositiveInt | None = None
    """Search only this many clusters."""


class Weighing(Request):
    """How a history counts. Query settings that are left out come from the model."""

    recent: Window | None = None
    """How many of each action's latest distinct items to query with."""
    decay: Decay | None = None
    """The item at rank r, from 1, has weight r ** -decay."""
    weights: dict[Name, Weight] | None = None
    """A multiplier for each action."""
    rerank: bool | None = None
    """False gives the sum's own order."""


class ForUser(Weighing):
    """A request for a stored user, a passed history, or one after the other."""

    user: UserId = None
    """A user whose history is stored."""
    history: Passed = None
    """Items, oldest first; or such a list for each action."""

    @property
    def stored_user(self) -> str | None:
        return self.user


class Personal(FromAllItems, Weighing):
    """The options of `recommend` and `batch`."""

    exclude_seen: Seen = None
    """Leave out everything that the user did the primary action on, or one of these actions."""


class Recommend(Personal, ForUser):
    """The best items for a user."""


class Similar(FromAllItems):
    """The items that are like one item, or like several that count equally."""

    item: ItemIds = Field(validation_alias=AliasChoices("item", "items"))
    """One item, or several."""


class Together(FromAllItems):
    """The items that are bought in the same order as these."""

    items: ItemIds
    """The cart."""


class BuyAgain(Page, ForUser):
    """What the user has bought, the likeliest to be bought again first."""


class Rank(Page, ForUser):
    """The caller's items, in the best order for a user."""

    items: Annotated[ItemIds, AfterValidator(_to_rank)]
    """Up to 1,000 items, in the order that holds where nothing is known."""
    k: Annotated[int, _count("k", 1)] = MAX_RANKED
    """How many hits. The default gives all."""


class SearchBoost(ForUser):
    """The parameters that personalise an edismax query on the shop's own Solr collection."""

    field: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_.-]*$", max_length=200)] = "id"
    """The collection's field that holds the item id."""
    k: Annotated[int, _count("k", 1, MAX_SEARCH_BOOSTS)] = 200
    """How many of the user's best items are lifted."""
    strength: Annotated[float, Field(gt=0, le=1_000)] = 1.0
    """The score of the user's best item is multiplied by 1 + strength."""
    exclude_seen: Seen = None
    """Do not lift what the user did the primary action on, or one of these actions. The default is False."""
