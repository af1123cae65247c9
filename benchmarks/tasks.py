"""The nine tasks that quality is measured on. Each holds out the latest 10% of a real log.

holdout  One query per user, at the cut, for all the new items that they go on to buy.
replay   Queries at seeded moments after the cut, from the user's earlier events, for the new items then.
click    The same, where a user is a session.
basket   The same, but items that the user has bought before count too.
funnel   The same as replay, on a log that also has views, favourites and carts.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.logs import real_log

TASKS = (
    "holdout/online-retail",
    "holdout/movietweetings",
    "replay/online-retail",
    "replay/movietweetings",
    "replay/ml-100k",
    "click/yoochoose-100k",
    "basket/online-retail",
    "basket/completejourney",
    "funnel/tmall-brands",
)
K = 10
PRIMARY = "purchase"
TRAINING_SHARE = 0.9
FEWEST_MOMENTS, USUAL_QUERIES, MOST_QUERIES = 3, 3_000, 6_000
"""Where users are too few for the usual number of queries, each gets more than the fewest moments."""


@dataclass(frozen=True, eq=False)
class Task:
    """In the tables, an item is a position in `items`."""

    items: pd.Index
    past: pd.DataFrame
    """What trains: user, item, time, action."""
    queries: pd.DataFrame
    """user, now, and the list of relevant items. A query's number is its row."""
    histories: pd.DataFrame
    """query, item, time, action."""
    repeats: bool

    def precisions(self, lists):
        """Each query's AP@K, over min(K, relevant). `lists` has queries down and ranks across, or -1."""
        relevant = self.queries["relevant"]
        hits = np.array(
            [[item in wanted for item in row] for row, wanted in zip(lists.tolist(), relevant, strict=True)]
        )
        precision = hits.cumsum(axis=1) / np.arange(1, K + 1)
        return (precision * hits).sum(axis=1) / np.minimum(K, relevant.map(len).to_numpy())


def task_of(name, folders):
    kind, log_name = name.split("/")
    rows = real_log(log_name, folders)
    item, items = pd.factorize(rows["item"], sort=True)
    log = rows[["user", "time"]].assign(item=item, action=rows["event"] if kind == "funnel" else PRIMARY)
    cut = np.sort(log["time"])[int(len(log) * TRAINING_SHARE)]

    bought = log[log["action"] == PRIMARY]
    if kind != "basket":
        bought = bought[bought["time"] == bought.groupby(["user", "item"])["time"].transform("min")]
    wanted = bought[bought["time"] >= cut]
    wanted = wanted.assign(now=cut if kind == "holdout" else wanted["time"])
    has_history = wanted["user"].map(log.groupby("user")["time"].min()) < wanted["now"]
    queries = _sample(
        wanted[has_history].groupby(["user", "now"])["item"].agg(set).reset_index(name="relevant")
    )

    events = queries[["user", "now"]].reset_index(names="query").merge(log, on="user")
    histories = events.loc[events["time"] < events["now"], ["query", "item", "time", "action"]]
    return Task(items, log[log["time"] < cut], queries, histories, repeats=kind == "basket")


def _sample(queries):
    # RandomState's stream, unlike a Generator's, is the same in every release of NumPy.
    shuffled = queries.iloc[np.random.RandomState(0).permutation(len(queries))]
    moments = max(FEWEST_MOMENTS, USUAL_QUERIES // queries["user"].nunique())
    return shuffled.groupby("user").head(moments).head(MOST_QUERIES).reset_index(drop=True)
