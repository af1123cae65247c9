"""What to set, in one sentence, and the evidence for it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import tomli_w

from indicator.evaluation.intervals import Estimate, estimate
from indicator.evaluation.results import Finding
from indicator.evaluation.rows import Result
from indicator.evaluation.tables import MODEL, SHORT_WINDOWS, Sweep, Tables
from indicator.settings import QuerySettings, Window

ALPHA = 0.05
"""Arms that compete for the advice share it (Bonferroni), as the best of many would pass by luck."""
USUAL_WINDOW = 5


class Comparison:
    """Each short window of one arm against its full history."""

    def __init__(self, sweep: Sweep) -> None:
        self.full = sweep["all"]
        self.gains = {n: _gain(sweep[n], self.full, len(SHORT_WINDOWS)) for n in SHORT_WINDOWS}
        self.better = [n for n, gain in self.gains.items() if gain.sign > 0]
        self.worse = [n for n, gain in self.gains.items() if gain.sign < 0]
        # A window that is longer than every history is the full history by another name.
        different = [n for n in SHORT_WINDOWS if sweep[n].outcome is not self.full.outcome]
        self.highest = max(self.better or different or [USUAL_WINDOW], key=lambda n: self.gains[n].mean)

    @property
    def best(self) -> Window | None:
        """None if the data cannot tell."""
        return self.highest if self.better else "all" if self.worse else None

    def verdict(self) -> str:
        full = f"full history scores {self.full.outcome.map.mean():.4f}"
        if self.better:
            return f"{full} and loses to {self._window(self.highest)}."
        if self.worse:
            return f"{full}; no window clearly beats it, and it beats {self._window(max(self.worse))}."
        return f"{full}, and no window differs clearly; the highest is {self._window(self.highest)}."

    def _window(self, n: int) -> str:
        return f"{_latest(n)} ({_change(self.gains[n], self.full)})"


def finding_of(tables: Tables, k: int) -> Finding:
    present = tables.manifest.query
    served, plain = Comparison(tables.windows), Comparison(tables.plain)
    best = tables.windows[served.best or "all"]
    others = _other_arms(tables)
    servable = [result for result in others if result.query]
    if rival := _best_ahead(servable, best, len(servable)):
        assert rival.query is not None
        advised = rival.query
        advice = f"Set {_spelled(_changes(advised, present))}, as the arm {rival.label!r} does best."
    else:
        advised = present.but(recent=served.best)
        advice = _window_advice(served.best, present.recent)

    evidence = [
        f"That rests on MAP@{k} for {len(best.outcome.users):,} users under {tables.protocol}.",
        *_beaten_by(tables.baselines, best),
        *_beaten_by(others, best),
        f"For the served model, {served.verdict()}",
    ]
    if tables.plain is not tables.windows:
        evidence.append(f"For plain B'B, {plain.verdict()}")
        if plain.better and not served.better:
            evidence.append(f"Query with {_latest(plain.highest)} only if you serve plain B'B.")
    if tables.is_ranked:
        unranked = tables.unranked["all"]
        gain = _change(_gain(served.full, unranked), unranked)
        evidence.append(f"The ranker changes the sum's {unranked.outcome.map.mean():.4f} by {gain}.")
    if tables.untouched:
        ours, popular, trending = (
            tables.untouched[arm].outcome.map.mean() for arm in (MODEL, "popular", "trending")
        )
        evidence.append(
            f"On items that the user had never touched, the model scores {ours:.4f}, popular {popular:.4f} "
            f"and trending {trending:.4f}."
        )
    if not _changes(advised, present):
        advised = present.but(recent=served.highest if present.recent == "all" else "all")
    return Finding(
        recent=served.best,
        recent_without_decay=Comparison(tables.other_decay if present.decay else tables.unranked).best,
        text=" ".join([advice, *evidence]),
        advice=advice,
        evidence=evidence,
        experiment=_experiment(present, advised),
    )


def _other_arms(tables: Tables) -> list[Result]:
    sweeps = [
        sweep for sweep in (tables.unranked, tables.other_decay, tables.plain) if sweep is not tables.windows
    ]
    arms = [result for sweep in sweeps for result in sweep.values()] + tables.cut_offs
    for window, sweep in tables.by_training_window.items():
        if sweep is not tables.unranked:
            arms += [
                replace(result, name=f"{result.name}, trained on the {window}") for result in sweep.values()
            ]
    return arms


def _best_ahead(results: Sequence[Result], served: Result, tries: int = 1) -> Result | None:
    """The best of the results that clearly beat the served model."""
    best_first = sorted(results, key=lambda result: -result.outcome.map.mean())
    return next((result for result in best_first if _gain(result, served, tries).sign > 0), None)


def _beaten_by(results: Sequence[Result], served: Result) -> Iterator[str]:
    if ahead := _best_ahead(results, served):
        yield f"The arm {ahead.label!r} beats the served model, by {_change(_gain(ahead, served), served)}."


def _window_advice(best: Window | None, present: Window) -> str:
    if best is None:
        return f"Keep {_spelled({'recent': present})}: the data cannot tell which query window is best."
    history = "the full history" if best == "all" else _latest(best)
    return f"Query with {history}: {'keep' if best == present else 'set'} {_spelled({'recent': best})}."


def _experiment(present: QuerySettings, other: QuerySettings) -> dict[str, Any]:
    changes = _changes(other, present)
    name = "-".join(f"{setting}-{value}".lower() for setting, value in changes.items())
    return {"name": name, "arms": {"present": _changes(present, other), name: changes}}


def _changes(new: QuerySettings, old: QuerySettings) -> dict[str, Any]:
    return {setting: value for setting, value in new if value != getattr(old, setting)}


def _spelled(settings: Mapping[str, Any]) -> str:
    """
    >>> _spelled({"recent": "all", "rerank": False})
    'recent = "all" and rerank = false'
    """
    return " and ".join(tomli_w.dumps(settings).splitlines())


def _gain(result: Result, reference: Result, tries: int = 1) -> Estimate:
    return estimate(result.outcome.map - reference.outcome.map, 1 - ALPHA / tries)


def _change(gain: Estimate, reference: Result) -> str:
    base = reference.outcome.map.mean()
    relative = f", or {gain.mean / base:+.0%}" if base else ""
    return f"{gain.mean:+.4f}{relative}; interval {gain.low:+.4f} to {gain.high:+.4f}"


def _latest(n: int) -> str:
    return f"the latest {n} items" if n > 1 else "the latest item"
