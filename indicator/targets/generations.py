"""Publish, roll back and inspect generations, the same way on every target."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import compress
from typing import TYPE_CHECKING

from indicator.core.frozen import Frozen
from indicator.core.vocabulary import Items
from indicator.data.actions import own_name
from indicator.data.properties import Kind
from indicator.data.variants import products_of
from indicator.errors import DamagedError, IndicatorError, NoModelError, RejectedError, UnavailableError
from indicator.model.manifest import Generation, Manifest
from indicator.serving.rules import order_of
from indicator.targets import catalogue, preparing, staging
from indicator.targets.histories import stored as history
from indicator.targets.histories.log import recorded_actions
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
    last_event: datetime | None
    """The newest event of the serving model's log, or recorded one if it had no log. None without times."""
    unused_actions: tuple[str, ...]
    """Recorded actions that the serving model does not have."""


def publish_to(
    target: Target, model: Model, fill: Callable[[Store], None] | None, items: Items | None, *, force: bool
) -> Generation:
    """The earlier generation serves, with the earlier catalogue, until the one step that switches both."""
    if not force:
        _refuse_if_empty(model.manifest)
        _refuse_if_unrelated(items or {}, model)
    with publishing(target) as confirm_lock:
        previous = _fallback(target, force)
        if previous and not force:
            _refuse_if_shrunk(model.manifest, previous.manifest)
        found = staging.checked_kinds(target.catalogue, items or {})
        # This raises if no request could use the model's backfill.
        order_of(catalogue.kinds(target.catalogue) | found, model.manifest.query.backfill)
        generation = Generation.new(model.manifest, previous=previous.name if previous else None)
        if target.serving():
            preparing.migrate(target)
        if items:
            log.info("Loading the catalogue")
            staging.stage(target.catalogue, generation.name, items, found, confirm_lock)
        log.info("Writing generation %s", generation.name)
        target.write(generation, model, fill or (lambda _: None))
        switch(target, generation, confirm_lock)
        preparing.migrate(target)
    return generation


def rollback(target: Location) -> Generation:
    """Serve the generation that was serving when the present one was published.

    >>> latest = indicator.publish(indicator.train(log, plain=True), "shop")
    >>> indicator.rollback("shop").name == latest.previous
    True
    """
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    if opened.serving() is None:
        raise NoModelError(opened.location)
    with opened.lock() as confirm_lock:
        preparing.require_live_store(opened)
        kept = kept_names(opened)
        staging.settle(opened.catalogue, kept[0], confirm_lock)
        if len(kept) > 1:
            try:
                generation = opened.verified(kept[1])
            except DamagedError as error:
                raise IndicatorError(
                    f"The earlier generation cannot serve, so nothing changed. {error}"
                ) from None
            switch(opened, generation, confirm_lock)
            return generation
    raise IndicatorError("There is no earlier generation to roll back to. Train again to replace this one.")


def status(target: Location) -> Status:
    """The generations of a target, and which one serves.

    >>> shop.record("ann", "mug", action="wish")
    >>> indicator.status("shop").unused_actions
    ('wish',)
    """
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    index = opened.index()
    manifest = index.generation.manifest
    unused = (
        action
        for action in recorded_actions(opened.live)
        if own_name(action, manifest.actions, manifest.primary) not in manifest.actions
    )
    return Status(
        serving=index.generation.name,
        generations=tuple(opened.generations()),
        properties=dict(index.kinds),
        last_event=manifest.summary.data_time,
        unused_actions=tuple(unused),
    )


@contextmanager
def publishing(target: Target, *, replace_lost: bool = False) -> Iterator[Callable[[], None]]:
    """Be the target's one publisher, and clear away what failed ones leave, this one too."""
    with target.lock(replace_lost=replace_lost) as confirm_lock:
        if not replace_lost:
            preparing.require_live_store(target)
        _clean_up(target, confirm_lock)
        try:
            yield confirm_lock
        except UnavailableError, RejectedError:
            confirm_lock()  # if another publisher has taken over, that is the cause to report
            raise
        finally:
            # Whatever this leaves, the next publisher removes.
            with suppress(IndicatorError):
                _clean_up(target, confirm_lock)


def switch(target: Target, generation: Generation, confirm_lock: Callable[[], None]) -> None:
    # `forget` clears every complete generation, so one pass here covers the erasures before that.
    history.scrub(target.snapshot(generation.name), history.erasures(target.live))
    confirm_lock()
    target.serve(generation)


def kept_names(target: Target) -> list[str]:
    """The serving generation and its predecessor. If it cannot say which that is, all older ones."""
    serving = target.serving()
    if serving is None:
        return []
    complete = {generation.name: generation for generation in target.generations()}
    if serving in complete:
        return [serving, *(name for name in target.names() if name == complete[serving].previous)]
    return [serving, *(name for name in reversed(target.names()) if name < serving)]


def _fallback(target: Target, force: bool) -> Generation | None:
    """What a new model is compared with, and rolls back to: the latest whole one that has had events."""
    for name in kept_names(target):
        try:
            generation = target.verified(name)
        except DamagedError:
            log.warning("Generation %s is damaged, and will be removed", name)
        except UnavailableError as error:
            if not force:
                raise UnavailableError(f"{error} Try again, or pass --force to replace {name}.") from None
        else:
            return generation if generation.manifest.summary.events else None
    return None


def _clean_up(target: Target, confirm_lock: Callable[[], None]) -> None:
    """It looks first and confirms the lock after, so it never touches the work of a later publisher."""
    present, kept = target.names(), kept_names(target)
    confirm_lock()
    target.remove([name for name in present if name not in kept])
    staging.settle(target.catalogue, kept[0] if kept else None, confirm_lock)


def _refuse_if_empty(model: Manifest) -> None:
    if not model.summary.indicators:
        raise IndicatorError(
            f"The model is empty: among {model.summary.users:,} users, no two items occur together more "
            f"often than chance with an LLR of at least {model.training.min_llr:g}. Check the user and item "
            "columns, train on more events, or pass --force to serve backfill alone."
        )


def _refuse_if_unrelated(items: Items, model: Model) -> None:
    sold = list(compress(model.items, model.buyers))
    group_by = model.manifest.training.group_by
    named = items.keys() | (products_of(items, group_by).values() if group_by else ())
    if len(items) > FEW_ITEMS and sold and named.isdisjoint(sold):
        raise IndicatorError(
            f"None of the catalogue's ids, such as {next(iter(items))!r}, is among the log's, such as "
            f"{sold[0]!r}. Name the catalogue's column of ids with --catalogue-id, or pass --force."
        )


def _refuse_if_shrunk(new: Manifest, serving: Manifest) -> None:
    for count in "items", "indicators", "users":
        now, before = getattr(new.summary, count), getattr(serving.summary, count)
        if now < SMALLEST_SHARE * before:
            raise IndicatorError(
                f"The new model is much smaller than the one that serves: {now:,} {count} against "
                f"{before:,}. Nothing was published. Check the log, or pass --force."
            )
