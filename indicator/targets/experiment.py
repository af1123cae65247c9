"""The live experiment and its users' entries, which the live store keeps through publishes and rollbacks.

In the live store:

    experiment     `Experiment`: the one that runs, or ran last
    entered/KEY    {"experiment", "arm", "began"}: its start, the user's arm, and when they got a first list
"""

from collections.abc import Iterable, Iterator, Mapping, Set
from hashlib import blake2b
from typing import Any, NamedTuple, Self

from indicator.errors import IndicatorError
from indicator.settings import QuerySettings
from indicator.targets.histories.keys import ENTERED, user_key
from indicator.targets.histories.times import now
from indicator.targets.store import Document, Store

EXPERIMENT = "experiment"


class ExperimentArm(NamedTuple):
    name: str
    share: float
    changes: Mapping[str, Any]
    """To the model's query settings."""

    def applied_to(self, settings: QuerySettings) -> QuerySettings:
        changes = self.changes
        if "weights" in changes:
            changes = {**changes, "weights": settings.weights | changes["weights"]}
        return settings.model_copy(update=changes) if changes else settings


class Experiment(NamedTuple):
    name: str
    arms: list[ExperimentArm]
    """The first is the control."""
    varied: list[str]
    """The query settings that some arm decides."""
    started: int
    stopped: int | None = None

    @classmethod
    def of(cls, stored: Document) -> Self:
        arms = list(map(ExperimentArm._make, stored["arms"]))
        return cls(stored["name"], arms, stored["varied"], stored["started"], stored["stopped"])

    def arm_of(self, user: str) -> ExperimentArm:
        """A hash of the name and the id picks a point from 0 to 1, along which the shares lie."""
        digest = blake2b(f"{self.name}\0{user}".encode(), digest_size=8).digest()
        point = int.from_bytes(digest) / 2**64
        for arm in self.arms:
            point -= arm.share
            if point < 0:
                break
        return arm

    def has_entered(self, entry: Document) -> bool:
        return entry.get("experiment") == self.started


def latest(live: Store) -> Experiment | None:
    stored = live.get([EXPERIMENT]).get(EXPERIMENT)
    return Experiment.of(stored) if stored else None


def running(documents: Mapping[str, Document], overridden: Set[str] = frozenset()) -> Experiment | None:
    """The experiment that applies to a request which sets these options. `documents` are the live store's."""
    stored = documents.get(EXPERIMENT)
    if not stored or stored["stopped"] or not overridden.isdisjoint(stored["varied"]):
        return None
    return Experiment.of(stored)


def start(live: Store, experiment: Experiment) -> None:
    document = experiment._asdict() | {"arms": [list(arm) for arm in experiment.arms]}

    def edit(_: str, stored: Document) -> Document:
        if stored and not stored["stopped"] and stored["started"] != experiment.started:
            raise IndicatorError(
                f"The experiment {stored['name']!r} is running, and only one may. "
                "Run: indicator experiment stop TARGET"
            )
        return document

    live.change([EXPERIMENT], edit)


def stop(live: Store) -> Experiment:
    experiment = running(live.get([EXPERIMENT]))
    if experiment is None:
        raise IndicatorError("No experiment is running on this target.")
    present = now()

    def edit(_: str, stored: Document) -> Document:
        is_same = stored["started"] == experiment.started
        return stored | {"stopped": stored["stopped"] or present} if is_same else stored

    live.change([EXPERIMENT], edit)
    return experiment._replace(stopped=present)


def enter(live: Store, experiment: Experiment, users: Iterable[str]) -> None:
    """Note that these users got a list. Whoever has entered before stays as they are."""
    arms = {ENTERED + user_key(user): experiment.arm_of(user).name for user in users}
    entry = {"experiment": experiment.started, "began": now()}

    def edit(key: str, stored: Document) -> Document:
        return stored if experiment.has_entered(stored) else entry | {"arm": arms[key]}

    live.change(list(arms), edit)


def entries(live: Store, experiment: Experiment) -> Iterator[tuple[str, int, str]]:
    """The user key, time and arm of each entry."""
    for key, entry, _ in live.scan(ENTERED):
        if experiment.has_entered(entry):
            yield key.removeprefix(ENTERED), entry["began"], entry["arm"]
