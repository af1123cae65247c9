"""Evaluate a log: split it, train the models, compare them, write the report."""

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np

from indicator.core.arrays import NOTHING
from indicator.core.vocabulary import DAY, EPOCH
from indicator.data.cases import ProtocolName
from indicator.data.events import Events
from indicator.evaluation.finding import USUAL_WINDOW, finding_of
from indicator.evaluation.intervals import FEWEST_USERS
from indicator.evaluation.preparing import Dataset, require_users
from indicator.evaluation.report import write_report
from indicator.evaluation.results import Example, Report
from indicator.evaluation.served import scratch_target, serving
from indicator.evaluation.splits import Split, split_of
from indicator.evaluation.tables import Models, Tables
from indicator.model.model import Model
from indicator.reading.log import Source
from indicator.reading.sources import TableSource
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import Config, Settings
from indicator.targets.target import Location
from indicator.training.engine import LocalEngine
from indicator.training.evidence import Evidence
from indicator.training.fit import model_of

log = logging.getLogger(__name__)

MONTH = 365 * DAY // 12
EXAMPLES = 3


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

    `items` is a catalogue, as for `train`. Other keywords override the config, as `plain` and `users` do.
    """
    settings = Settings.for_job("evaluate", ("input", "training", "query", "evaluation"), config, options)
    target = scratch_target(solr, settings.solr) if solr else None
    dataset, sampling = Dataset.read(events, items, settings), settings.evaluation
    split = split_of(dataset.events, sampling.split, sampling.share, dataset.primary)
    log.info("Training on %s of %s events", f"{np.count_nonzero(~split.held):,}", f"{len(dataset.events):,}")
    models = _models(dataset, split)
    model = models.main.model

    protocols: list[ProtocolName] = ["holdout"] if sampling.split == "value" else ["holdout", "replay"]
    with serving(target, model) if target else nullcontext() as server:
        runs = [Tables(split, name, replace(models, server=server), sampling) for name in protocols]
        require_users(runs[-1].cases)
        # In a log of sessions, hardly a user spans the cut.
        runs = [run for run in runs if len(np.unique(run.cases.user)) >= FEWEST_USERS]
        rows = [row for run in runs for row in run.rows()]
    finding = finding_of(runs[-1], sampling.k)
    short = finding.recent if isinstance(finding.recent, int) else USUAL_WINDOW
    is_clustered = model.manifest.clusters > 1
    report = Report(
        finding=finding,
        notes=list(_notes(split, settings, model, bool(solr))),
        rows=rows,
        examples=list(_examples(runs[0], dataset, short)),
        cluster_sizes=np.bincount(model.cluster[model.offered]).tolist() if is_clustered else [],
        settings=settings.but(query=settings.served_query),
    )
    if out is not None:
        write_report(report, Path(out))
    return report


def _models(dataset: Dataset, split: Split) -> Models:
    main = dataset.trained(split.training)
    unclustered = dataset.settings.but(training=dataset.settings.training.without("clusters"))

    def sum_alone(part: Events, settings: Settings) -> MemoryIndex:
        return MemoryIndex(model_of(Evidence(LocalEngine(part), settings.training, quiet=True), settings))

    plain = (
        main
        if unclustered.training.plain
        else sum_alone(split.training, unclustered.with_options(plain=True))
    )
    by_window = {
        name: main if len(part) == len(split.training) else sum_alone(part, unclustered)
        for name, part in _training_windows(split, dataset.primary)
    }
    return Models(main, plain, by_window)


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
    training = settings.training
    if training.ranker and not training.plain and not model.manifest.has_ranker:
        cause = (
            "Training found the ranker clearly worse"
            if model.manifest.check
            else "The log is small or untimed"
        )
        yield f"{cause}, so the model has no ranker, and serves the sum alone."
    if through_solr:
        yield 'The lists of the arm "model" on all history, and of the cluster table, came from Solr.'


def _examples(run: Tables, dataset: Dataset, recent: int) -> Iterator[Example]:
    """Users with more than `recent` items, drawn by chance and not by their results."""
    cases, events = run.cases, dataset.events

    def title(item: int) -> str:
        name = events.items[item].as_py()
        return str(dataset.catalogue.get(name, {}).get("title", name))

    bought = cases.histories.items_of([dataset.primary])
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
