"""What `evaluate` and `tune` both start from."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import Items
from indicator.data.cases import Cases
from indicator.data.events import Events
from indicator.errors import IndicatorError
from indicator.evaluation.intervals import FEWEST_USERS
from indicator.reading.items import read_items
from indicator.reading.log import Source, read_log
from indicator.reading.sources import TableSource
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import Settings
from indicator.training.engine import LocalEngine
from indicator.training.evidence import primary_action
from indicator.training.fit import fit
from indicator.training.placements.variants import numbered_products, products_in, with_products


@dataclass(frozen=True)
class Dataset:
    """A log and its catalogue, numbered as every model that is trained on a part of the log will be."""

    events: Events
    catalogue: Items
    primary: str
    settings: Settings

    @classmethod
    def read(cls, source: Source, items: TableSource | None, settings: Settings) -> Self:
        if settings.query.backfill not in ("popular", "trending", "none"):
            # Today's catalogue may know the future, so it gives no rule and no order of backfill.
            raise IndicatorError('To evaluate or tune, set backfill to "popular", "trending" or "none".')
        catalogue = {} if items is None else read_items(items, settings.input)
        events = read_log(source, settings.input).with_sorted_users()
        if group_by := settings.training.group_by:
            events = with_products(events, *numbered_products(events.items.to_pylist(), catalogue, group_by))
            catalogue = products_in(catalogue, group_by)
        if catalogue:
            every = pa.array(sorted({*events.items.to_pylist(), *catalogue}), pa.large_string())
            events = with_products(events, every, pc.index_in(events.items, every).to_numpy())
        primary = primary_action(events.actions, settings.training.primary)
        return cls(events, catalogue, primary, settings.but(training=settings.training.without("group_by")))

    def trained(self, part: Events) -> MemoryIndex:
        """What `train` would make of this part of the log."""
        return MemoryIndex(fit(LocalEngine(part), self.settings, items=self.catalogue, quiet=True))


def require_users(cases: Cases) -> None:
    users = len(np.unique(cases.user))
    if users < FEWEST_USERS:
        raise IndicatorError(
            f"Too little data: {users} users have both an earlier event and a held-out item to predict, and "
            f"{FEWEST_USERS} are needed. Use a longer log with returning users, a larger --share, "
            "or --split latest."
        )
