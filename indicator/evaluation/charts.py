"""The report's charts, as SVG."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from indicator.evaluation.baselines import OWN_RECENT
from indicator.evaluation.results import Row
from indicator.evaluation.tables import WINDOWS

COLOURS = ("#0b63b6", "#d9730d", "#2a8a5b", "#8a4fb0")
GREY = "#5f6b76"
BASELINE_STYLES = {"trending": "--", "popular": ":", OWN_RECENT: "-."}
WINDOW_LABELS = [str(n) for n in WINDOWS]


def query_window_chart(rows: Sequence[Row], k: int) -> str:
    figure, axes = _figure("Latest items in the query (n)", f"MAP@{k}, with 95% interval")
    families = dict.fromkeys(row.arm for row in rows if row.recent is not None)
    for family, colour in zip(families, COLOURS, strict=False):
        _line(axes, range(len(WINDOWS)), [row for row in rows if row.arm == family], family, colour)
    for row in rows:
        if row.arm in BASELINE_STYLES:
            axes.axhline(
                row.map, color=GREY, linestyle=BASELINE_STYLES[row.arm], linewidth=1.2, label=row.arm
            )
    axes.set_xticks(range(len(WINDOWS)), WINDOW_LABELS)
    return _finished(figure, axes)


def training_window_chart(rows: Sequence[Row], k: int) -> str:
    figure, axes = _figure(f"Latest items in the query (n); cells are MAP@{k}", "Training window")
    groups = list(dict.fromkeys(row.group for row in rows))
    grid = np.array([[row.map for row in rows if row.group == group and row.recent] for group in groups])
    axes.pcolormesh(range(len(WINDOWS)), range(len(groups)), grid, cmap="Blues", edgecolors="white")
    for (down, across), value in np.ndenumerate(grid):
        colour = "white" if value > grid.min() + 0.6 * np.ptp(grid) else "black"
        weight = "bold" if value == grid.max() else "normal"
        axes.text(across, down, f"{value:.3f}", ha="center", va="center", color=colour, weight=weight, size=8)
    axes.set_xticks(range(len(WINDOWS)), WINDOW_LABELS)
    axes.set_yticks(range(len(groups)), [group.replace(" of the", "\nof the") for group in groups])
    axes.grid(False)
    return _svg(figure)


def coverage_chart(rows: Sequence[Row], k: int) -> str:
    figure, axes = _figure("Coverage: share of the catalogue searched", f"MAP@{k}, with 95% interval")
    for choice, colour in zip(("ranked", "at random"), COLOURS, strict=False):
        chosen = [row for row in rows if row.arm in (choice, "all clusters")]
        _line(axes, [row.coverage or 0 for row in chosen], chosen, f"clusters {choice}", colour)
    axes.set_xlim(0, 1.02)
    axes.xaxis.set_major_formatter("{x:.0%}")
    return _finished(figure, axes)


def _figure(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.4, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=across, ylabel=up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e4e8ec")
    return figure, axes


def _line(axes: Axes, across: Sequence[float], rows: Sequence[Row], name: str, colour: str) -> None:
    axes.plot(across, [row.map for row in rows], marker="o", markersize=4, color=colour, label=name)
    lows, highs = [row.map_low or 0 for row in rows], [row.map_high or 0 for row in rows]
    axes.fill_between(across, lows, highs, color=colour, alpha=0.13, linewidth=0)


def _finished(figure: Figure, axes: Axes) -> str:
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=8)
    return _svg(figure)


def _svg(figure: Figure) -> str:
    """The same figures give the same bytes."""
    text = io.StringIO()
    with rc_context({"svg.hashsalt": "indicator"}):
        figure.savefig(text, format="svg", metadata={"Date": None})
    return text.getvalue()
