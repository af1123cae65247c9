"""The command that gives lists."""

from typing import Annotated, Any

import orjson
from typer import Option, Typer

import indicator
from indicator.cli import options, printing
from indicator.cli.list_options import Texts, with_list_options
from indicator.errors import IndicatorError

app = Typer()


def _placement(flag: str, metavar: str, text: str) -> Any:
    return Option(flag, metavar=metavar, help=text, rich_help_panel="Other placements")


@app.command()
@with_list_options
def recommend(
    target: options.Target,
    keywords: dict[str, Any],
    user: Annotated[str | None, Option(help="A user whose history is stored.")] = None,
    history: Annotated[Texts, Option(metavar="ITEM", help="Repeat it, oldest first.")] = None,
    similar: Annotated[Texts, _placement("--similar", "ITEM", "Items like this one.")] = None,
    together: Annotated[Texts, _placement("--together", "ITEM", "Bought with these. Repeat it.")] = None,
    buy_again: Annotated[bool, _placement("--buy-again", "", "Only what the user has bought.")] = False,
    rank: Annotated[Texts, _placement("--rank", "ITEM", "Order these for the user. Repeat it.")] = None,
    search_boost: Annotated[
        str | None, _placement("--search-boost", "FIELD", "Parameters for a Solr search with ids in FIELD.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Show the history items behind each hit.")] = False,
    as_json: options.Json = False,
) -> None:
    """Give a list for a stored user, a history, a product page, a cart or a category page."""
    if sum(map(bool, (similar, together, buy_again, rank, search_boost))) > 1:
        raise IndicatorError(
            "Give only one of --similar, --together, --buy-again, --rank and --search-boost."
        )
    shop = indicator.Recommender(target)
    keywords |= {"user": user, "history": history, "explain": explain or None}
    if search_boost:
        _print_json(shop.search_boost(field=search_boost, **keywords))
        return
    if similar:
        hits = shop.similar(similar, **keywords)
    elif together:
        hits = shop.together(together, **keywords)
    elif rank:
        hits = shop.rank(rank, **keywords)
    else:
        hits = shop.buy_again(**keywords) if buy_again else shop.recommend(**keywords)
    if as_json:
        _print_json([hit.as_json() for hit in hits])
        return
    if "properties" not in keywords:
        known = shop.properties([hit.item for hit in hits])
        titled = [{"title": known[hit.item]["title"]} if "title" in known[hit.item] else {} for hit in hits]
        hits = [hit._replace(properties=title) for hit, title in zip(hits, titled, strict=True)]
    printing.hits(hits, keywords.get("offset", 0) + 1)


def _print_json(value: object) -> None:
    print(orjson.dumps(value, option=orjson.OPT_INDENT_2).decode())
