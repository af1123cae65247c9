"""Read an experiment's file, start it, and stop it."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from indicator.core.frozen import SettingsGroup
from indicator.data.actions import named_in, refuse_typos
from indicator.errors import IndicatorError
from indicator.serving.index import Index
from indicator.serving.rules import order_of
from indicator.settings import QuerySettings
from indicator.targets import experiment
from indicator.targets.experiment import Experiment, ExperimentArm
from indicator.targets.histories.times import now
from indicator.targets.target import PUBLISHER_TIMEOUT, Location, open_target

MOST_ARMS = 20
LONGEST_NAME = 100
SHARES_TOLERANCE = 0.02
"""So that three shares of 0.33 will do."""
BEST_SELLERS_ONLY = {"recent": 0, "rerank": False, "backfill": "popular"}
"""No item of the history is queried with, so backfill makes the whole list. Exclusion still applies."""

Label = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class ExperimentFile(SettingsGroup):
    name: Label
    arms: Annotated[dict[Label, dict[str, Any]], Field(min_length=2, max_length=MOST_ARMS)]


class ArmSettings(QuerySettings):
    share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """Of the users. Arms with none divide what is left equally."""
    best_sellers: bool = False
    """Show best-sellers, whatever the history."""

    @property
    def changes(self) -> dict[str, Any]:
        given = self.model_dump(mode="json", exclude_unset=True, exclude={"share", "best_sellers"})
        return BEST_SELLERS_ONLY | given if self.best_sellers else given


def start_experiment(target: Location, file: Location) -> Experiment:
    """Start the experiment that a TOML file describes. Running clients follow it from their next request.

    >>> _ = Path("test.toml").write_text('name = "window"\\n[arms.control]\\n[arms.short]\\nrecent = 5')
    >>> experiment = indicator.start_experiment("shop", "test.toml")
    >>> shop.arm("c0") in ("control", "short")
    True
    """
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    index = opened.index()
    try:
        described = ExperimentFile(**tomllib.loads(Path(file).read_text(encoding="utf-8-sig")))
        started = _experiment(described, index)
    except (OSError, ValueError, IndicatorError) as error:
        raise IndicatorError(f"Cannot use the experiment file {str(file)!r}: {error}") from None
    experiment.start(opened.live, started)
    return started


def stop_experiment(target: Location) -> Experiment:
    """Give everyone the model's own settings again. The report stays until another experiment starts."""
    opened = open_target(target, timeout=PUBLISHER_TIMEOUT)
    opened.index()  # raises if there is no such target
    return experiment.stop(opened.live)


def _experiment(described: ExperimentFile, index: Index) -> Experiment:
    settings = {}
    for name, table in described.arms.items():
        try:
            settings[name] = _arm_settings(table, index)
        except IndicatorError as error:
            raise IndicatorError(f"in [arms.{name}]: {error}") from None
    shares = _shares([arm.share for arm in settings.values()])
    arms = [
        ExperimentArm(name, share, arm.changes)
        for (name, arm), share in zip(settings.items(), shares, strict=True)
    ]
    varied = sorted({setting for arm in arms for setting in arm.changes})
    return Experiment(described.name, arms, varied, started=now())


def _arm_settings(table: Mapping[str, Any], index: Index) -> ArmSettings:
    if table.get("recent") == 0:
        raise IndicatorError("recent must be 1 or more. To ignore the history, write best_sellers = true.")
    arm = ArmSettings(**table)
    if arm.best_sellers:
        if idle := table.keys() - {"share", "best_sellers", "backfill", "exclude_seen"}:
            raise IndicatorError(f"{min(idle)!r} would do nothing beside best_sellers = true.")
        if arm.backfill not in ("popular", "trending"):
            raise IndicatorError('beside best_sellers = true, backfill is "popular" or "trending".')
    actions = index.generation.manifest.actions
    if unknown := arm.weights.keys() - set(actions):
        raise IndicatorError(f"the model has no action {min(unknown)!r:.80}. Its actions: {list(actions)}.")
    refuse_typos(named_in(arm.exclude_seen), actions)
    order_of(index.kinds, arm.backfill)  # raises unless the catalogue has such a property
    return arm


def _shares(given: list[float | None]) -> list[float]:
    """
    >>> _shares([0.5, None, None])
    [0.5, 0.25, 0.25]
    """
    total, unset = sum(share or 0 for share in given), given.count(None)
    if unset and total >= 1:
        raise IndicatorError(f"the shares add up to {total:g}, which leaves no users for an arm with none.")
    if not unset and abs(total - 1) > SHARES_TOLERANCE:
        raise IndicatorError(f"the shares add up to {total:g}, and must add up to 1.")
    return [(share or (1 - total) / unset) if unset else (share or 0) / total for share in given]
