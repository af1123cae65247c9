"""Each metric per query. A query with no list scores 0.

R is the number of relevant items, and hit(r) says whether the item at rank r, from 1, is one.

    map          sum over r <= k of hit(r) * precision@r, over min(k, R)
    ndcg         sum over r <= k of hit(r) / log2(r + 1), over the same sum for a perfect list
    precision    hits in the top k, over k
    recall       hits in the top k, over R
    r_precision  hits in the top R, over R: precision and recall at k = R, which are equal
    hit_rate     1 if the top k has a hit
    mrr          1 / the rank of the first hit in the top k
    auc          the chance that a relevant item outscores another that could be recommended; ties count half
    strength     the mean over relevant items of 1 - score / the query's best score; lower is better
    backfill     the share of the k places that backfill took
"""

import numpy as np

from indicator.core.arrays import NOTHING, Floats, Ints, Mask
from indicator.core.compiled import compiled
from indicator.data.cases import average_precision
from indicator.serving.memory import scoring


def list_metrics(hits: Mask, relevant: Ints, k: int) -> dict[str, Floats]:
    """`hits` reaches rank max(k, R) for each query."""
    top, rank = hits[:, :k], np.arange(1, hits.shape[1] + 1)
    gain = 1 / np.log2(rank[:k] + 1)
    return {
        "map": average_precision(hits, relevant, k),
        "ndcg": (top * gain).sum(axis=1) / np.cumsum(gain)[np.minimum(k, relevant) - 1],
        "precision": top.sum(axis=1) / k,
        "recall": top.sum(axis=1) / relevant,
        "r_precision": (hits & (rank <= relevant[:, None])).sum(axis=1) / relevant,
        "hit_rate": top.any(axis=1).astype(np.float64),
        "mrr": (top / rank[:k]).max(axis=1),
    }


@compiled
def standing(relevant: Floats, others: Floats, unscored: int) -> tuple[float, float]:
    """AUC and estimated strength, from the relevant items' scores and the other items'.

    `others` are positive; `unscored` more items have the score 0.
    """
    best = max(relevant.max(), others.max() if len(others) else 0.0)
    strength = 1 - relevant.mean() / best if best > 0 else 1.0
    wins = 0.0
    for score in relevant:
        halves = 0
        for other in others:
            halves += int(score > other) + int(score >= other)
        wins += halves / 2 + unscored * (1.0 if score > 0 else 0.5)
    pairs = len(relevant) * (len(others) + unscored)
    return wins / pairs if pairs else 0.5, float(strength)


@compiled
def standings(
    matrix: tuple[Ints, Ints, Ints, Ints],
    factors: Floats,
    queries: tuple[Ints, Ints, Ints, Floats],
    exclusions: tuple[Ints, Ints],
    searched: Mask,
    head: tuple[Ints, Floats, Floats],
    relevance: tuple[Ints, Ints],
) -> Floats:
    """`standing` for each query, over every item. Backfill counts as unscored.

    `head` has the ranker's items and scores, and the scale that puts the index's own sums below them.
    """
    ranked, ranked_scores, scale = head
    rows, items, weights, cluster = matrix
    offsets, blocks, terms, q = queries
    results = np.empty((len(offsets) - 1, 2))
    sums, matched = np.zeros(len(factors)), np.empty(len(factors) + 1, np.uint32)
    others = np.empty(len(factors) + 1, np.float32)
    offered = int(np.count_nonzero(factors))
    set_aside_by = np.full(len(factors), -1)
    for row in range(len(results)):
        part = slice(offsets[row], offsets[row + 1])
        found = scoring.add_up(rows, items, weights, blocks[part], terms[part], q[part], sums, matched)
        for item in matched[:found]:
            factor = factors[item] * searched[row, cluster[item]]
            sums[item] = scoring.final_score(sums[item], factor) * scale[row]
        for place, item in enumerate(ranked[row]):
            if item != NOTHING:
                sums[item] = ranked_scores[row, place]

        excluded = exclusions[1][exclusions[0][row] : exclusions[0][row + 1]]
        relevant = relevance[1][relevance[0][row] : relevance[0][row + 1]]
        sums[excluded] = 0
        relevant_scores = np.sort(sums[relevant].astype(np.float32))  # so that row order sets no sum
        sums[relevant] = 0
        competitors = offered
        for item in np.concatenate((excluded, relevant)):
            competitors -= factors[item] > 0 and set_aside_by[item] != row
            set_aside_by[item] = row

        scored = _drain(matched[:found], sums, others, 0)
        scored = _drain(ranked[row][ranked[row] != NOTHING], sums, others, scored)
        results[row] = standing(relevant_scores, others[:scored], competitors - scored)
    return results


@compiled
def _drain(items: Ints, sums: Floats, scores: Floats, size: int) -> int:
    """Move these items' positive sums to `scores`, which holds `size` so far. Return its new size."""
    for item in items:
        scores[size] = sums[item]
        size += sums[item] > 0
        sums[item] = 0
    return size


@compiled
def fixed_standings(
    scores: Floats,
    ascending: Floats,
    best: Floats,
    exclusions: tuple[Ints, Ints],
    relevance: tuple[Ints, Ints],
) -> Floats:
    """`standings` where all queries share the items' scores, so that none need go through every item.

    `ascending` holds the positive scores, and `best` each query's highest.
    """
    results = np.empty((len(best), 2))
    for row in range(len(best)):
        excluded = exclusions[1][exclusions[0][row] : exclusions[0][row + 1]]
        relevant = relevance[1][relevance[0][row] : relevance[0][row + 1]]
        set_aside = np.sort(scores[np.unique(np.concatenate((excluded, relevant)))])
        set_aside = set_aside[set_aside > 0]
        halves, total = 0, 0.0
        for item in relevant:
            score = 0 if item in excluded else scores[item]
            halves += _halves_won(score, ascending) - _halves_won(score, set_aside)
            total += score
        pairs = len(relevant) * (len(ascending) - len(set_aside))
        results[row, 0] = halves / 2 / pairs if pairs else 0.5
        results[row, 1] = 1 - total / len(relevant) / best[row] if best[row] > 0 else 1.0
    return results


@compiled
def _halves_won(score: float, ascending: Floats) -> int:
    """Two for each lower score, and one for each equal one."""
    return int(np.searchsorted(ascending, score) + np.searchsorted(ascending, score, side="right"))
