"""Commands on what users did."""

from typing import Annotated

from typer import Option, Typer

import indicator
from indicator.cli import options
from indicator.cli.options import Ids, User

app = Typer()


@app.command()
def record(
    target: options.Target,
    user: User,
    items: Ids,
    action: Annotated[str | None, Option(help="The default is the primary action.")] = None,
) -> None:
    """Store what a user has just done."""
    indicator.Recommender(target).record(user, items, action)


@app.command()
def forget(target: options.Target, user: User) -> None:
    """Erase a user's stored history, for good."""
    indicator.Recommender(target).forget(user)
