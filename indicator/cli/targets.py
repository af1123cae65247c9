"""Commands on a target as a whole."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import indicator
from indicator.cli import options, printing
from indicator.cli.options import SOLR, with_settings
from indicator.core.output import for_terminal
from indicator.settings import Settings
from indicator.targets.generations import Status

app = Typer()


@app.command()
def status(
    target: options.Target,
    as_json: options.Json = False,
    max_data_age: Annotated[
        float | None, Option(metavar="DAYS", min=0, help="Fail if the model's newest event is older.")
    ] = None,
) -> None:
    """Show the generations, with their age, counts and settings."""
    found = indicator.status(target)
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        _print_status(found)
    if max_data_age is not None:
        _refuse_old_data(found.last_event, max_data_age)


@app.command()
def rollback(target: options.Target) -> None:
    """Serve the previous generation again."""
    print(f"Serving generation {indicator.rollback(target).name}.")


@app.command()
def backup(target: options.Target, out: Annotated[Path, Option(help="The file to write.")]) -> None:
    """Write all that a target holds to one file, while it goes on serving."""
    generation = indicator.backup(target, out)
    print(f"Wrote {for_terminal(str(out))}, with generation {generation.name} serving.")


@app.command()
@with_settings(**SOLR)
def restore(
    file: Annotated[Path, Argument(help="What `indicator backup` wrote.", show_default=False)],
    to: options.To,
    settings: Settings,
    force: Annotated[bool, Option("--force", help="Replace all that an existing target holds.")] = False,
) -> None:
    """Bring a backup back, into a folder or Solr."""
    print(f"Serving generation {indicator.restore(file, to, force, config=settings).name}.")


def _print_status(found: Status) -> None:
    rows = []
    for generation in reversed(found.generations):
        summary = generation.manifest.summary
        state = "serving" if generation.name == found.serving else "kept"
        counts = (summary.events, summary.users, summary.items, summary.indicators)
        rows.append([generation.name, state, _age(generation.published), *(f"{count:,}" for count in counts)])
    printing.table(["generation", "state", "age", "events", "users", "items", "indicators"], rows)
    serving = next(one.manifest for one in found.generations if one.name == found.serving)
    if found.last_event:
        print(f"The newest event is {_age(found.last_event)} old: {found.last_event:%Y-%m-%d %H:%M} UTC.")
    printing.check(serving.check)
    if found.unused_actions:
        print("Recorded actions that the model does not use:", ", ".join(map(repr, found.unused_actions)))
    settings = [pair for pair in (*serving.training, *serving.query) if pair[1] not in (None, {})]
    print()
    printing.table(["setting", "serving value"], settings)
    if found.properties:
        print()
        printing.table(["property", "kind"], sorted(found.properties.items()))


def _refuse_old_data(last_event: datetime | None, days: float) -> None:
    if last_event is None:
        raise indicator.IndicatorError(
            "The age of the data is unknown. Train again, on events that have times."
        )
    if not (datetime.now(UTC) - last_event) / timedelta(days=1) <= days:
        raise indicator.IndicatorError(
            f"The newest event is {_age(last_event)} old, which is over {days:g} days. "
            "Check that training runs, and that its log is still written."
        )


def _age(moment: datetime) -> str:
    minutes = max(0, (datetime.now(UTC) - moment) // timedelta(minutes=1))
    return f"{minutes // 1440}d {minutes // 60 % 24}h {minutes % 60}m"
