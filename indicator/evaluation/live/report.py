"""The report of a target's experiment."""

from pathlib import Path
from typing import Any

from indicator.core.output import write_text
from indicator.errors import IndicatorError
from indicator.evaluation.live.outcomes import Purchases, outcomes_of
from indicator.evaluation.live.page import page
from indicator.evaluation.live.verdict import ExperimentReport, report_of
from indicator.reading.log import Source, read_log
from indicator.settings import Config, Settings
from indicator.targets.experiment import latest
from indicator.targets.histories.amendments import Amendments
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, open_target
from indicator.workflows.recorded import everything


class NoExperimentError(IndicatorError):
    def __str__(self) -> str:
        return "No experiment has run on this target. Run: indicator experiment start TARGET FILE.toml"


def experiment_report(
    target: Location,
    events: Source | None = None,
    out: Location | None = None,
    *,
    config: Config = None,
    **options: Any,
) -> ExperimentReport:
    """How the running or latest experiment stands. With `out`, also write report.html and report.json there.

    Purchases come from the recorded events, or from the log `events` in their place. Other keywords are
    `InputSettings`, which say how to read that log.
    """
    settings = Settings.for_job("experiment_report", ("input",), config, options)
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    manifest = opened.index().generation.manifest
    experiment = latest(opened.live)
    if experiment is None:
        raise NoExperimentError
    amendments = Amendments.of(opened.live)
    if events is None:
        bought = Purchases.recorded(everything(opened.live, amendments.merged, experiment.started), manifest)
    else:
        logged = read_log(events, settings.input)
        if not logged.timed:
            raise IndicatorError("The log needs times, to tell which purchases followed a user's entry.")
        bought = Purchases.in_log(amendments.applied(logged), manifest, experiment.started)
    report = report_of(experiment, outcomes_of(opened.live, experiment, amendments.merged, bought))
    if out is not None:
        write_text(Path(out, "report.json"), report.model_dump_json(indent=1))
        write_text(Path(out, "report.html"), page(report))
    return report
