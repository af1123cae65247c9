"""Commands that give lists."""

from typing import Annotated, Any

import orjson
from typer import Option, Typer

import indicator
from indicator.cli import options, printing
from indicator.cli.options import literal, pair
from indicator.errors import IndicatorError

app = Typer()

RULES = "Rules"
Where = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE", help="Also NAME>=MIN and NAME<=MAX. Repeat it for more.", rich_help_panel=RULES
    ),
]
Boost = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE:FACTOR", help="Multiply these items' scores.", rich_help_panel=RULES),
]
MaxPer = Annotated[list[str] | None, Option(metavar="NAME=N", help="Hits per value.", rich_help_panel=RULES)]
Exclude = Annotated[
    list[str] | None, Option(metavar="ITEM", help="Leave this item out.", rich_help_panel=RULES)
]
Backfill = Annotated[
    str | None, Option(help="popular, trending, none, or a property.", rich_help_panel=RULES)
]
Offset = Annotated[int, Option(help="Skip this many hits.")]
Properties = Annotated[
    list[str] | None, Option("--property", help="Show this property. The default is the title.")
]
Explain = Annotated[bool, Option("--explain", help="Show the history items behind each hit.")]


@app.command()
def recommend(
    target: options.Target,
    user: Annotated[str | None, Option(help="A user whose history is stored.")] = None,
    history: Annotated[list[str] | None, Option(metavar="ITEM", help="Repeat it, oldest first.")] = None,
    similar: Annotated[
        list[str] | None, Option(metavar="ITEM", help="Items like this one, or this cart.")
    ] = None,
    k: options.Count = 10,
    recent: options.Recent = None,
    decay: Annotated[float | None, Option(help="The item at rank r has weight r ** -decay.")] = None,
    include_seen: Annotated[bool, Option("--include-seen", help="Allow items that the user has.")] = False,
    probe: options.Probe = None,
    offset: Offset = 0,
    properties: Properties = None,
    explain: Explain = False,
    as_json: options.Json = False,
    where: Where = None,
    where_not: Where = None,
    boost: Boost = None,
    max_per: MaxPer = None,
    exclude: Exclude = None,
    backfill: Backfill = None,
) -> None:
    """Recommend for a stored user, for a history, or from similar items."""
    if similar and (user or history or recent or include_seen or decay is not None):
        raise IndicatorError("--similar takes no --user, --history, --recent, --decay or --include-seen.")
    shop = indicator.Recommender(target)
    request: dict[str, Any] = {
        "k": k,
        "probe": probe,
        "offset": offset,
        "properties": properties,
        "explain": explain,
        "where": _conditions(where),
        "where_not": _conditions(where_not),
        "boost": _boosts(boost),
        "max_per": {name: literal(cap) for name, cap in map(pair, max_per or ())},
        "exclude": exclude,
        "backfill": backfill,
    }
    if similar:
        hits = shop.similar(similar, **request)
    else:
        request |= {"recent": recent, "decay": decay, "exclude_seen": False if include_seen else None}
        hits = shop.recommend(user, history=history, **request)
    if as_json:
        print(orjson.dumps([hit.as_json() for hit in hits], option=orjson.OPT_INDENT_2).decode())
        return
    if not properties:
        known = shop.properties([hit.item for hit in hits])
        titled = [{"title": known[hit.item]["title"]} if "title" in known[hit.item] else {} for hit in hits]
        hits = [hit._replace(properties=title) for hit, title in zip(hits, titled, strict=True)]
    printing.hits(hits, offset + 1)


def _conditions(texts: list[str] | None) -> dict[str, Any]:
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
    return {**values, **ranges}


def _boosts(texts: list[str] | None) -> dict[str, dict[str, Any]]:
    boosts: dict[str, dict[str, Any]] = {}
    for name, rest in map(pair, texts or ()):
        value, _, factor = rest.rpartition(":")
        boosts.setdefault(name, {})[value] = literal(factor)
    return boosts
