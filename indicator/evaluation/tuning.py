"""Choose query settings on validation splits inside a log.

The search moves one setting at a time, from where the config starts it. It sees only the validation
users' MAP. How to weigh the signals is left to the ranker, which learns that at each training.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tomli_w

from indicator.core.arrays import Floats
from indicator.core.output import for_terminal, write_text
from indicator.data.cases import Cases, ProtocolName
from indicator.errors import IndicatorError
from indicator.evaluation.intervals import estimate
from indicator.evaluation.preparing import Dataset, require_users
from indicator.evaluation.scoring import Arm, run
from indicator.evaluation.splits import Split, allows_repeats, split_in_time
from indicator.evaluation.tables import WINDOWS
from indicator.reading.log import Source
from indicator.reading.sources import TableSource, refuse_to_overwrite
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import Config, QuerySettings, Settings
from indicator.targets.target import Location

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
WEIGHTS = (0.02, 0.25, 0.5, 1.0, 2.0, 4.0)
"""None is 0, which would leave a visitor who has only that action with no list of their own."""
DECAYS = (0.0, 0.3, 0.6, 1.0, 1.5, 2.0)
SESSION_RETURNS = 0.5
"""A log is of sessions if hold-out can score less than this share of the users that replay can."""


@dataclass(frozen=True)
class Tuning:
    settings: Settings
    summary: str
    """What changed, and the evidence."""


class Knob(NamedTuple):
    """A query setting to search. `action` picks one of the weights."""

    name: str
    values: Sequence[Any]
    action: str | None = None

    def turned(self, query: QuerySettings, value: Any) -> QuerySettings:
        return query.but(
            **{self.name: value if self.action is None else query.weights | {self.action: value}}
        )


class Fold(NamedTuple):
    """One validation split."""

    model: MemoryIndex
    cases: Cases


def tune(
    events: Source,
    out: Location | None = None,
    *,
    items: TableSource | None = None,
    protocol: ProtocolName | None = None,
    config: Config = None,
    **options: Any,
) -> Tuning:
    """Find the query settings that suit a log. With `out`, also write them as a config for `train`.

    With no `protocol`, a log of sessions is tuned under replay, and any other under hold-out.
    """
    if protocol not in ("holdout", "replay", None):
        raise IndicatorError(f'The protocol is "holdout" or "replay", not {protocol!r}.')
    if options.get("split") is not None:
        raise IndicatorError("tune does not take 'split'. It always cuts the log in time.")
    if out is not None:
        refuse_to_overwrite(events, out)
    settings = Settings.for_job("tune", ("input", "training", "query", "evaluation"), config, options)
    dataset, start = Dataset.read(events, items, settings), settings.served_query
    protocol = protocol or _protocol_for(dataset)
    search = _Search(list(_folds(dataset, protocol)), start, settings.evaluation.k)
    for _ in range(ROUNDS):
        moved = [search.turn(knob) for knob in _knobs(dataset)]
        if not any(moved):
            break
    chosen = search.best if search.is_sure() else start
    tuning = Tuning(settings.but(query=chosen), search.summary(chosen, protocol))
    if out is not None:
        write_text(Path(out), _commented(tuning))
    return tuning


class _Search:
    def __init__(self, folds: list[Fold], start: QuerySettings, k: int) -> None:
        self.folds = folds
        self.best = self._start = start
        self._k = k
        self._tried: dict[str, list[Floats]] = {}

    def turn(self, knob: Knob) -> bool:
        """Move to the knob's value with the surest gain, if any has one."""
        log.info("Trying %s (MAP %.4f so far)", knob.action or knob.name, self._scores(self.best).mean())
        trials = [knob.turned(self.best, value) for value in knob.values]
        sure_gains = [self._sure_gain(trial) for trial in trials]
        if max(sure_gains) <= 0:
            return False
        self.best = trials[int(np.argmax(sure_gains))]
        return True

    def is_sure(self) -> bool:
        return estimate(self._scores(self.best) - self._scores(self._start), CLEAR_RESULT).sign > 0

    def summary(self, chosen: QuerySettings, protocol: str) -> str:
        start, before = self._start, self._scores(self._start)
        lines = [
            f"Tuned under {protocol}, on {len(before):,} users in {len(self.folds)} validation split(s), "
            f"from MAP@{self._k} {before.mean():.4f}."
        ]
        if chosen is start:
            return "\n".join([*lines, "No change was clearly better, so the settings stay as they were."])
        gain = estimate(self._scores(chosen) - before, CLEAR_RESULT)
        lines.append(
            f"The changes gain {gain.mean:+.4f} ({CLEAR_RESULT:.0%} interval {gain.low:+.4f} to "
            f"{gain.high:+.4f}) on those users. Expect somewhat less on new data."
        )
        changed = (
            (name, getattr(start, name), value) for name, value in chosen if getattr(start, name) != value
        )
        return "\n".join(
            lines + [for_terminal(f"  {name}: {was} -> {value}") for name, was, value in changed]
        )

    def _sure_gain(self, trial: QuerySettings) -> float:
        """A trial that loses in any one period has none."""
        periods = zip(self._by_fold(trial), self._by_fold(self.best), strict=True)
        if any(new.mean() < old.mean() for new, old in periods):
            return 0.0
        gains = self._scores(trial) - self._scores(self.best)
        return float(gains.mean() - CLEAR_STEP * gains.std() / np.sqrt(len(gains)))

    def _scores(self, query: QuerySettings) -> Floats:
        """MAP for each user of each fold."""
        return np.concatenate(self._by_fold(query))

    def _by_fold(self, query: QuerySettings) -> list[Floats]:
        key = query.model_dump_json()
        if key not in self._tried:
            self._tried[key] = [run(Arm(index, query), cases, self._k).map for index, cases in self.folds]
        return self._tried[key]


def _protocol_for(dataset: Dataset) -> ProtocolName:
    split = split_in_time(dataset.events, dataset.settings.evaluation.share)
    returning, active = (len(np.unique(_cases(dataset, split, one).user)) for one in ("holdout", "replay"))
    return "replay" if returning < SESSION_RETURNS * active else "holdout"


def _folds(dataset: Dataset, protocol: ProtocolName) -> Iterator[Fold]:
    """The latest share of the log, then the share before it, until there are enough users."""
    events, users = dataset.events, 0
    for number in range(MOST_FOLDS):
        try:
            split = split_in_time(events, dataset.settings.evaluation.share)
            cases = _cases(dataset, split, protocol)
            require_users(cases)
            log.info("Training on %s events", f"{len(split.training):,}")
            index = dataset.trained(split.training)
        except IndicatorError:
            if number:
                return
            raise
        yield Fold(index, cases)
        events = split.training
        users += len(np.unique(cases.user))
        if len(events) >= LARGE_LOG or (users >= ENOUGH_USERS and number + 1 >= FEWEST_FOLDS):
            return


def _cases(dataset: Dataset, split: Split, protocol: ProtocolName) -> Cases:
    repeats = allows_repeats(dataset.settings.query, dataset.primary)
    cases = split.cases(dataset.primary, protocol, dataset.settings.evaluation, repeats=repeats)
    return cases.where(cases.lengths > 0)


def _knobs(dataset: Dataset) -> Iterator[Knob]:
    for action in dataset.events.actions:
        if action != dataset.primary:
            yield Knob("weights", WEIGHTS, action)
    yield Knob("decay", DECAYS)
    yield Knob("recent", WINDOWS)
    if dataset.events.timed and dataset.settings.query.backfill != "none":
        yield Knob("backfill", ("popular", "trending"))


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
