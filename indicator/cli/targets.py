"""Commands on a target as a whole."""

from datetime import UTC, datetime

from typer import Typer

import indicator
from indicator.cli import options, printing
from indicator.targets.generations import Status

app = Typer()


@app.command()
def status(target: options.Target, as_json: options.Json = False) -> None:
    """Show the generations, with their age, counts and settings."""
    found = indicator.status(target)
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        _print_status(found)


@app.command()
def rollback(target: options.Target) -> None:
    """Serve the previous generation again."""
    print(f"Serving generation {indicator.rollback(target).name}.")


def _print_status(found: Status) -> None:
    rows = []
    for generation in reversed(found.generations):
        summary = generation.manifest.summary
        minutes = int((datetime.now(UTC) - generation.published).total_seconds() // 60)
        age = f"{minutes // 1440}d {minutes // 60 % 24}h {minutes % 60}m"
        state = "serving" if generation.name == found.serving else "kept"
        counts = (
            f"{count:,}" for count in (summary.events, summary.users, summary.items, summary.indicators)
        )
        rows.append([generation.name, state, age, *counts])
    printing.table(["generation", "state", "age", "events", "users", "items", "indicators"], rows)
    serving = next(
        generation.manifest for generation in found.generations if generation.name == found.serving
    )
    settings = [pair for pair in (*serving.training, *serving.query) if pair[1] not in (None, {})]
    print()
    printing.table(["setting", "serving value"], settings)
    if found.properties:
        print()
        printing.table(["property", "kind"], sorted(found.properties.items()))
