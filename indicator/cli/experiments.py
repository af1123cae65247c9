"""Commands on live experiments."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import indicator
from indicator.cli import options, printing
from indicator.cli.options import INPUT, with_settings
from indicator.core.output import for_terminal
from indicator.settings import Settings

log = logging.getLogger(__name__)
app = Typer(help="Compare query settings on real customers.", no_args_is_help=True)


@app.command()
def start(
    target: options.Target,
    file: Annotated[Path, Argument(help="A TOML file with a name, and an arms table.", show_default=False)],
) -> None:
    """Divide users among the arms of an experiment."""
    experiment = indicator.start_experiment(target, file)
    print(f"Started the experiment {experiment.name!r}.")
    printing.table(["arm", "share"], ([arm.name, f"{arm.share:.1%}"] for arm in experiment.arms))


@app.command()
def stop(target: options.Target) -> None:
    """Give everyone the model's own settings again."""
    print(f"Stopped the experiment {indicator.stop_experiment(target).name!r}.")


@app.command()
@with_settings(**INPUT)
def report(
    target: options.Target,
    settings: Settings,
    events: Annotated[
        list[str] | None, Argument(help="A log to take purchases from, in place of the recorded events.")
    ] = None,
    out: Annotated[Path | None, Option(help="A folder for report.html and report.json.")] = None,
    json: options.Json = False,
) -> None:
    """Say which arm wins, or how many more users it takes to tell."""
    from indicator.evaluation.live.page import table

    found = indicator.experiment_report(target, events or None, out, config=settings)
    if json:
        print(found.model_dump_json(indent=1))
    else:
        print(
            for_terminal(found.summary),
            *(f"Warning: {for_terminal(one)}" for one in found.warnings),
            sep="\n",
        )
        print()
        printing.table(*table(found))
        print("\nIn brackets: the 95% interval of the gain over the first arm.")
    if out is not None:
        log.info("Wrote %s", out / "report.html")
