"""An experiment's report, as a table of text and as a page."""

from indicator.evaluation.live.verdict import ArmResult, ExperimentReport
from indicator.evaluation.pages import render

COLUMNS = {
    "conversion": ("conversion", ".2%"),
    "purchases_per_user": ("purchases per user", ".3f"),
    "value_per_user": ("value per user", ",.2f"),
}
"""Each figure's heading and format."""


def table(report: ExperimentReport) -> tuple[list[str], list[list[str]]]:
    """The header and the rows. In brackets is the interval of the gain over the control."""
    control = next(iter(report.arms.values()))
    figures = [name for name in COLUMNS if getattr(control, name) is not None]
    rows = [
        [name, f"{arm.share:.1%}", f"{arm.users:,}", *(_cell(arm, figure) for figure in figures)]
        for name, arm in report.arms.items()
    ]
    return ["arm", "share", "users", *(COLUMNS[figure][0] for figure in figures)], rows


def page(report: ExperimentReport) -> str:
    header, rows = table(report)
    return render(
        "experiment.html", title=f"Experiment: {report.name}", report=report, header=header, rows=rows
    )


def _cell(arm: ArmResult, figure: str) -> str:
    form, gain = COLUMNS[figure][1], arm.gains.get(figure)
    mean = format(getattr(arm, figure), form)
    return mean if gain is None or gain.low is None else f"{mean} ({gain.low:+{form}} to {gain.high:+{form}})"
