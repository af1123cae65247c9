"""Publish, roll back and inspect generations, the same way on every target."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from indicator.core.frozen import Frozen
from indicator.core.vocabulary import Items
from indicator.data.properties import Kind
from indicator.errors import IndicatorError, UnavailableError
from indicator.model.manifest import Generation, Manifest
from indicator.serving.rules import order_of
from indicator.targets import catalogue
from indicator.targets.histories import stored as history
from indicator.targets.store import Store
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, Target, open_target

if TYPE_CHECKING:
    from indicator.model.model import Model

log = logging.getLogger(__name__)

SMALLEST_SHARE = 0.5
FEW_ITEMS = 20
"""A catalogue this short may well hold only new items."""


class Status(Frozen):
    serving: str
    generations: tuple[Generation, ...]
    """Oldest first."""
    properties: dict[str, Kind]


def publish_to(
    target: Target, model: "Model", fill: Callable[[Store], None] | None, items: Items | None, *, force: bool
) -> Generation:
    """The earlier generation serves until the one step that switches. The catalogue changes before that."""
    if not force:
        _refuse_if_empty(model.manifest)
        _refuse_if_unrelated(items or {}, model)
    with target.lock() as confirm_lock:
        name, serving = _serving(target)
        if name and not serving and not force:
            raise UnavailableError("The serving generation cannot be read. Try again, or pass --force.")
        kinds = catalogue.kinds(target.catalogue) | catalogue.kinds_in(items or {})
        order_of(kinds, model.manifest.query.backfill)  # raises if no request could use this backfill
        if serving and not force:
            _refuse_if_shrunk(model.manifest, serving.manifest)
        _clean_up(target, name, serving)
        generation = Generation.new(model.manifest, previous=serving.name if serving else None)
        try:
            if items:
                log.info("Loading the catalogue")
                catalogue.load(target.catalogue, items)
            log.info("Writing generation %s", generation.name)
            target.write(generation, model, fill or (lambda _: None))
            _switch(target, generation, confirm_lock)
        finally:
            # Whatever this leaves, the next publisher removes.
            with suppress(IndicatorError):
                confirm_lock()
                _clean_up(target, *_serving(target))
                if items and serving and target.serving() == serving.name:
                    target.serve(serving)  # brings the new catalogue into force there
    return generation


def rollback(target: Location) -> Generation:
    """Serve the generation that was serving when the present one was published."""
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    opened.index()
    with opened.lock() as confirm_lock:
        wanted = opened.index(fresh=True).generation.previous
        for generation in opened.generations():
            if generation.name == wanted:
                _switch(opened, generation, confirm_lock)
                return generation
    raise IndicatorError("There is no earlier generation to roll back to. Train again to replace this one.")


def status(target: Location) -> Status:
    """The generations of a target, and which one serves."""
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    index = opened.index()
    generations = tuple(opened.generations())
    return Status(serving=index.generation.name, generations=generations, properties=dict(index.kinds))


def _serving(target: Target) -> tuple[str | None, Generation | None]:
    """The name that serves, and its generation if that can be read."""
    name = target.serving()
    return name, next((generation for generation in target.generations() if generation.name == name), None)


def _switch(target: Target, generation: Generation, confirm_lock: Callable[[], None]) -> None:
    # `forget` clears every complete generation, so one pass here covers the erasures before that.
    history.scrub(target.snapshot(generation.name), history.erasures(target.live))
    confirm_lock()
    target.serve(generation)


def _clean_up(target: Target, name: str | None, serving: Generation | None) -> None:
    if name is None or serving is not None:
        target.remove_all_but([kept for kept in (name, serving and serving.previous) if kept])


def _refuse_if_empty(model: Manifest) -> None:
    if not model.summary.indicators:
        raise IndicatorError(
            f"The model is empty: among {model.summary.users:,} users, no two items occur together more "
            f"often than chance with an LLR of at least {model.training.min_llr:g}. Check the user and item "
            "columns, train on more events, or pass --force to serve backfill alone."
        )


def _refuse_if_unrelated(items: Items, model: "Model") -> None:
    if len(items) > FEW_ITEMS and items.keys().isdisjoint(model.items):
        raise IndicatorError(
            f"None of the catalogue's ids, such as {next(iter(items))!r}, is among the log's, such as "
            f"{model.items[0]!r}. Name the catalogue's column of ids with --catalogue-id, or pass --force."
        )


def _refuse_if_shrunk(new: Manifest, serving: Manifest) -> None:
    for count in "items", "indicators", "users":
        now, before = getattr(new.summary, count), getattr(serving.summary, count)
        if now < SMALLEST_SHARE * before:
            raise IndicatorError(
                f"The new model is much smaller than the one that serves: {now:,} {count} against "
                f"{before:,}. Nothing was published. Check the log, or pass --force."
            )
