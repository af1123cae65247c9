"""Commands on what users did."""

import logging
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import indicator
from indicator.cli import options
from indicator.cli.options import Ids, User

log = logging.getLogger(__name__)
app = Typer()


@app.command()
def record(
    target: options.Target,
    user: User,
    items: Ids,
    action: Annotated[str | None, Option(help="The default is the primary action.")] = None,
    value: Annotated[float | None, Option(help="What each event was worth, such as its price.")] = None,
    order: Annotated[str | None, Option(help="The id of the order that the items are in.")] = None,
) -> None:
    """Store what a user has just done."""
    indicator.Recommender(target).record(user, items, action, value=value, order=order)


@app.command()
def retract(target: options.Target, user: User, items: Ids) -> None:
    """Take items out of a user's history, after a return or a mistake."""
    shop = indicator.Recommender(target)
    known = set().union(*shop.history(user).values())
    shop.retract(user, items)
    if unknown := [item for item in items if item not in known]:
        log.warning("Not in the user's history: %s", ", ".join(map(repr, unknown)))


@app.command()
def merge(
    target: options.Target,
    visitor: Annotated[str, Argument(help="The id that the visitor had.", show_default=False)],
    into: Annotated[str, Option(help="The customer's id.", show_default=False)],
) -> None:
    """Join a visitor's history to a customer's."""
    indicator.Recommender(target).merge(visitor, into=into)


@app.command()
def forget(target: options.Target, user: User) -> None:
    """Erase a user's stored history, for good."""
    if not indicator.Recommender(target).forget(user):
        log.warning("The user %r was unknown. Their events until now are still kept out of training.", user)


@app.command()
def recorded(
    target: options.Target,
    out: Annotated[Path, Option(help="A .csv or .parquet file.", show_default=False)],
    user: Annotated[str | None, Option(help="Only this user's events.")] = None,
    since: Annotated[
        str | None,
        Option(metavar="TIME", help="Only events from this ISO date or time, or epoch second, on."),
    ] = None,
) -> None:
    """Write the recorded events as a log."""
    from indicator.workflows.recorded import recorded as read
    from indicator.workflows.recorded import write_recorded

    table = read(target, user, None if since is None else _time(since))
    write_recorded(table, out)
    print(f"Wrote {len(table):,} events to {out}.")


def _time(text: str) -> datetime | float:
    try:
        return (
            float(text)
            if text.replace(".", "", 1).isdigit() and len(text) > 8
            else datetime.fromisoformat(text)
        )
    except ValueError:
        raise indicator.IndicatorError(
            f"--since takes a time such as 2025-01-31 or 2025-01-31T09:30+01:00, not {text!r:.80}."
        ) from None
