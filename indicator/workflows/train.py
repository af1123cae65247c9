"""Train and publish."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from indicator.core.vocabulary import DAY, EPOCH, Items
from indicator.data.events import Events
from indicator.data.variants import checked_products
from indicator.errors import IndicatorError
from indicator.model.manifest import Generation
from indicator.model.model import Model
from indicator.reading.items import read_items
from indicator.reading.log import Source, read_log
from indicator.reading.sources import TableSource
from indicator.settings import Config, Settings
from indicator.targets import catalogue
from indicator.targets.generations import publish_to
from indicator.targets.histories.amendments import Amendments, dated_ahead, extend_erasures
from indicator.targets.histories.retention import expire
from indicator.targets.histories.snapshot import encoded
from indicator.targets.histories.stored import erasures
from indicator.targets.histories.times import now
from indicator.targets.store import Store
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, Target, open_target
from indicator.training.fit import fit
from indicator.training.placements.new_items import with_titles
from indicator.workflows import joining
from indicator.workflows.recorded import everything
from indicator.workflows.shares import OneShare, Reader, Shares

log = logging.getLogger(__name__)


def train(
    events: Source, *, items: TableSource | None = None, config: Config = None, **options: Any
) -> Model:
    """Train on a log, a file or a table. Keywords, such as `primary` and `plain`, override the config.

    `items` is a catalogue, from which products with few events get neighbours.

    >>> indicator.train(log, plain=True).items
    ['bulb', 'lamp', 'mug', 'pot', 'tea']
    """
    settings = Settings.for_job("train", ("input", "training", "query"), config, options)
    listed = _catalogue(items, settings)
    return fit(OneShare(events_of(events, settings)).engine(), settings, items=listed)


def publish(
    model: Model,
    target: Location,
    *,
    histories: Source | None = None,
    items: TableSource | None = None,
    config: Config = None,
    force: bool = False,
) -> Generation:
    """Make a model the target's serving generation.

    `histories` is the log that `recommend(user=...)` draws on, and `items` is a catalogue. `force`
    allows a model that is empty or much smaller than the one that serves, and a catalogue that has none
    of the model's items.

    >>> generation = indicator.publish(indicator.train(log), "new-shop", histories=log)
    >>> indicator.Recommender("new-shop").history("c0")
    {'purchase': ['mug', 'tea']}
    """
    if not isinstance(model, Model):
        raise IndicatorError(f"publish takes the model that train returns, not a {type(model).__name__}.")
    settings = Settings.of(config)
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT, solr=settings.solr)
    listed = _catalogue(items, settings)
    logged = None if histories is None else OneShare(events_of(histories, settings))
    known = listed if opened.serving() is None else _with_stored(listed or {}, opened.catalogue)
    if group_by := model.manifest.training.group_by:
        checked_products(known, group_by)
    return _publish(opened, with_titles(model, known or {}), logged, listed, force=force)


def train_and_publish(
    read: Reader,
    events: Sequence[str] | None,
    target: str,
    settings: Settings,
    *,
    histories: Sequence[str] | None,
    items: TableSource | None,
    force: bool,
    recorded: bool = True,
) -> Generation:
    """The whole job, on either engine. A wrong target or catalogue is found before the log is read."""
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT, solr=settings.solr)
    opened.check()
    listed = _catalogue(items, settings)
    is_new = opened.serving() is None
    amendments = Amendments({}, {}, {}) if is_new else Amendments.of(opened.live)
    logged = None
    if events or settings.input.sql:
        log.info("Reading the log")
        logged = read(events or [], settings, amendments.merged)

    amended = logged.changed(amendments.applied) if logged and amendments else logged
    known = listed if is_new else _with_stored(listed or {}, opened.catalogue)
    model = _fit(amended, opened if recorded and not is_new else None, amendments, settings, known)
    if histories:
        log.info("Reading the histories")
        logged = read(histories, settings, {})
    return _publish(opened, model, logged, listed, force=force)


def events_of(source: Source, settings: Settings) -> Events:
    return read_log(source, settings.input)


def read_locally(paths: Sequence[str], settings: Settings, merged: Mapping[str, str]) -> OneShare:
    return OneShare(events_of(paths, settings))


def _fit(
    logged: Shares | None,
    target: Target | None,
    amendments: Amendments,
    settings: Settings,
    items: Items | None,
) -> Model:
    """Fit the log, and the recorded events of `target`."""
    start = _kept_since(settings.training.retention_days)
    recorded = None if target is None else everything(target.live, amendments.merged, start)
    if target is None or not recorded:
        if logged is None:
            raise IndicatorError("There is nothing to train on. Name a log, or record some events first.")
        return fit(logged.engine(), settings, items=items)

    log.info("Adding %s recorded events", f"{len(recorded):,}")
    serving = [one.manifest.primary for one in target.generations() if one.name == target.serving()]
    join = joining.alone if logged is None else partial(joining.joined, logged)
    shares, primary, last_time = join(recorded, settings, next(iter(serving), None))
    model = fit(shares.engine(), settings.with_options(primary=primary), items=items)
    log_times = [] if logged is None else logged.collect(_last_time)
    last_logged = max((time for time in log_times if time is not None), default=None)
    times = {"last_event": _moment(last_time), "last_logged": _moment(last_logged)}
    summary = model.manifest.summary.model_copy(update=times)
    return replace(model, manifest=model.manifest.model_copy(update={"summary": summary}))


def _last_time(events: Events) -> int | None:
    return int(events.time.max()) if events.timed and len(events) else None


def _moment(time: int | None) -> datetime | None:
    return None if time is None else EPOCH + timedelta(microseconds=time)


def _catalogue(items: TableSource | None, settings: Settings) -> Items | None:
    """A query may name its own tables, and so need no file."""
    if items is None and not settings.input.items_sql:
        return None
    return read_items([] if items is None else items, settings.input)


def _with_stored(listed: Items, store: Store) -> Items:
    stored = {item: catalogue.properties_in(document) for item, document, _ in catalogue.changes(store)}
    return {item: stored.get(item, {}) | listed.get(item, {}) for item in stored | listed}


def _publish(
    target: Target, model: Model, logged: Shares | None, items: Items | None, *, force: bool
) -> Generation:
    fill = None if logged is None else _snapshot(target, model, logged)
    generation = publish_to(target, model, fill, items, force=force)
    if (start := _kept_since(model.manifest.training.retention_days)) is not None:
        log.info("Deleting the recorded events that are past their retention period")
        expire(target.live, start)
    return generation


def _snapshot(target: Target, model: Model, logged: Shares) -> Callable[[Store], None]:
    """It holds the log alone. Requests lay recorded events, merges and retractions over it."""
    manifest = model.manifest

    def fill(store: Store) -> None:
        # Read only now, so that a user who was forgotten during the training is never written.
        erased = Amendments(erasures(target.live), {}, {})
        for ahead in logged.collect(dated_ahead) if erased else ():
            extend_erasures(target.live, ahead)

        def rows(events: Events) -> Iterator[tuple[str, str]]:
            renamed = replace(events, actions=manifest.own_names(events.actions))
            return encoded(erased.without_erased(renamed))

        logged.send(rows, store.fill, from_anywhere=store.is_remote)

    return fill


def _kept_since(retention_days: float | None) -> int | None:
    return None if retention_days is None else now() - round(retention_days * DAY)
