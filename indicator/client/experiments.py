"""A user's part in the running experiment."""

import logging
from collections.abc import Mapping, Set
from typing import NamedTuple

from indicator.client.users import UserMethods
from indicator.core.arguments import Id, as_id
from indicator.data.histories import History
from indicator.errors import IndicatorError
from indicator.model.manifest import Generation
from indicator.serving.index import Index
from indicator.settings import QuerySettings
from indicator.targets.experiment import EXPERIMENT, Experiment, enter, running
from indicator.targets.histories.keys import ENTERED
from indicator.targets.histories.stored import Customer, customer_of

log = logging.getLogger(__name__)


class Participant(NamedTuple):
    """What a stored user's list is made from."""

    history: History
    settings: QuerySettings
    """The model's, with the arm's changes."""
    arm: str | None = None
    entry: tuple[Experiment, list[str]] | None = None
    """What is left to write, if this is the user's first list."""


class ExperimentMethods(UserMethods):
    _known: tuple[tuple[str, int], Mapping[str, QuerySettings]] = ("", 0), {}
    """A generation's name and an experiment's start, and each arm's settings under them."""

    def arm(self, user: Id) -> str | None:
        """The user's arm of the running experiment, or None if none runs. Asking enters nobody."""
        user_id = as_id(user, "user")
        self._target.index()  # raises if there is no such target
        customer = self._customer_with_entry(user_id)
        experiment = running(customer.documents)
        return None if experiment is None else experiment.arm_of(customer.id).name

    def _participant(self, index: Index, user: str, overridden: Set[str]) -> Participant:
        """It takes no more reads than the history alone. `overridden` names the request's options."""
        customer = self._customer_with_entry(user)
        history = self._history_for(index, customer)
        experiment = running(customer.documents, overridden)
        if experiment is None:
            return Participant(history, index.generation.manifest.query)
        arm = experiment.arm_of(customer.id)
        is_new = not experiment.has_entered(customer.own(ENTERED))
        entry = (experiment, [customer.id]) if is_new else None
        return Participant(
            history, self._arms_settings(index.generation, experiment)[arm.name], arm.name, entry
        )

    def _arms_settings(self, generation: Generation, experiment: Experiment) -> Mapping[str, QuerySettings]:
        """Copying the settings for each request would be the largest cost of an experiment."""
        key, settings = self._known
        if key != (generation.name, experiment.started):
            settings = {arm.name: arm.applied_to(generation.manifest.query) for arm in experiment.arms}
            self._known = (generation.name, experiment.started), settings
        return settings

    def _enter(self, participant: Participant) -> None:
        """A failure must not cost the user their list. Their next one tries again."""
        if participant.entry:
            try:
                enter(self._target.live, *participant.entry)
            except IndicatorError as error:
                log.warning("A user could not be entered into the experiment: %s", error)

    def _customer_with_entry(self, user: str) -> Customer:
        return customer_of(self._target.live, user, also=lambda key: (EXPERIMENT, ENTERED + key))
