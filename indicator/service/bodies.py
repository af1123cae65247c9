"""The JSON bodies of the calls that are not lists. The client checks the values."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, SkipValidation

from indicator.errors import IndicatorError
from indicator.limits import MAX_REQUEST_IDS
from indicator.serving.request import ItemIds, Options, checked, checked_id


def _time(given: Any) -> Any:
    """JSON has no type for times."""
    if isinstance(given, bool):
        raise IndicatorError("A time is ISO text or epoch seconds.")
    try:
        return datetime.fromisoformat(given) if isinstance(given, str) else given
    except ValueError:
        raise IndicatorError(f"{given!r:.80} is not an ISO time, such as 2026-03-31T12:00:00Z.") from None


User = Annotated[str, checked_id("user")]
Item = Annotated[str, checked_id("item")]


class EventDetails(Options):
    action: Annotated[str, checked_id("action")] | None = None
    """The default is the model's primary action."""
    time: Annotated[datetime | float | None, checked(_time, datetime | float)] = None
    """ISO 8601 text (UTC if it has no zone), or epoch seconds. The default is now."""
    value: SkipValidation[Annotated[float, Field(ge=0)] | None] = None
    """What the event was worth, such as the price paid."""
    order: Annotated[str, checked_id("order")] | None = None
    """Events with the same order were bought together."""


class Event(EventDetails):
    """Something that a user did."""

    user: User
    item: Item


class Record(EventDetails):
    """Store `events`, or what one `user` did to an `item` or several. The other fields are their defaults."""

    events: Annotated[list[Event], Field(max_length=MAX_REQUEST_IDS, fail_fast=True)] | None = None
    user: User | None = None
    item: ItemIds | None = None


class Retract(Options):
    """Take items out of a user's history, after a return or a mistake."""

    user: User
    item: ItemIds


class Merge(Options):
    """Join a visitor's history to a customer's."""

    visitor: User
    into: User


class Forget(Options):
    """Erase a user for good."""

    user: User


class History(Options):
    """Each action's distinct items that are stored for a user, oldest first."""

    user: User


class ArmOfUser(Options):
    """The user's arm of the running experiment. Asking enters nobody."""

    user: User


class Hide(Options):
    """Stop recommending one item or several."""

    item: ItemIds


class Show(Options):
    """Undo hide."""

    item: ItemIds


class Properties(Options):
    """Each item's catalogue properties."""

    items: ItemIds


class ItemRow(Options):
    """An item's id. Every other field is a property to set, and null removes one."""

    model_config = ConfigDict(extra="allow")

    item: Item


class UpdateItem(ItemRow):
    """Set properties of an item. Every other field is one, and null removes it."""

    create: bool = False
    """Add the item if it is new."""

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        removed = {name: None for name in options.keys() - cls.model_fields.keys() if options[name] is None}
        return super().of(options).model_copy(update=removed)


class UpdateItems(Options):
    """Set properties of many items, and create the new ones."""

    # Rows only: the client would take text for the path of a file to read.
    items: Annotated[list[ItemRow], Field(fail_fast=True)]
    replace: bool = False
    """These are the whole catalogue, so all other items go off sale."""
    force: bool = False
    """Replace even if that takes more than half of the items off sale."""
