"""The recommenders that quality is compared with. All but implicit's kNN are written here from their papers.

A peer takes a task and its settings, and gives a scorer: a slice of queries -> scores, with items across.
Each is also tried with two cheap devices of the product's: rank decay, and the freshness factor.
"""

from functools import lru_cache
from itertools import product

import numba
import numpy as np
import pandas as pd
import scipy.linalg
from implicit.nearest_neighbours import BM25Recommender, CosineRecommender
from scipy.sparse import csr_matrix

from benchmarks.tasks import PRIMARY, K

DAY = 86_400
EASE_ITEMS = 6_000
TIFU_GROUPS = 7
QUERIES_AT_ONCE = 250
FRESHNESS_PRIOR, RECENT_SHARE = 30, 0.03


def trending(task, window):
    """Each item's buyers among the latest `window` of the events."""
    buyers = _column_sums(_purchases(task, window))
    return lambda rows: np.tile(buyers, (len(task.queries[rows]), 1))


def knn(task, window, weighting, neighbours, decay):
    histories, similarity = _histories(task, decay), _similarity(task, window, weighting, neighbours)
    return lambda rows: (histories[rows] @ similarity).toarray()


def ease(task, window, penalty, decay):
    """Steck (2019), among the best-sellers."""
    top, weights = _ease_weights(task, window, penalty)
    histories = _histories(task, decay)[:, top]

    def scores(rows):
        result = np.zeros((histories[rows].shape[0], len(task.items)), np.float32)
        result[:, top] = histories[rows] @ weights
        return result

    return scores


def own_counts(task, days):
    """The user's own events, of any action, each fading to 1/e in so many days."""
    events = task.histories
    age = events.groupby("query")["time"].transform("max") - events["time"]
    # However old, an own item stays ahead of the best-sellers that break ties.
    counts = _matrix(events["query"], events["item"], np.exp(-age / (days * DAY)) + 1e-6, task)
    return lambda rows: counts[rows].toarray()


def tifu_knn(task, within, between, neighbours, own_share):
    """Hu et al. (2020): the user's faded item frequencies, blended with the mean of the nearest users'."""
    own = _tifu_vectors(task, task.histories["query"], task.histories, within, between)
    others = _tifu_vectors(task, task.past["user"].factorize()[0], task.past, within, between)
    squared_norms = np.asarray(others.power(2).sum(axis=1)).ravel()
    by_item, count = others.T.tocsr(), min(neighbours, others.shape[0])

    def scores(rows):
        distances = squared_norms - 2 * (own[rows] @ by_item).toarray()
        nearest = np.zeros(distances.shape, np.float32)
        np.put_along_axis(nearest, distances.argpartition(count - 1)[:, :count], 1 / count, axis=1)
        return own_share * own[rows].toarray() + (1 - own_share) * (by_item @ nearest.T).T

    return scores


def precisions(task, scorer, freshened=(False, True)):
    """Each query's AP, without the freshness factor, with it, or both. Popularity breaks ties."""
    buyers = _column_sums(_purchases(task, 1.0)).astype(np.float64)
    bought = task.histories[task.histories["action"] == PRIMARY]
    seen = csr_matrix(
        (np.ones(len(bought)), (bought["query"], bought["item"])), (len(task.queries), len(buyers))
    )
    lists = {choice: [] for choice in freshened}
    for start in range(0, len(task.queries), QUERIES_AT_ONCE):
        rows = slice(start, start + QUERIES_AT_ONCE)
        scores = scorer(rows)
        if not task.repeats:
            scores[seen[rows].nonzero()] = -np.inf
        for choice in freshened:
            factors = freshness(task) if choice else np.ones(len(buyers))
            lists[choice].append(_top_k(scores, factors, 1e-9 * buyers / buyers.max()))
    return {choice: task.precisions(np.concatenate(parts)) for choice, parts in lists.items()}


@lru_cache(1)
def freshness(task):
    """An item's share of recent first purchases over its share of all, drawn towards 1."""
    bought = task.past[task.past["action"] == PRIMARY]
    last = task.past["time"].max()
    scale = max(1, last - bought["time"].quantile(1 - RECENT_SHARE))
    firsts = bought.groupby(["item", "user"])["time"].min()
    item = firsts.index.get_level_values("item")
    buyers = np.bincount(item, minlength=len(task.items))
    faded = np.bincount(item, (1 + (last - firsts) / (2 * scale)) ** -2, len(task.items))
    return (faded * buyers.sum() / faded.sum() + FRESHNESS_PRIOR) / (buyers + FRESHNESS_PRIOR)


