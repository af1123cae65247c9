"""What an evaluation found: the content of report.json."""

from typing import Any, Literal

from pydantic import Field

from indicator.core.frozen import Frozen
from indicator.data.cases import ProtocolName
from indicator.settings import Settings, Window

TableName = Literal[
    "query_window",
    "ranker",
    "untouched",
    "longer_histories",
    "activity",
    "training_window",
    "live_history",
    "actions",
    "repeats",
    "no_history",
    "clusters",
]


class Row(Frozen):
    """One arm, on one set of users."""

    protocol: ProtocolName
    table: TableName
    group: str
    """The users, training window or items that the row is about, in a table that has several."""
    arm: str
    recent: Window | None
    users: int
    map: float
    map_low: float | None
    map_high: float | None
    against: str | None = None
    """The arm that `difference` compares MAP with, on the same users."""
    difference: float | None = None
    difference_low: float | None = None
    difference_high: float | None = None
    ndcg: float | None = None
    precision: float | None = None
    recall: float | None = None
    r_precision: float | None = None
    hit_rate: float | None = None
    mrr: float | None = None
    auc: float | None = None
    strength: float | None = None
    backfill: float | None = None
    catalogue_recommended: float | None = None
    coverage: float | None = None
    """The share of the catalogue that a query searches."""
    latency_ms: float | None = None
    """The median, through Solr."""


class Finding(Frozen):
    recent: Window | None
    """The n to use with the model's decay, or None if the data cannot tell."""
    recent_without_decay: Window | None
    """The same for the sum alone, with every item counting the same."""
    text: str
    """The advice, then the evidence."""
    advice: str = ""
    """One sentence that says what to set. Format 1 lacks this field and those after it."""
    evidence: list[str] = Field(default_factory=list)
    experiment: dict[str, Any] = Field(default_factory=dict)
    """The content of an experiment file that would test the advice."""


class Example(Frozen):
    user: str
    history: list[str]
    """The latest titles, newest first."""
    history_length: int
    recent: int
    short: list[tuple[str, bool]]
    full: list[tuple[str, bool]]
    """Titles, each with whether the user went on to take it."""


class Report(Frozen):
    format: int = 2
    finding: Finding
    notes: list[str]
    rows: list[Row]
    examples: list[Example]
    cluster_sizes: list[int]
    settings: Settings

    def table(self, protocol: ProtocolName, table: TableName) -> list[Row]:
        return [row for row in self.rows if (row.protocol, row.table) == (protocol, table)]
