"""The JSON of replies, as types for the OpenAPI document."""

from typing import Any, Literal, get_type_hints

from pydantic import ConfigDict, create_model

from indicator.core.frozen import Frozen
from indicator.core.vocabulary import Value
from indicator.serving import hits


class Reply(Frozen):
    model_config = ConfigDict(defer_build=True, extra="forbid")


def _as_object(kind: Any, **changed: Any) -> Any:
    """A named tuple's fields as those of a JSON object, which leaves out the empty ones."""
    types = get_type_hints(kind) | changed
    fields: Any = {
        name: (types[name], None if name in kind._field_defaults else ...) for name in kind._fields
    }
    return create_model(kind.__name__, __base__=Reply, __doc__=kind.__doc__, **fields)


Reason = _as_object(hits.Reason)
Hit = _as_object(hits.Hit, reasons=list[Reason])  # type: ignore[valid-type]
SolrParameters = dict[str, str]
PropertiesByItem = dict[str, dict[str, Value]]
ItemsByAction = dict[str, list[str]]


class Hits(Reply):
    hits: list[Hit]  # type: ignore[valid-type]
    """Best first."""
    generation: str
    """The published model that gave the list."""
    arm: str | None
    """The arm of the running experiment that gave the list."""


class ArmName(Reply):
    arm: str | None
    """Null if no experiment runs."""


class Recorded(Reply):
    recorded: int
    """How many events the call held."""


class Forgotten(Reply):
    known: bool
    """Whether anything was stored for the id."""


class Done(Reply):
    """The change is durable, and in force."""


class Healthy(Reply):
    status: Literal["ok"]
    generation: str


class Error(Reply):
    error: str
