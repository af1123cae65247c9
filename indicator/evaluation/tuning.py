"""Choose query and signal settings on validation splits inside a log.

The search moves one setting at a time, from where the config starts it. It sees only the
validation users' MAP, and a step stands only if it gains by more than its standard error.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from indicator.core.arrays import Floats
from indicator.core.output import for_terminal, write_text
from indicator.data.cases import Cases, ProtocolName
from indicator.data.events import Events
from indicator.errors import IndicatorError
from indicator.evaluation.evaluate import measurable, require_users
from indicator.evaluation.intervals import Estimate, estimate
from indicator.evaluation.scoring import Arm, run
from indicator.evaluation.splits import Split, split_in_time
from indicator.reading.log import Source
from indicator.reading.sources import refuse_to_overwrite
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import Config, Settings, TrainingSettings
from indicator.targets.target import Location
from indicator.training.engine import LocalEngine
from indicator.training.evidence import Evidence, primary_action
from indicator.training.fit import model_of
from indicator.workflows.train import events_of

log = logging.getLogger(__name__)

ENOUGH_USERS = 1_500
FEWEST_FOLDS, MOST_FOLDS = 3, 5
"""One period can have a fashion of its own, however many users it has."""
LARGE_LOG = 3_000_000
"""With this many events, one split has to do."""
ROUNDS = 2
CLEAR_STEP = 1.0
"""Standard errors by which one step must gain."""
CLEAR_RESULT = 0.99
"""The whole gain must be sure at this level, or the start stands. It is high, as many trials compete."""
LEAST_GAIN_OF_AN_ACTION = 0.01


@dataclass(frozen=True)
class Tuning:
    settings: Settings
    summary: str
    """What changed, and the evidence."""


@dataclass(frozen=True)
class Knob:
    """A setting to search, with its values in order. `action` picks one of the query's weights."""

    name: str
    values: Sequence[Any]
    action: str | None = None

    def turned(self, settings: Settings, value: Any) -> Settings:
        if self.action is not None:
            value = settings.query.weights | {self.action: value}
        return settings.with_options(**{self.name: value})


class Fold:
    """One validation split. The evidence is gathered once, and weighed again for each trial."""

    def __init__(self, training: Events, cases: Cases, settings: Settings) -> None:
        self.cases = cases
        self.evidence = Evidence(LocalEngine(training), settings.training, quiet=True)
        self._latest: tuple[TrainingSettings, MemoryIndex] | None = None

    def scores(self, settings: Settings) -> Floats:
        if self._latest is None or self._latest[0] != settings.training:
            self._latest = settings.training, MemoryIndex(model_of(self.evidence, settings))
        return run(Arm(self._latest[1], settings.query), self.cases, settings.evaluation.k).metrics["map"]


def tune(
    events: Source,
    out: Location | None = None,
    *,
    protocol: ProtocolName = "holdout",
    config: Config = None,
    **options: Any,
) -> Tuning:
    """Find the settings that suit a log. With `out`, also write them as a config for `train`."""
    if protocol not in ("holdout", "replay"):
        raise IndicatorError(f'The protocol is "holdout" or "replay", not {protocol!r}.')
    if out is not None:
        refuse_to_overwrite(events, out)
    start = measurable(Settings.of(config).with_options(**options))
    start = start.but(query=start.served_query)
    splits = validation_splits(events_of(events, start).with_sorted_users(), protocol, start)
    search = _Search([Fold(split.training, cases, start) for split, cases in splits], start)
    for _ in range(ROUNDS):
        moved = [search.turn(knob) for knob in _knobs(search.folds[0].evidence, start)]
        if not any(moved):
            break

    before = search.scores(start)
    is_clear = (estimate(search.scores(search.best) - before, CLEAR_RESULT).low or 0) > 0
    chosen = search.without_idle_actions(search.best if is_clear else start)
    gain = estimate(search.scores(chosen) - before, CLEAR_RESULT)
    tuning = Tuning(chosen, _summary(start, chosen, protocol, search.folds, before, gain))
    if out is not None:
        write_text(Path(out), _commented(tuning))
    return tuning


