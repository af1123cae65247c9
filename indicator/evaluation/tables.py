"""The experiments. Each gives the rows of one table, under one protocol."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from indicator.core.arrays import NOTHING, Mask
from indicator.core.vocabulary import DAY
from indicator.data.cases import Cases, ProtocolName
from indicator.data.replay import Replay
from indicator.evaluation.baselines import general_baselines, own_items
from indicator.evaluation.intervals import estimate
from indicator.evaluation.results import Row, TableName
from indicator.evaluation.scoring import Arm, Outcome, per_user, run
from indicator.evaluation.served import Server
from indicator.evaluation.splits import Split
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import QuerySettings, Settings, Window

log = logging.getLogger(__name__)

SHORT_WINDOWS = (1, 2, 5, 10, 20, 50, 100)
WINDOWS: tuple[Window, ...] = (*SHORT_WINDOWS, "all")
CUT_OFF_DAYS = (7, 30, 90)
ACTIVITY_LEVELS = {"1 to 4 items": 1, "5 to 19 items": 5, "20 to 99 items": 20, "100 items or more": 100}
MODEL, PLAIN = "model", "plain B'B"
USUAL_DECAY = QuerySettings().decay


@dataclass(frozen=True)
class Models:
    main: MemoryIndex
    plain: MemoryIndex
    by_window: Mapping[str, MemoryIndex]
    server: Server | None
    """The main model, in Solr."""


@dataclass(frozen=True)
class Result:
    name: str
    recent: Window | None
    outcome: Outcome
    latency_ms: float | None = None


class Experiments:
    def __init__(self, split: Split, protocol: ProtocolName, models: Models, settings: Settings) -> None:
        self.protocol = protocol
        self._split = split
        self._models = models
        self._evaluation = settings.evaluation
        self._model = models.main.model
        self._query = self._model.manifest.query.but(recent="all")
        self.decay = self._query.decay
        self.primary = self._model.manifest.primary
        cases = split.cases(self.primary, protocol, self._evaluation, repeats=not self._query.exclude_seen)
        self.cases, self._cold = cases.where(cases.lengths > 0), cases.where(cases.lengths == 0)

    def rows(self) -> Iterator[Row]:
        tables = [
            self._query_window,
            self._by_history_length,
            self._training_window,
            self._repeats,
            self._no_history,
        ]
        if self.protocol == "replay":
            tables.append(self._live_history)
        if len(self._model.manifest.actions) > 1:
            tables.append(self._actions)
        if self._model.manifest.clusters > 1:
            tables.append(self._clusters)
        for table in tables:
            log.info("Scoring %s: %s", self.protocol, table.__name__.strip("_").replace("_", " "))
            yield from table()

    @cached_property
    def windows(self) -> dict[Window, Result]:
        """The main model at each query window."""
        return {
            n: self._run(MODEL, self._served(self._query.but(recent=n)), n, every_metric=True)
            for n in WINDOWS
        }

    @cached_property
    def _baseline_arms(self) -> dict[str, Arm]:
        return general_baselines(self._model, self._query, self._evaluation.seed)

    @cached_property
    def _baselines(self) -> list[Result]:
        return [self._run(name, arm, every_metric=True) for name, arm in self._baseline_arms.items()]

    @cached_property
    def other_decay(self) -> dict[Window, Result]:
        """The same with no decay or, if the model has none, with the usual one."""
        name = f"{MODEL}, {'no' if self.decay else 'with'} decay"
        return self._sweep(name, self._models.main, self._query.but(decay=0.0 if self.decay else USUAL_DECAY))

    def _sweep(self, name: str, index: MemoryIndex, query: QuerySettings) -> dict[Window, Result]:
        return {n: self._run(name, Arm(index, query.but(recent=n)), n, every_metric=True) for n in WINDOWS}

    def _query_window(self) -> Iterator[Row]:
        main, plain = self._models.main, self._models.plain
        families = [self.windows, self.other_decay]
        if plain is not main:
            families.append(self._sweep(PLAIN, plain, self._query.but(decay=0.0)))
        for family in families:
            yield from self._rows("query_window", [*family.values()], family["all"])
        cut_offs = [
            self._run(f"last {days} days", Arm(main, self._query), None, self.cases.within(days * DAY), True)
            for days in (CUT_OFF_DAYS if self._split.events.timed else ())
        ]
        yield from self._rows("query_window", cut_offs + self._baselines, self.windows["all"])

    def _by_history_length(self) -> Iterator[Row]:
        lengths, full = per_user(self.cases, self.cases.lengths), self.windows["all"]
        for n in SHORT_WINDOWS:
            results = [self.windows[n], full, *self._baselines]
            yield from self._rows("longer_histories", results, full, f"more than {n} items", lengths > n)
        level = np.digitize(lengths, list(ACTIVITY_LEVELS.values()))
        for number, name in enumerate(ACTIVITY_LEVELS, 1):
            yield from self._rows(
                "activity", [*self.windows.values(), *self._baselines], full, name, level == number
            )

    def _training_window(self) -> Iterator[Row]:
        full = self.windows["all"]
        for name, index in self._models.by_window.items():
            results = [self._run(MODEL, Arm(index, self._query.but(recent=n)), n) for n in WINDOWS]
            yield from self._rows("training_window", results, full, name)
        yield from self._rows(
            "training_window", [*self.windows.values(), *self._baselines], full, "all history"
        )

    def _live_history(self) -> Iterator[Row]:
        """Only the query's terms are frozen: what the user has by now stays excluded."""
        known = Replay(self._split.training).histories(self.cases.user, self.cases.time)
        cases = replace(self.cases, histories=known, whole=self.cases.histories)
        for n in WINDOWS:
            frozen = self._run("frozen history", Arm(self._models.main, self._query.but(recent=n)), n, cases)
            yield from self._rows(
                "live_history", [frozen, replace(self.windows[n], name="live history")], frozen
            )
        yield from self._rows("live_history", self._baselines, frozen)

    def _actions(self) -> Iterator[Row]:
        others = [action for action in self._model.manifest.actions if action != self.primary]
        choices: dict[str, list[str]] = {f"{self.primary} alone": []}
        choices |= {f"with {action}": [action] for action in others}
        if len(others) > 1:
            choices["with every action"] = others
        results = []
        for name, kept in choices.items():
            weights = self._query.weights | {action: 0.0 for action in others if action not in kept}
            results.append(self._run(name, Arm(self._models.main, self._query.but(weights=weights)), "all"))
        yield from self._rows("actions", results + self._baselines, results[0])

    def _repeats(self) -> Iterator[Row]:
        cases = self._split.cases(self.primary, self.protocol, self._evaluation, repeats=True)
        cases = cases.where(cases.lengths > 0)
        groups = {
            "all items": cases,
            "new items": cases.wanting("new", [self.primary]),
            "repeat items": cases.wanting("repeat", [self.primary]),
        }
        if not groups["repeat items"]:
            return
        query = self._query.but(exclude_seen=False)
        own = own_items(self._model, query)
        baselines = {"own most frequent": own} | general_baselines(self._model, query, self._evaluation.seed)
        for group, chosen in groups.items():
            if chosen:
                results = [self._run(MODEL, Arm(self._models.main, query), "all", chosen)]
                results += [self._run(name, arm, None, chosen) for name, arm in baselines.items()]
                yield from self._rows("repeats", results, results[0], group)

    def _no_history(self) -> Iterator[Row]:
        if self._cold:
            arms = {"backfill": Arm(self._models.main, self._query)} | self._baseline_arms
            results = [self._run(name, arm, None, self._cold) for name, arm in arms.items()]
            yield from self._rows("no_history", results, results[0])

    def _clusters(self) -> Iterator[Row]:
        count = self._model.manifest.clusters
        random = np.random.default_rng(self._evaluation.seed)
        user_ranks = random.permuted(np.tile(np.arange(count), (self.cases.user.max() + 1, 1)), axis=1)
        everywhere = self._run("all clusters", self._served(self._query.but(probe=count)), None, None, True)
        for probe in sorted({max(1, count * sixteenths // 16) for sixteenths in (1, 2, 4, 8, 12)}):
            ranked = self._served(self._query.but(probe=probe))
            by_chance = replace(ranked, clusters=partial(_by_user, user_ranks < probe))
            results = [
                self._run("ranked", ranked, every_metric=True),
                self._run("at random", by_chance, every_metric=True),
            ]
            yield from self._rows("clusters", results, everywhere, f"{probe} of {count}")
        yield from self._rows("clusters", [everywhere, *self._baselines], everywhere, f"{count} of {count}")

    def _served(self, query: QuerySettings) -> Arm:
        return Arm(self._models.main, query, server=self._models.server)

    def _run(
        self,
        name: str,
        arm: Arm,
        recent: Window | None = None,
        cases: Cases | None = None,
        every_metric: bool = False,
    ) -> Result:
        outcome = run(arm, cases or self.cases, self._evaluation.k, every_metric=every_metric)
        return Result(name, recent, outcome, self._models.server.median_ms() if self._models.server else None)

    def _rows(
        self,
        table: TableName,
        results: list[Result],
        reference: Result,
        group: str = "",
        users: Mask | None = None,
    ) -> Iterator[Row]:
        chosen = np.ones(len(reference.outcome.users), bool) if users is None else users
        for result in results if chosen.any() else ():
            values = {name: column[chosen] for name, column in result.outcome.metrics.items()}
            figures: dict[str, Any] = dict(
                zip(("map", "map_low", "map_high"), estimate(values["map"]), strict=True)
            )
            if result is not reference:
                difference = estimate(values["map"] - reference.outcome.metrics["map"][chosen])
                figures |= zip(("difference", "difference_low", "difference_high"), difference, strict=True)
            if table in ("query_window", "clusters"):
                figures |= self._other_metrics(result)
            yield Row(
                protocol=self.protocol,
                table=table,
                group=group,
                arm=result.name,
                recent=result.recent,
                users=int(chosen.sum()),
                against=None if result is reference else label(reference.name, reference.recent),
                **figures,
            )

    def _other_metrics(self, result: Result) -> dict[str, float | None]:
        means = {name: float(values.mean()) for name, values in result.outcome.metrics.items()}
        catalogue = int(self._model.offered.sum())
        recommended = np.setdiff1d(result.outcome.lists, NOTHING)
        shares = {
            "coverage": means.pop("searched") / catalogue,
            "catalogue_recommended": len(recommended) / catalogue,
        }
        return {**means, **shares, "latency_ms": result.latency_ms}


def _by_user(searched: Mask, cases: Cases) -> Mask:
    return searched[cases.user]


def label(arm: str, recent: Window | None) -> str:
    if recent is None:
        return arm
    return f"{arm}, {'full history' if recent == 'all' else f'latest {recent}'}"
