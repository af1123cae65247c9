"""The comparisons of one protocol. Each gives the groups of one table."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from indicator.core.arrays import Mask
from indicator.core.vocabulary import DAY
from indicator.data.cases import Cases, ProtocolName
from indicator.data.replay import Replay
from indicator.evaluation.baselines import OWN_RECENT, general_baselines, own_baselines
from indicator.evaluation.results import Row, TableName
from indicator.evaluation.rows import Group, Result, rows_of_group
from indicator.evaluation.scoring import Arm, judged, per_user, rerun, run
from indicator.evaluation.served import Server
from indicator.evaluation.splits import Split, allows_repeats, wanting
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import EvaluationSettings, QuerySettings, Window

log = logging.getLogger(__name__)

SHORT_WINDOWS = (1, 2, 5, 10, 20, 50, 100)
WINDOWS: tuple[Window, ...] = (*SHORT_WINDOWS, "all")
CUT_OFF_DAYS = (7, 30, 90)
ACTIVITY_LEVELS = {"1 to 4 items": 1, "5 to 19 items": 5, "20 to 99 items": 20, "100 items or more": 100}
MODEL, SUM, PLAIN = "model", "sum alone", "plain B'B"
USUAL_DECAY = QuerySettings().decay

Sweep = dict[Window, Result]
"""One arm at each query window."""


@dataclass(frozen=True)
class Models:
    main: MemoryIndex
    plain: MemoryIndex
    by_window: Mapping[str, MemoryIndex]
    """By training window. They have no ranker."""
    server: Server | None = None
    """The main model, in Solr."""


class Tables:
    def __init__(
        self, split: Split, protocol: ProtocolName, models: Models, settings: EvaluationSettings
    ) -> None:
        self.protocol = protocol
        self._split = split
        self._models = models
        self._evaluation = settings
        self.manifest = manifest = models.main.model.manifest
        self.is_ranked = manifest.has_ranker and manifest.query.rerank
        self._query = manifest.query.but(recent="all")
        self._unranked = self._query.but(rerank=False) if self.is_ranked else self._query
        self._repeats_allowed = allows_repeats(self._query, manifest.primary)
        cases = split.cases(manifest.primary, protocol, settings, repeats=self._repeats_allowed)
        self.cases, self._cold = cases.where(cases.lengths > 0), cases.where(cases.lengths == 0)

    def rows(self) -> Iterator[Row]:
        tables: dict[TableName, Callable[[], Iterator[Group]]] = {
            "query_window": self._query_window,
            "ranker": self._ranker,
            "untouched": self._untouched,
            "longer_histories": self._longer_histories,
            "activity": self._activity,
            "training_window": self._training_window,
            "repeats": self._repeats,
            "no_history": self._no_history,
            "live_history": self._live_history,
            "actions": self._actions,
            "clusters": self._clusters,
        }
        log.info("Scoring %s queries under %s", f"{len(self.cases):,}", self.protocol)
        for table, groups in tables.items():
            for group in groups():
                yield from rows_of_group(
                    self.protocol, table, group, int(self._models.main.model.offered.sum())
                )

    @cached_property
    def windows(self) -> Sweep:
        """The model as it is served."""
        return self._sweep(MODEL, self._served(self._query))

    @cached_property
    def unranked(self) -> Sweep:
        return self._sweep(SUM, Arm(self._models.main, self._unranked)) if self.is_ranked else self.windows

    @cached_property
    def other_decay(self) -> Sweep:
        """The sum with no decay or, if the model has none, with the usual one."""
        decay = 0.0 if self._query.decay else USUAL_DECAY
        name = f"{self.unranked['all'].name}, {'with' if decay else 'no'} decay"
        return self._sweep(name, Arm(self._models.main, self._unranked.but(decay=decay)))

    @cached_property
    def plain(self) -> Sweep:
        if self._models.plain is self._models.main:
            return self.windows
        return self._sweep(PLAIN, Arm(self._models.plain, self._unranked.but(decay=0.0)))

    @cached_property
    def by_training_window(self) -> dict[str, Sweep]:
        name, main = self.unranked["all"].name, self._models.main
        return {
            window: self.unranked
            if index is main
            else self._sweep(name, Arm(index, self._unranked), every_metric=False)
            for window, index in self._models.by_window.items()
        }

    @cached_property
    def cut_offs(self) -> list[Result]:
        arm, days = Arm(self._models.main, self._query), CUT_OFF_DAYS if self._split.events.timed else ()
        return [self._run(f"last {n} days", arm, self.cases.within(n * DAY), every_metric=True) for n in days]

    @cached_property
    def baselines(self) -> list[Result]:
        arms = self._general
        if self._repeats_allowed or len(self.manifest.actions) > 1:
            arms = arms | {OWN_RECENT: self._own[OWN_RECENT]}
        return [self._run(name, arm, every_metric=True) for name, arm in arms.items()]

    @cached_property
    def untouched(self) -> dict[str, Result]:
        """By arm, where only new items are shown and wanted. Empty if that is so in every table."""
        actions = self.manifest.actions
        if len(actions) == 1 and not self._repeats_allowed:
            return {}
        cases, _ = wanting(self.cases, "new", actions)
        arms = {MODEL: Arm(self._models.main, self._query)}
        if self.is_ranked:
            arms[SUM] = Arm(self._models.main, self._unranked)
        arms = arms | self._general if cases else {}
        return {name: self._run(name, _excluding(arm, actions), cases) for name, arm in arms.items()}

    @cached_property
    def _general(self) -> dict[str, Arm]:
        return general_baselines(self._models.main, self._evaluation.seed)

    @cached_property
    def _own(self) -> dict[str, Arm]:
        return own_baselines(self._models.main.model)

    def _query_window(self) -> Iterator[Group]:
        sweeps = self.windows, self.unranked, self.other_decay, self.plain
        for sweep in {sweep["all"].name: sweep for sweep in sweeps}.values():
            yield Group([*sweep.values()], sweep["all"])
        yield Group(self.cut_offs + self.baselines, self.windows["all"])

    def _ranker(self) -> Iterator[Group]:
        if self.is_ranked:
            stages = [sweep["all"] for sweep in (self.windows, self.unranked, self.plain)]
            yield Group(stages + self.baselines, self.unranked["all"])

    def _untouched(self) -> Iterator[Group]:
        if self.untouched:
            yield Group([*self.untouched.values()], self.untouched[MODEL])

    def _longer_histories(self) -> Iterator[Group]:
        lengths, full = per_user(self.cases, self.cases.lengths), self.windows["all"]
        for n in SHORT_WINDOWS:
            yield Group([self.windows[n], full, *self.baselines], full, f"more than {n} items", lengths > n)

    def _activity(self) -> Iterator[Group]:
        level = np.digitize(per_user(self.cases, self.cases.lengths), list(ACTIVITY_LEVELS.values()))
        for number, name in enumerate(ACTIVITY_LEVELS, 1):
            yield Group([*self.windows.values(), *self.baselines], self.windows["all"], name, level == number)

    def _training_window(self) -> Iterator[Group]:
        full = self.unranked["all"]
        for name, sweep in self.by_training_window.items():
            # A window that holds the whole log has the reference itself, so each result is a copy.
            yield Group([replace(result) for result in sweep.values()], full, name)
        yield Group([*self.unranked.values(), *self.baselines], full, "all history")

    def _repeats(self) -> Iterator[Group]:
        """One list for each query, judged on three sets of items."""
        primary = self.manifest.primary
        cases = self._split.cases(primary, self.protocol, self._evaluation, repeats=True)
        cases = cases.where(cases.lengths > 0)
        groups = {
            "all items": (cases, np.arange(len(cases))),
            "new items": wanting(cases, "new", [primary]),
            "repeat items": wanting(cases, "repeat", [primary]),
        }
        if not groups["repeat items"][0]:
            return
        arms = {MODEL: Arm(self._models.main, self._query)} | self._own | self._general
        lists = {
            name: self._run(name, _excluding(arm, ()), cases).outcome.lists for name, arm in arms.items()
        }
        for group, (chosen, rows) in groups.items():
            if chosen:
                results = [
                    Result(name, "all" if name == MODEL else None, judged(chosen, own[rows]))
                    for name, own in lists.items()
                ]
                yield Group(results, results[0], group)

    def _no_history(self) -> Iterator[Group]:
        if self._cold:
            arms = {"backfill": Arm(self._models.main, self._query)} | self._general
            results = [self._run(name, arm, self._cold) for name, arm in arms.items()]
            yield Group(results, results[0])

    def _live_history(self) -> Iterator[Group]:
        """Only the query's terms are frozen: what the user has by now stays excluded."""
        if self.protocol != "replay":
            return
        known = Replay(self._split.training).histories(self.cases.user, self.cases.time)
        cases = replace(self.cases, histories=known, whole=self.cases.histories)
        frozen = self._sweep("frozen history", Arm(self._models.main, self._query), cases, every_metric=False)
        for n in WINDOWS:
            yield Group([frozen[n], replace(self.windows[n], name="live history")], frozen[n])
        yield Group(self.baselines, frozen["all"])

    def _actions(self) -> Iterator[Group]:
        primary = self.manifest.primary
        if not (others := [action for action in self.manifest.actions if action != primary]):
            return
        choices: dict[str, list[str]] = {f"{primary} alone": []}
        choices |= {f"with {action}": [action] for action in others}
        if len(others) > 1:
            choices["with every action"] = others
        results = []
        for name, kept in choices.items():
            weights = self._query.weights | {action: 0.0 for action in others if action not in kept}
            result = self._run(name, Arm(self._models.main, self._query.but(weights=weights)))
            results.append(replace(result, recent="all"))
        yield Group(results + self.baselines, results[0])

    def _clusters(self) -> Iterator[Group]:
        if (count := self.manifest.clusters) == 1:
            return
        random = np.random.default_rng(self._evaluation.seed)
        user_ranks = random.permuted(np.tile(np.arange(count), (self.cases.user.max() + 1, 1)), axis=1)
        everywhere = self._run("all clusters", self._served(self._query.but(probe=count)), every_metric=True)
        for probe in sorted({max(1, count * sixteenths // 16) for sixteenths in (1, 2, 4, 8, 12)}):
            ranked = self._served(self._query.but(probe=probe))
            arms = {
                "ranked": ranked,
                "at random": replace(ranked, clusters=partial(_by_user, user_ranks < probe)),
            }
            results = [self._run(name, arm, every_metric=True) for name, arm in arms.items()]
            yield Group(results, everywhere, f"{probe} of {count}")
        yield Group([everywhere, *self.baselines], everywhere, f"{count} of {count}")

    def _served(self, query: QuerySettings) -> Arm:
        return Arm(self._models.main, query, server=self._models.server)

    def _run(self, name: str, arm: Arm, cases: Cases | None = None, *, every_metric: bool = False) -> Result:
        outcome = run(arm, cases or self.cases, self._evaluation.k, every_metric=every_metric)
        return Result(name, None, outcome, latency_ms=arm.median_ms())

    def _sweep(self, name: str, arm: Arm, cases: Cases | None = None, *, every_metric: bool = True) -> Sweep:
        """A window changes only the lists of longer histories, so only those are made again."""
        cases = cases or self.cases
        full = self._run(name, arm, cases, every_metric=every_metric)
        sweep: Sweep = {}
        for n in WINDOWS:
            query = arm.settings.but(recent=n)
            result = full
            if n != "all":
                outcome = rerun(replace(arm, settings=query), cases, full.outcome, cases.lengths > n)
                result = Result(name, n, outcome, latency_ms=arm.median_ms())
            sweep[n] = replace(result, recent=n, query=query if arm.index is self._models.main else None)
        return sweep


def _excluding(arm: Arm, actions: tuple[str, ...]) -> Arm:
    return replace(arm, settings=arm.settings.but(exclude_seen=actions))


def _by_user(searched: Mask, cases: Cases) -> Mask:
    return searched[cases.user]