class _Search:
    def __init__(self, folds: list[Fold], start: Settings) -> None:
        self.folds = folds
        self.best = start
        self._tried: dict[str, Floats] = {}

    def scores(self, settings: Settings) -> Floats:
        """MAP for each user of each fold."""
        key = settings.model_dump_json()
        if key not in self._tried:
            unclustered = settings.but(training=settings.training.without("clusters"))
            self._tried[key] = np.concatenate([fold.scores(unclustered) for fold in self.folds])
        return self._tried[key]

    def turn(self, knob: Knob) -> bool:
        """Move to the knob's value with the surest gain, if any has one."""
        log.info("Trying %s (MAP %.4f so far)", knob.action or knob.name, self.scores(self.best).mean())
        trials = [knob.turned(self.best, value) for value in knob.values]
        sure_gains = [self._sure_gain(trial) for trial in trials]
        if max(sure_gains) <= 0:
            return False
        self.best = trials[int(np.argmax(sure_gains))]
        return True

    def without_idle_actions(self, settings: Settings) -> Settings:
        """Weakly weighted noise is never clearly worse than nothing, so an action must earn its place."""
        evidence = self.folds[0].evidence
        for action in (action for action in evidence.log.actions if action != evidence.primary):
            trial = Knob("weights", (), action).turned(settings, 0.0)
            if self.scores(settings).mean() < (1 + LEAST_GAIN_OF_AN_ACTION) * self.scores(trial).mean():
                settings = trial
        return settings

    def _sure_gain(self, trial: Settings) -> float:
        gains = self.scores(trial) - self.scores(self.best)
        return float(gains.mean() - CLEAR_STEP * gains.std() / np.sqrt(len(gains)))


def validation_splits(
    events: Events, protocol: ProtocolName, settings: Settings
) -> Iterator[tuple[Split, Cases]]:
    """The latest share of the log, then the share before it, until there are enough users."""
    primary = primary_action(events.actions, settings.training.primary)
    repeats = not settings.query.exclude_seen
    users = 0
    for number in range(MOST_FOLDS):
        try:
            split = split_in_time(events, settings.evaluation.share)
            cases = split.cases(primary, protocol, settings.evaluation, repeats=repeats)
            cases = cases.where(cases.lengths > 0)
            require_users(cases)
        except IndicatorError:
            if number:
                return
            raise
        yield split, cases
        events = split.training
        users += len(np.unique(cases.user))
        if len(events) >= LARGE_LOG or (users >= ENOUGH_USERS and number + 1 >= FEWEST_FOLDS):
            return


def _knobs(evidence: Evidence, start: Settings) -> Iterator[Knob]:
    others = [action for action in evidence.log.actions if action != evidence.primary]
    for action in others:
        yield Knob("weights", (0.0, 0.25, 0.5, 1.0, 2.0, 4.0), action)
    yield Knob("decay", (0.0, 0.3, 0.6, 1.0, 1.5, 2.0))
    if not start.training.plain:
        if evidence.log.timed:
            yield Knob("freshness", (0.25, 0.6, 1.0, 1.5))
            yield Knob(
                "trending_days", [float(f"{evidence.usual_days * times:.2g}") for times in (0.5, 1, 2)]
            )
        yield Knob("trending", (0.0, 0.1, 0.3, 0.6, 1.0))
        yield Knob("regression", (0.0, 0.3, 1.0, 3.0))
        yield Knob("neighbours", (0.0, 1.0, 3.0))
        if others or not start.query.exclude_seen:
            yield Knob("own_items", (0.0, 0.3, 1.0, 3.0, 10.0))
    yield Knob("recent", (1, 2, 5, 10, 20, 50, 100, "all"))
    if evidence.log.timed and start.query.backfill != "none":
        yield Knob("backfill", ("popular", "trending"))


def _summary(
    start: Settings, chosen: Settings, protocol: str, folds: Sequence[Fold], before: Floats, gain: Estimate
) -> str:
    lines = [
        f"Tuned under {protocol}, on {len(before):,} users in {len(folds)} validation split(s), "
        f"from MAP@{start.evaluation.k} {before.mean():.4f}."
    ]
    if chosen is start:
        return "\n".join([*lines, "No change was clearly better, so the settings stay as they were."])
    lines.append(
        f"The changes gain {gain.mean:+.4f} ({CLEAR_RESULT:.0%} interval {gain.low:+.4f} to {gain.high:+.4f})"
        " on those users. Expect somewhat less on new data."
    )
    for old, new in (start.training, chosen.training), (start.query, chosen.query):
        changed = ((name, getattr(old, name), value) for name, value in new if getattr(old, name) != value)
        lines += [for_terminal(f"  {name}: {was} -> {value}") for name, was, value in changed]
    return "\n".join(lines)


def _commented(tuning: Tuning) -> str:
    """A config with the summary on top, and each setting under its own description."""
    lines = [f"# {line}" for line in tuning.summary.splitlines()]
    for name, section in tuning.settings:
        every = name in ("training", "query")
        values: Mapping[str, Any] = section.model_dump(exclude_none=True, exclude_defaults=not every)
        tables = {key: value for key, value in values.items() if isinstance(value, dict)}
        lines += ["", f"[{name}]"] if values else []
        for key in (key for key in values if key not in tables):
            if description := type(section).model_fields[key].description:
                lines.append(f"# {description}")
            lines.append(tomli_w.dumps({key: values[key]}).rstrip())
        lines += [
            f"\n{tomli_w.dumps({name: {key: table}}).rstrip()}" for key, table in tables.items() if table
        ]
    return "\n".join(lines) + "\n"
