"""Let the returns in a shop's own log cancel recorded purchases. The log of recorded events keeps them."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY
from indicator.data.actions import PURCHASES
from indicator.data.events import Returns
from indicator.targets.histories import log
from indicator.targets.histories.keys import USER, user_key
from indicator.targets.histories.times import CLOCK_SLACK, without
from indicator.targets.store import Document, Store

Returned = Mapping[str, Mapping[str, int]]
"""Customer -> item -> the time up to which purchases of it are cancelled."""


def by_customer(returns: Returns, merged: Mapping[str, str]) -> Returned:
    returned: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for (user, item), time in returns.items():
        own, is_bare_date = returned[merged.get(user, user)], time % DAY == 0
        own[item] = max(own.get(item, 0), time + (DAY if is_bare_date else CLOCK_SLACK))
    return dict(returned)


def unreturned(recorded: pa.Table, returned: Returned) -> pa.Table:
    """The recorded events less the cancelled purchases."""
    is_purchase = pc.is_in(recorded["action"], pa.array(PURCHASES))
    has_returns = pc.is_in(recorded["user"], pa.array(list(returned), pa.string()))
    places = np.flatnonzero(pc.and_(is_purchase, has_returns))
    rows, keep = recorded.take(places), np.ones(len(recorded), bool)
    columns = (column.to_pylist() for column in (rows["user"], rows["item"], rows["time"].cast(pa.int64())))
    keep[places] = [time > returned[user].get(item, 0) for user, item, time in zip(*columns, strict=True)]
    return recorded.filter(keep)


def cancel_purchases(live: Store, returned: Returned) -> None:
    """Take them out of the summaries that requests read."""

    def edit(until: Mapping[str, int], stored: Document) -> Document:
        history = stored.get("history", {})
        bought = {action: history[action] for action in history.keys() & PURCHASES}
        kept = without(bought, lambda item, time: time <= until.get(item, 0))
        others = {action: items for action, items in history.items() if action not in bought}
        return stored if kept == bought else stored | {"history": others | kept}

    edits = {USER + user_key(user): partial(edit, until) for user, until in returned.items()}
    stale = [key for key, stored in live.get(list(edits)).items() if edits[key](stored) != stored]
    log.apply(live, {key: edits[key] for key in stale})
