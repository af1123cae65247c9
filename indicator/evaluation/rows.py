"""Arms' outcomes -> the rows of a table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from indicator.core.arrays import NOTHING, Mask
from indicator.data.cases import ProtocolName
from indicator.evaluation.intervals import estimate
from indicator.evaluation.results import Row, TableName
from indicator.evaluation.scoring import Outcome
from indicator.settings import QuerySettings, Window

WITH_EVERY_METRIC = "query_window", "clusters"


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    recent: Window | None
    outcome: Outcome
    query: QuerySettings | None = None
    """The settings with which the model serves these lists, if any do."""
    latency_ms: float | None = None

    @property
    def label(self) -> str:
        return label(self.name, self.recent)


class Group(NamedTuple):
    """Part of a table: some results, each compared with one of them or another."""

    results: Sequence[Result]
    reference: Result
    name: str = ""
    users: Mask | None = None
    """Only these of the results' users."""


def rows_of_group(protocol: ProtocolName, table: TableName, group: Group, catalogue: int) -> Iterator[Row]:
    """`catalogue` is the number of items that the model offers."""
    reference = group.reference
    chosen = np.ones(len(reference.outcome.users), bool) if group.users is None else group.users
    for result in group.results if chosen.any() else ():
        values = result.outcome.map[chosen]
        figures: dict[str, Any] = dict(zip(("map", "map_low", "map_high"), estimate(values), strict=True))
        if result is not reference:
            difference = estimate(values - reference.outcome.map[chosen])
            figures |= zip(("difference", "difference_low", "difference_high"), difference, strict=True)
            figures["against"] = reference.label
        if table in WITH_EVERY_METRIC:
            figures |= _other_metrics(result, catalogue)
        yield Row(
            protocol=protocol,
            table=table,
            group=group.name,
            arm=result.name,
            recent=result.recent,
            users=len(values),
            **figures,
        )


def label(arm: str, recent: Window | None) -> str:
    """
    >>> label("model", 5)
    'model, latest 5'
    """
    if recent is None:
        return arm
    return f"{arm}, {'full history' if recent == 'all' else f'latest {recent}'}"


def _other_metrics(result: Result, catalogue: int) -> dict[str, float | None]:
    means = {name: float(values.mean()) for name, values in result.outcome.metrics.items()}
    lists = result.outcome.lists
    shares = {
        "coverage": means.pop("searched") / catalogue,
        "catalogue_recommended": int(np.count_nonzero(np.bincount(lists[lists != NOTHING]))) / catalogue,
    }
    return {**means, **shares, "latency_ms": result.latency_ms}
