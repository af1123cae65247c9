"""What each user of an experiment did after entering it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Floats, Ints, Mask
from indicator.data.actions import own_name
from indicator.data.events import Events
from indicator.model.manifest import Manifest
from indicator.targets.experiment import Experiment, entries
from indicator.targets.histories.keys import user_key
from indicator.targets.store import Store


class Purchases(NamedTuple):
    """Events of the primary action. `user` is a position in `users`, which are ids."""

    users: list[str]
    user: Ints
    time: Ints
    value: Floats | None

    @classmethod
    def recorded(cls, rows: pa.Table, manifest: Manifest) -> Purchases:
        """A purchase with no value adds none."""
        actions = pc.unique(rows["action"])
        rows = rows.filter(
            pc.is_in(rows["action"], actions.filter(_is_primary(actions.to_pylist(), manifest)))
        )
        buyers = rows["user"].combine_chunks().dictionary_encode()
        value = rows["value"].fill_null(0).to_numpy() if rows["value"].null_count < len(rows) else None
        time = rows["time"].cast(pa.int64()).to_numpy()
        return cls(buyers.dictionary.to_pylist(), buyers.indices.to_numpy(), time, value)

    @classmethod
    def in_log(cls, events: Events, manifest: Manifest, since: int) -> Purchases:
        is_primary = _is_primary(manifest.own_names(events.actions), manifest)
        bought = events.where(is_primary[events.action] & (events.time >= since))
        buyers, user = np.unique(bought.user, return_inverse=True)
        return cls(events.users.take(buyers).to_pylist(), user, bought.time, bought.value)


class Outcomes(NamedTuple):
    """An entry for each user."""

    arm: Ints
    purchases: Floats
    value: Floats | None
    """None if no purchase has one."""
    switched: int = 0
    """How many users a merge has moved to another arm."""


def outcomes_of(
    live: Store, experiment: Experiment, merged: Mapping[str, str], bought: Purchases
) -> Outcomes:
    """A customer and their visitors are one user, who stays with the first of their entries.

    That arm was drawn by chance. One that a login brings may follow from wanting to buy.
    """
    customers = {user_key(visitor): customer for visitor, customer in merged.items()}
    first: dict[str, tuple[int, str]] = {}
    switched = set()
    for key, time, arm in sorted(entries(live, experiment), key=lambda entry: entry[1]):
        customer = customers.get(key)
        owner = key if customer is None else user_key(customer)
        if owner not in first and customer is not None and experiment.arm_of(customer).name != arm:
            switched.add(owner)
        first.setdefault(owner, (time, arm))

    place = {key: number for number, key in enumerate(first)}
    # Those who never entered go to one more place, for which every purchase is too early.
    user = np.array([place.get(user_key(buyer), len(place)) for buyer in bought.users], np.int64)[bought.user]
    entered = np.array([*(time for time, _ in first.values()), np.iinfo(np.int64).max])
    counts = bought.time >= entered[user]
    if experiment.stopped:
        counts &= bought.time <= experiment.stopped

    names = [arm.name for arm in experiment.arms]
    arms = np.array([names.index(arm) for _, arm in first.values()], np.int64)

    def per_user(amounts: Floats) -> Floats:
        return np.bincount(user[counts], amounts[counts], len(first)).astype(np.float64)

    value = None if bought.value is None else per_user(bought.value)
    return Outcomes(arms, per_user(np.ones(len(user))), value, len(switched))


def _is_primary(actions: Sequence[str], manifest: Manifest) -> Mask:
    names = [own_name(action, manifest.actions, manifest.primary) for action in actions]
    return np.array([name == manifest.primary for name in names], bool)
