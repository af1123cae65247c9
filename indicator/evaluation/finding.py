"""The plain-language answer to "how much history should I query?"."""

from collections.abc import Mapping

from indicator.evaluation.intervals import estimate
from indicator.evaluation.results import Finding
from indicator.evaluation.tables import SHORT_WINDOWS, Experiments, Result
from indicator.settings import Window

CONFIDENCE = 1 - 0.05 / len(SHORT_WINDOWS)
"""Bonferroni: the best of seven windows would pass a plain 95% test by luck too often."""


class Comparison:
    """Each short window against full history."""

    def __init__(self, results: Mapping[Window, Result]) -> None:
        full = results["all"].outcome.metrics["map"]
        self.users, self.full = len(full), float(full.mean())
        self.gains = {
            n: estimate(results[n].outcome.metrics["map"] - full, CONFIDENCE) for n in SHORT_WINDOWS
        }
        self.better = [n for n, gain in self.gains.items() if gain.low is not None and gain.low > 0]
        self.worse = [n for n, gain in self.gains.items() if gain.high is not None and gain.high < 0]
        self.best = max(self.better or SHORT_WINDOWS, key=lambda n: self.gains[n].mean)

    def verdict(self) -> str:
        full = f"full history scores {self.full:.4f}"
        if self.better:
            return f"{full} and loses to {self._change(self.best)}."
        if self.worse:
            return f"{full}; no window clearly beats it, and it beats {self._change(max(self.worse))}."
        return f"{full}, and no window differs clearly; the highest is {self._change(self.best)}."

    def _change(self, n: int) -> str:
        gain = self.gains[n]
        relative = f", or {gain.mean / self.full:+.0%}" if self.full else ""
        interval = f"{gain.low:+.4f} to {gain.high:+.4f}"
        return f"the latest {_items(n)} ({gain.mean:+.4f}{relative}; interval {interval})"


def finding_of(experiments: Experiments, k: int) -> Finding:
    served = Comparison(experiments.windows)
    flat = Comparison(experiments.other_decay) if experiments.decay else served
    decay = f"decay {experiments.decay:g}"
    recent: Window | None
    if served.better:
        recent, advice = served.best, f"Query with the latest {_items(served.best)}."
    elif flat.better:
        recent = "all"
        advice = (
            f"Recent items matter here. Query with the latest {_items(flat.best)}, or with all and {decay}."
        )
    elif served.worse:
        recent, advice = "all", "Query with the full history."
    else:
        recent, advice = None, "The data cannot tell which query window is best."
    sentences = [
        advice,
        f"That rests on MAP@{k} for {served.users:,} users under {experiments.protocol}.",
        f"With every item counting the same, {flat.verdict()}",
    ]
    if experiments.decay:
        sentences.append(f"With the model's {decay}, which favours recent items, {served.verdict()}")
    without_decay: Window | None = flat.best if flat.better else "all" if flat.worse else None
    return Finding(recent=recent, recent_without_decay=without_decay, text=" ".join(sentences))


def _items(n: int) -> str:
    return f"{n} items" if n > 1 else "item"
