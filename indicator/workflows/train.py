"""Train and publish."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from indicator.data.events import Events
from indicator.data.share import Share
from indicator.errors import IndicatorError
from indicator.model.manifest import Generation
from indicator.model.model import Model
from indicator.reading.items import read_items
from indicator.reading.log import Source, read_events
from indicator.reading.sources import TableSource
from indicator.settings import Config, Settings
from indicator.targets.generations import publish_to
from indicator.targets.histories.snapshot import encoded
from indicator.targets.store import Store
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, open_target
from indicator.training.engine import Engine, LocalEngine
from indicator.training.fit import fit

log = logging.getLogger(__name__)


def train(events: Source, *, config: Config = None, **options: Any) -> Model:
    """Train on a log, a file or a table. Keywords, such as `primary` and `plain`, override the config."""
    settings = Settings.for_job("train", ("input", "training", "query"), config, options)
    return fit(local_engine(events, settings), settings)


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
    """
    if not isinstance(model, Model):
        raise IndicatorError(f"publish takes the model that train returns, not a {type(model).__name__}.")
    settings = Settings.of(config)
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT, solr=settings.solr)
    catalogue = None if items is None else read_items(items, settings.input)
    fill = None if histories is None else _snapshot(local_engine(histories, settings), model)
    return publish_to(opened, model, fill, catalogue, force=force)


def train_and_publish(
    read: Callable[[Sequence[str], Settings], Engine],
    events: Sequence[str],
    target: str,
    settings: Settings,
    *,
    histories: Sequence[str] | None,
    items: Path | None,
    force: bool,
) -> Generation:
    """The whole job, on either engine. A wrong target or catalogue is found before the log is read."""
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT, solr=settings.solr)
    opened.check()
    catalogue = None if items is None else read_items(items, settings.input)
    log.info("Reading the log")
    engine = read(events, settings)
    model = fit(engine, settings)
    if histories:
        log.info("Reading the histories")
        engine = read(histories, settings)
    return publish_to(opened, model, _snapshot(engine, model), catalogue, force=force)


def events_of(source: Source, settings: Settings) -> Events:
    return read_events(source, **settings.input.model_dump(exclude={"catalogue_id"}))


def local_engine(source: Source, settings: Settings) -> Engine:
    return LocalEngine(events_of(source, settings))


def _snapshot(engine: Engine, model: Model) -> Callable[[Store], None]:
    actions = model.manifest.own_names(engine.log.actions)

    def rows(share: Share) -> Iterator[tuple[str, str]]:
        return encoded(replace(share.events, actions=actions))

    return lambda store: engine.send(rows, store.fill, from_anywhere=store.is_remote)
