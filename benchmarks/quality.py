"""MAP@10 on the latest 10% of four real logs, beside tuned peers.

    python -m benchmarks.quality DATA_FOLDER

Every recommender picks its settings on the same validation splits, inside the first 90%.
"""

import argparse
import sys
import warnings

import numba
import numpy as np
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

import indicator
from benchmarks.logs import REAL_LOGS, real_log
from benchmarks.peers import PEERS, matrix_of
from indicator.core.vocabulary import DEFAULT_ACTION
from indicator.evaluation import metrics
from indicator.evaluation.intervals import estimate
from indicator.evaluation.scoring import Arm, per_user, run
from indicator.evaluation.splits import split_in_time
from indicator.evaluation.tuning import validation_splits
from indicator.serving.memory.index import MemoryIndex
from indicator.settings import Settings

K = 10
PROTOCOLS = ("holdout", "replay")
WITHOUT = {
    "no freshness": {"freshness": 0},
    "no regression": {"regression": 0},
    "no neighbours": {"neighbours": 0},
    "no trending": {"trending": 0},
    "no decay": {"decay": 0},
}


def cases_with_history(split, protocol):
    cases = split.cases(DEFAULT_ACTION, protocol, Settings().evaluation, repeats=False)
    return cases.where(cases.lengths > 0)


def peer_scores(scorer, training, cases):
    """MAP per user. Items that the peer does not score follow by popularity, as our backfill does."""
    items = len(training.items)
    seen = csr_matrix(
        (np.ones(len(cases.seen.item), np.float32), cases.seen.item, cases.seen.offsets), (len(cases), items)
    )
    popularity = np.asarray(matrix_of(training).sum(axis=0)).ravel().astype(np.float64)
    lists = []
    for start in range(0, len(cases), 200):
        histories = seen[start : start + 200]
        scores = scorer(histories)
        scores[histories.nonzero()] = -np.inf
        lists.append(top_k(scores, 1e-9 * popularity / popularity.max()))
    hits = metrics.hits_in(np.concatenate(lists), cases.relevant)
    return per_user(cases, metrics.average_precision(hits, cases.relevant.lengths, K))


@numba.njit
def top_k(scores, tie_break):
    items, best = np.zeros((len(scores), K), np.int32), np.full((len(scores), K), -np.inf)
    for row in range(len(scores)):
        for item in range(len(tie_break)):
            score, place = scores[row, item] + tie_break[item], K - 1
            if score > best[row, place]:
                while place > 0 and score > best[row, place - 1]:
                    items[row, place], best[row, place] = items[row, place - 1], best[row, place - 1]
                    place -= 1
                items[row, place], best[row, place] = item, score
    return items


def tuned_peer(peer, grid, split, tests):
    """By protocol: the test scores with the settings that won on validation."""
    folds = [fold for fold, _ in validation_splits(split.training, "holdout", Settings())]
    validations = [(fold.training, {p: cases_with_history(fold, p) for p in PROTOCOLS}) for fold in folds]
    totals = {protocol: np.zeros(len(grid)) for protocol in PROTOCOLS}
    for number, settings in enumerate(grid):
        for training, cases in validations:
            scorer = peer(training, **settings)
            for protocol in PROTOCOLS:
                totals[protocol][number] += peer_scores(scorer, training, cases[protocol]).sum()
    results = {}
    for protocol, total in totals.items():
        best = grid[total.argmax()]
        print(f"  {peer.__name__}, {protocol}: {best}", file=sys.stderr)
        results[protocol] = peer_scores(peer(split.training, **best), split.training, tests[protocol])
    return results


def our_scores(training, cases, config=None, **options):
    model = indicator.train(training, config=config, **options)
    return run(Arm(MemoryIndex(model), model.manifest.query), cases, K).metrics["map"]


def measure(events):
    """Protocol -> recommender -> MAP per user."""
    split = split_in_time(events.with_sorted_users(), 0.1)
    tests = {protocol: cases_with_history(split, protocol) for protocol in PROTOCOLS}
    results = {protocol: {} for protocol in PROTOCOLS}
    for name, (peer, grid) in PEERS.items():
        # implicit runs its own threads, and asks for one in BLAS.
        with threadpool_limits(1 if name == "ALS" else None, "blas"):
            for protocol, scores in tuned_peer(peer, grid, split, tests).items():
                results[protocol][name] = scores
    for protocol, cases in tests.items():
        tuning = indicator.tune(split.training, protocol=protocol)
        print(tuning.summary, file=sys.stderr)
        results[protocol]["tuned"] = our_scores(split.training, cases, tuning.settings)
        for name, options in ({"default": {}, "plain": {"plain": True}} | WITHOUT).items():
            results[protocol][name] = our_scores(split.training, cases, **options)
    return results


def print_table(header, rows):
    for row in header, ["---"] * len(header), *rows:
        print("|", " | ".join(row), "|")
    print()


def print_results(protocol, by_log):
    rows, ratios = [], []
    for log, scores in by_log.items():
        best = max((scores[peer] for peer in PEERS), key=np.mean)
        ratios.append([scores[name].mean() / best.mean() for name in ("default", "tuned")])
        row = [
            log,
            f"{len(best):,}",
            *(f"{scores[name].mean():.4f}" for name in (*PEERS, "default", "tuned")),
        ]
        lead = estimate(scores["tuned"] - best)
        row += [f"{ratio:.2f}x" for ratio in ratios[-1]]
        rows.append([*row, f"{lead.mean:+.4f} ({lead.low:+.4f} to {lead.high:+.4f})"])
    means = [f"{mean:.2f}x" for mean in np.exp(np.log(ratios).mean(axis=0))]
    rows.append(["Geometric mean", *[""] * (len(PEERS) + 3), *means, ""])
    leads = ["default / best peer", "tuned / best peer", "tuned - best peer (95% interval)"]
    print_table([protocol, "users", *PEERS, "default", "tuned", *leads], rows)

    variants = ["plain", *WITHOUT]
    changes = [
        [log, *(f"{scores[name].mean() / scores['default'].mean() - 1:+.0%}" for name in variants)]
        for log, scores in by_log.items()
    ]
    print_table([f"{protocol}, against default", *variants], changes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--log", action="append", choices=REAL_LOGS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    results = {}
    for log in arguments.log or REAL_LOGS:
        print(log, file=sys.stderr)
        results[log] = measure(real_log(log, arguments.data))
    for protocol in PROTOCOLS:
        print_results(protocol, {log: found[protocol] for log, found in results.items()})


if __name__ == "__main__":
    main()