@lru_cache(8)
def _purchases(task, window):
    """Users down and items across: 1 for a purchase among the latest `window` of the events."""
    past = task.past
    chosen = past[(past["time"] >= past["time"].quantile(1 - window)) & (past["action"] == PRIMARY)]
    return _matrix(chosen["user"].factorize()[0], chosen["item"], np.ones(len(chosen)), task).sign()


@lru_cache(4)
def _histories(task, decay):
    """Queries down and items across: r ** -decay for the r-th latest item, under any action."""
    latest = task.histories.groupby(["query", "item"], as_index=False)["time"].max()
    rank = latest.groupby("query")["time"].rank(ascending=False)
    return _matrix(latest["query"], latest["item"], rank**-decay, task)


@lru_cache(1)
def _similarity(task, window, weighting, neighbours):
    model = {"cosine": CosineRecommender, "bm25": BM25Recommender}[weighting](K=neighbours)
    model.fit(_purchases(task, window).astype(np.float64), show_progress=False)
    return model.similarity.astype(np.float32)


@lru_cache(1)
def _ease_weights(task, window, penalty):
    purchases = _purchases(task, window)
    buyers = _column_sums(purchases)
    top = np.argsort(-buyers, kind="stable")[: min(EASE_ITEMS, np.count_nonzero(buyers))]
    gram = (purchases[:, top].T @ purchases[:, top]).toarray()
    gram[np.diag_indices(len(top))] += penalty
    inverse = scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")
    weights = np.ascontiguousarray(-inverse / np.diag(inverse))
    np.fill_diagonal(weights, 0)
    return top, weights


def _tifu_vectors(task, owner, events, within, between):
    """A basket is one time's items. An owner's baskets lie in equal groups; baskets and groups both fade."""
    lines = pd.DataFrame({"owner": np.asarray(owner), "item": events["item"], "time": events["time"]})
    lines = lines.drop_duplicates()
    back = lines.groupby("owner")["time"].rank(method="dense", ascending=False) - 1
    baskets = back.groupby(lines["owner"]).transform("max") + 1
    groups = np.minimum(baskets, TIFU_GROUPS)
    group = np.floor(back * groups / baskets)
    place = back - np.ceil(group * baskets / groups)
    return _matrix(lines["owner"], lines["item"], within**place * between**group / baskets, task)


def _matrix(row, item, values, task):
    return csr_matrix((np.asarray(values, np.float32), (row, item)), (row.max() + 1, len(task.items)))


def _column_sums(matrix):
    return np.asarray(matrix.sum(axis=0)).ravel()


@numba.njit
def _top_k(scores, factors, tie_break):
    items, best = np.full((len(scores), K), -1), np.full((len(scores), K), -np.inf)
    for row in range(len(scores)):
        for item in range(len(factors)):
            score, place = scores[row, item] * factors[item] + tie_break[item], K - 1
            if score > best[row, place]:
                while place > 0 and score > best[row, place - 1]:
                    items[row, place], best[row, place] = items[row, place - 1], best[row, place - 1]
                    place -= 1
                items[row, place], best[row, place] = item, score
    return items


def _grid(**values):
    """The last setting varies fastest, so that a fitted model serves every decay."""
    return [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


DECAYS = (0, 0.6, 1.2, 2.5)
PEERS = {
    "trending": (trending, _grid(window=(1.0, 0.3, 0.1, 0.03, 0.01))),
    "own counts": (own_counts, _grid(days=(0.3, 1, 3, 7, 30, 120, 10_000))),
    "kNN": (knn, _grid(window=(1.0, 0.3), weighting=("cosine", "bm25"), neighbours=(200,), decay=DECAYS)),
    "EASE": (
        ease,
        _grid(window=(1.0,), penalty=(60, 150, 350, 750, 1_800), decay=(0, 0.3, 0.6, 1.2, 1.7, 2.5))
        + _grid(window=(0.3, 0.1), penalty=(30, 150, 750), decay=DECAYS),
    ),
    "TIFU-KNN": (
        tifu_knn,
        _grid(within=(0.9, 1.0), between=(0.3, 0.7, 0.9), neighbours=(300,), own_share=(0.3, 0.7)),
    ),
}
