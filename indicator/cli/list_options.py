"""The options that `recommend` and `batch` share, and their keywords in the library."""

import inspect
from functools import wraps
from typing import Annotated, Any

from typer import Option

from indicator.cli.options import Command, literal, pair, with_parameters
from indicator.errors import IndicatorError


def _option(flag: str, metavar: str, text: str, panel: str = "Rules") -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel=panel)


Texts = list[str] | None


def with_list_options(command: Command) -> Command:
    """Give a command these options. It receives the ones that were set as `keywords`."""
    added = inspect.signature(_keywords).parameters

    @wraps(command)
    def run(**arguments: Any) -> None:
        keywords = _keywords(**{name: arguments.pop(name) for name in added})
        command(**arguments, keywords={name: value for name, value in keywords.items() if value is not None})

    return with_parameters(run, command, "keywords", list(added.values()))


def _keywords(
    *,
    k: Annotated[int | None, Option("-k", help="How many hits. The default is 10.")] = None,
    offset: Annotated[int | None, Option(help="Skip this many hits.")] = None,
    properties: Annotated[Texts, Option("--property", metavar="NAME", help="Give each hit this one.")] = None,
    recent: Annotated[
        str | None, _option("--recent", "N|all", "How many of each action's latest items count.", "Query")
    ] = None,
    decay: Annotated[
        float | None, _option("--decay", "D", "The item at rank r has weight r ** -D.", "Query")
    ] = None,
    weight: Annotated[Texts, _option("--weight", "ACTION=W", "Multiply an action's items.", "Query")] = None,
    no_rerank: Annotated[bool, _option("--no-rerank", "", "Keep the sum's own order.", "Query")] = False,
    probe: Annotated[int | None, _option("--probe", "N", "Search only this many clusters.", "Query")] = None,
    include_seen: Annotated[bool, _option("--include-seen", "", "Allow items that the user has.")] = False,
    exclude_seen: Annotated[
        Texts, _option("--exclude-seen", "ACTION", "Leave out what the user did this action on.")
    ] = None,
    where: Annotated[Texts, _option("--where", "NAME=VALUE", "Also NAME>=MIN and NAME<=MAX.")] = None,
    where_not: Annotated[Texts, _option("--where-not", "NAME=VALUE", "The same forms.")] = None,
    boost: Annotated[Texts, _option("--boost", "NAME=VALUE:FACTOR", "Multiply these items' scores.")] = None,
    max_per: Annotated[Texts, _option("--max-per", "NAME=N", "Hits per value.")] = None,
    exclude: Annotated[Texts, _option("--exclude", "ITEM", "Leave this item out.")] = None,
    pin: Annotated[Texts, _option("--pin", "ITEM=POSITION", "Put an item there, counting from 1.")] = None,
    backfill: Annotated[
        str | None, _option("--backfill", "ORDER", "popular, trending, none, or a property.")
    ] = None,
) -> dict[str, Any]:
    if include_seen and exclude_seen:
        raise IndicatorError("Give --include-seen or --exclude-seen, not both.")
    return {
        "k": k,
        "offset": offset,
        "properties": properties,
        "recent": recent,
        "decay": decay,
        "weights": _numbers(weight, "ACTION=WEIGHT"),
        "rerank": False if no_rerank else None,
        "probe": probe,
        "exclude_seen": False if include_seen else exclude_seen,
        "where": _conditions(where),
        "where_not": _conditions(where_not),
        "boost": _boosts(boost),
        "max_per": _numbers(max_per, "NAME=N"),
        "exclude": exclude,
        "pin": _numbers(pin, "ITEM=POSITION"),
        "backfill": backfill,
    }


def _numbers(texts: Texts, form: str) -> dict[str, Any] | None:
    """The name may hold an equals sign, as an id may."""
    numbers = {}
    for text in texts or ():
        pair(text, form)
        name, _, number = text.rpartition("=")
        numbers[name] = literal(number)
    return numbers or None


def _conditions(texts: Texts) -> dict[str, Any] | None:
    values: dict[str, list[str]] = {}
    ranges: dict[str, dict[str, str]] = {}
    for text in texts or ():
        name, value = pair(text, "NAME=VALUE, NAME<=VALUE or NAME>=VALUE")
        if name.endswith((">", "<")):
            ranges.setdefault(name[:-1], {})["min" if name.endswith(">") else "max"] = value
        else:
            values.setdefault(name, []).append(value)
    if both := values.keys() & ranges.keys():
        raise IndicatorError(f"Give {min(both)!r} either values or a range.")
    return {**values, **ranges} or None


def _boosts(texts: Texts) -> dict[str, dict[str, Any]] | None:
    boosts: dict[str, dict[str, Any]] = {}
    for name, rest in map(pair, texts or ()):
        value, _, factor = rest.rpartition(":")
        boosts.setdefault(name, {})[value] = literal(factor)
    return boosts or None
