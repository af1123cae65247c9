"""Evaluate a log: split it, train the models, run the experiments, write the report."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from indicator.core.arrays import NOTHING
from indicator.core.vocabulary import DAY, EPOCH, Items
from indicator.data.cases import Cases, ProtocolName
from indicator.data.events import Events
from indicator.errors import IndicatorError
from indicator.evaluation.finding import finding_of
from indicator.evaluation.intervals import FEWEST_USERS
from indicator.evaluation.report import write_report
from indicator.evaluation.results import Example, Report
from indicator.evaluation.served import scratch_target, serving
from indicator.evaluation.splits import Split, split_of
from indicator.evaluation.tables import Experiments, Models
from indicator.model.model import Model
from indicator.reading.items import read_items
from indicator.reading.log import Source
from indicator.reading.sources import TableSource
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import Config, Settings
from indicator.targets.target import Location
from indicator.training.engine import LocalEngine
from indicator.training.evidence import Evidence, primary_action
from indicator.training.fit import fit, model_of
from indicator.workflows.train import events_of

log = logging.getLogger(__name__)

MONTH = 365 * DAY // 12
EXAMPLES = 3
EXAMPLE_WINDOW = 5


def evaluate(
    events: Source,
    out: Location | None = None,
    *,
    items: TableSource | None = None,
    config: Config = None,
    solr: str | None = None,
    **options: Any,
) -> Report:
    """Compare query and training windows on a log. With `out`, also write the report's files there.

    `items` gives the examples their titles. Other keywords are `TrainingSettings`, such as `plain`, and
    `EvaluationSettings`, such as `users`.
    """
    settings = measurable(Settings.of(config).with_options(**options))
    target = scratch_target(solr, settings.solr) if solr else None
    catalogue = {} if items is None else read_items(items, settings.input)
    whole = events_of(events, settings).with_sorted_users()
    primary = primary_action(whole.actions, settings.training.primary)
    split = split_of(whole, settings.evaluation.split, settings.evaluation.share, primary)

    log.info("Training on %s of %s events", f"{np.count_nonzero(~split.held):,}", f"{len(whole):,}")
    evidence = Evidence(LocalEngine(split.training), settings.training, quiet=True)
    main = MemoryIndex(model_of(evidence, settings))
    unclustered = settings.but(training=settings.training.without("clusters"))
    plain = main
    if not settings.training.plain:
        plain = MemoryIndex(model_of(evidence, unclustered.with_options(plain=True)))
    windows = _training_windows(split, primary)
    by_window = {name: MemoryIndex(trained(part, unclustered)) for name, part in windows}

    protocols: list[ProtocolName] = (
        ["holdout"] if settings.evaluation.split == "value" else ["holdout", "replay"]
    )
    with serving(target, main.model) if target else nullcontext() as server:
        runs = [
            Experiments(split, name, Models(main, plain, by_window, server), settings) for name in protocols
        ]
        for run in runs:
            require_users(run.cases)
        rows = [row for run in runs for row in run.rows()]
    finding = finding_of(runs[-1], settings.evaluation.k)
    short = finding.recent if isinstance(finding.recent, int) else EXAMPLE_WINDOW
    model = main.model
    report = Report(
        finding=finding,
        notes=list(_notes(split, settings, model, bool(solr))),
        rows=rows,
        examples=list(_examples(runs[0], whole, catalogue, short)),
        cluster_sizes=np.bincount(model.cluster[model.offered]).tolist()
        if model.manifest.clusters > 1
        else [],
        settings=settings.but(query=settings.served_query),
    )
    if out is not None:
        write_report(report, Path(out))
    return report


def trained(events: Events, settings: Settings) -> Model:
    return fit(LocalEngine(events), settings, quiet=True)


def measurable(settings: Settings) -> Settings:
    """Today's catalogue may know the future, so it gives no rule and no order of backfill."""
    if settings.query.backfill not in ("popular", "trending", "none"):
        raise IndicatorError('To evaluate or tune, set backfill to "popular", "trending" or "none".')
    return settings


def require_users(cases: Cases) -> None:
    users = len(np.unique(cases.user))
    if users < FEWEST_USERS:
        raise IndicatorError(
            f"Too little data: {users} users have both an earlier event and a held-out item to predict, and "
            f"{FEWEST_USERS} are needed. Use a longer log with returning users, a larger --share, "
            "or --split latest."
        )


def _training_windows(split: Split, primary: str) -> Iterator[tuple[str, Events]]:
    training = split.training
    last, span = training.time.max(), int(np.ptp(training.time))
    if training.timed and np.ptp(split.events.time) >= 12 * MONTH - 2 * DAY:
        windows = {f"last {months} months": months * MONTH for months in (3, 6, 9, 12)}
    else:
        windows = {f"last {quarters * 25}% of the span": span * quarters // 4 for quarters in (1, 2, 3)}
    for name, length in windows.items():
        part = training.where(training.time >= last - length)
        if np.any(part.action == part.actions.index(primary)):
            yield name, part


def _notes(split: Split, settings: Settings, model: Model, through_solr: bool) -> Iterator[str]:
    events, kind = split.events, settings.evaluation.split
    yield (
        f"{len(events):,} events of {len(events.users):,} users; {split.held.sum():,} are held out. "
        f"The model predicts {model.manifest.primary!r} over {model.manifest.summary.items:,} items."
    )
    for reason, rows in events.left_out.items():
        yield f"Left out {rows:,} rows: {reason}."
    if not events.timed:
        yield "The log has no times, so row order stands for time."
    if kind != "time":
        chosen = "latest" if kind == "latest" else "highest-valued"
        yield (
            f"This split holds out each user's {chosen} baskets. It leaks the future: the model trains on "
            "events later than those that it must predict, so the scores flatter it."
        )
    elif events.timed:
        cut = EPOCH + timedelta(microseconds=int(events.time[split.held].min()))
        yield f"The cut is at {cut:%Y-%m-%d %H:%M:%S} UTC. Nothing from then on trains a model."
    if through_solr:
        yield 'The lists of the arm "model" on all history, and of the cluster table, came from Solr.'


def _examples(run: Experiments, events: Events, catalogue: Items, recent: int) -> Iterator[Example]:
    """Users of the hold-out with more than `recent` items, drawn by chance and not by their results."""
    cases = run.cases

    def title(item: int) -> str:
        name = events.items[item].as_py()
        return str(catalogue.get(name, {}).get("title", name))

    bought = cases.histories.items_of([run.primary])
    longer = np.flatnonzero(bought.lengths > recent)
    for row in np.random.default_rng(0).permutation(longer)[:EXAMPLES]:
        case = cases.take(np.array([row]))
        short, full = (
            [
                (title(item), bool(item in case.relevant.values))
                for item in result.outcome.lists[row]
                if item != NOTHING
            ]
            for result in (run.windows[recent], run.windows["all"])
        )
        yield Example(
            user=events.users[case.user[0]].as_py(),
            history=[title(item) for item in bought.row(row)[:10]],
            history_length=len(bought.row(row)),
            recent=recent,
            short=short,
            full=full,
        )
