"""Commands on the catalogue."""

from typing import Annotated

from typer import Argument, Typer

import indicator
from indicator.cli import options
from indicator.cli.options import Ids, literal, pair

app = Typer()


@app.command()
def hide(target: options.Target, items: Ids) -> None:
    """Stop recommending items."""
    indicator.Recommender(target).hide(items)


@app.command()
def show(target: options.Target, items: Ids) -> None:
    """Recommend hidden items again."""
    indicator.Recommender(target).show(items)


@app.command()
def update_item(
    target: options.Target,
    item: str,
    changes: Annotated[list[str], Argument(help="NAME=VALUE, with the value as in TOML. NAME= removes one.")],
) -> None:
    """Set properties of an item."""
    properties = {name: literal(value) if value else None for name, value in map(pair, changes)}
    indicator.Recommender(target).update_item(item, **properties)
