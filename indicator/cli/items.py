"""Commands on the catalogue."""

from typing import Annotated

from typer import Argument, Option, Typer

import indicator
from indicator.cli import options
from indicator.cli.options import INPUT, Ids, literal, pair, with_settings
from indicator.settings import Settings
from indicator.targets.target import PUBLISHER_TIMEOUT

LOG_ONLY = ("user", "time", "action", "value", "order", "guest", "sql")

app = Typer()


@app.command()
def hide(target: options.Target, items: Ids) -> None:
    """Stop recommending items."""
    _client(target).hide(items)


@app.command()
def show(target: options.Target, items: Ids) -> None:
    """Recommend hidden items again."""
    _client(target).show(items)


@app.command()
def update_item(
    target: options.Target,
    item: str,
    changes: Annotated[list[str], Argument(help="NAME=VALUE, with the value as in TOML. NAME= removes one.")],
    create: Annotated[bool, Option("--create", help="Add the item if it is new.")] = False,
) -> None:
    """Set properties of an item."""
    properties = {name: literal(value) if value else None for name, value in map(pair, changes)}
    if "create" in properties:
        raise indicator.IndicatorError("To add an item, pass --create.")
    _client(target).update_item(item, create=create, **properties)


@app.command()
@with_settings(**{name: kind for name, kind in INPUT.items() if name not in LOG_ONLY})
def items(
    target: options.Target,
    file: Annotated[str, Argument(help="A catalogue, with all items and properties or only some.")],
    settings: Settings,
    replace: Annotated[bool, Option("--replace", help="Take the items that it leaves out off sale.")] = False,
    force: Annotated[bool, Option("--force", help="Do so even if they are more than half.")] = False,
) -> None:
    """Load a feed of item properties, with no training."""
    result = _client(target).update_items(file, replace=replace, force=force, config=settings)
    print(
        f"Loaded {result.listed:,} items" + (f", and took {result.withdrawn:,} off sale." if replace else ".")
    )


def _client(target: str) -> indicator.Recommender:
    return indicator.Recommender(target, timeout=PUBLISHER_TIMEOUT)
