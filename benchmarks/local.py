"""Work on one machine, beside implicit, similaripy, sparse_dot_topn and LensKit."""

import time
from functools import partial

import numpy as np
import pyarrow.parquet
import similaripy
from implicit.nearest_neighbours import all_pairs_knn
from scipy.sparse import csr_matrix
from sparse_dot_topn import sp_matmul_topn

import indicator
from benchmarks import jobs
from benchmarks.timing import against, duration, fastest, gigabytes, in_a_new_process, latencies, row
from indicator.core.compiled import cores
from indicator.data.share import Share
from indicator.data.timelines import Timelines
from indicator.targets.folder.sqlite import COARSEST_FILE_TIME
from indicator.training.kernels.indicators import Cut, top_indicators
from indicator.training.kernels.spans import whole_lists

RUNS = 2


def kernel(log):
    """From a users x items CSR matrix to each item's top 100. The peers only count; we also score."""
    matrix = jobs.implicit_matrix(log.parquet)[2]
    single = matrix.astype(np.float32)

    def ours():
        users, items = matrix.shape
        lists = Timelines(matrix.indptr, matrix.indices, np.empty(0), np.empty(0))
        spans = whole_lists("B", "B", items, Share(events=None, timelines={"B": lists}))
        top_indicators(spans, np.diff(spans.offsets), users, Cut(jobs.K))

    times = fastest(
        RUNS + 1,
        ours=ours,
        implicit=lambda: all_pairs_knn(matrix, jobs.K, cores(), show_progress=False),
        similaripy=lambda: similaripy.dot_product(single.T, k=jobs.K, num_threads=cores(), verbose=False),
        sparse_dot_topn=lambda: sp_matmul_topn(single.T.tocsr(), single, jobs.K, n_threads=cores()),
    )
    against("Kernel", log.name, times.pop("ours"), times)


def _best_processes(**calls):
    results = [{name: in_a_new_process(*call) for name, call in calls.items()} for _ in range(RUNS)]
    return {name: np.min([result[name] for result in results], axis=0) for name in calls}


def training(log):
    found = _best_processes(
        plain=(jobs.our_model, log.csv, {"plain": True}),
        sum=(jobs.our_model, log.csv, {"ranker": False}),
        ranked=(jobs.our_model, log.csv, {}),
        peer=(jobs.implicit_model, log.csv),
    )
    seconds, peak = found.pop("peer")
    for name, (our_seconds, our_peak) in found.items():
        against(f"CSV to model, {name}", log.name, our_seconds, {"pandas, implicit": seconds})
        against(
            f"CSV to model, {name}: peak memory", log.name, our_peak, {"pandas, implicit": peak}, gigabytes
        )


def batch(log):
    saved, out = log.folder / "implicit", log.folder / "lists.parquet"
    jobs.implicit_model(log.parquet, saved)
    found = _best_processes(
        sum=(jobs.our_batch, log.target, log.parquet, out, False),
        ranked=(jobs.our_batch, log.target, log.parquet, out, True),
        peer=(jobs.implicit_batch, saved, log.parquet, out),
    )
    for name in "sum", "ranked":
        against(f"`batch`, {name}", log.name, found[name][0], {"pandas, implicit": found["peer"][0]})


def request(log):
    model, items = jobs.implicit_model(log.parquet)
    names = items.astype(str).tolist()
    columns = {name: column for column, name in enumerate(names)}

    def peer(history):
        known = [columns[item] for item in history if item in columns]
        row = csr_matrix((np.ones(len(known)), known, [0, len(known)]), (1, len(names)))
        found, scores = model.recommend(0, row, N=10)
        return list(zip([names[column] for column in found.tolist()], scores.tolist(), strict=True))

    shop = indicator.Recommender(log.target)
    time.sleep(COARSEST_FILE_TIME)  # until then, each request also asks SQLite whether anything changed
    shop.recommend(history=names[:1])
    for n in 10, 50:
        found = latencies(
            histories(log, n, 3_000),
            sum=lambda history: shop.recommend(history=history, rerank=False),
            ranked=lambda history: shop.recommend(history=history),
            peer=peer,
        )
        for name in "sum", "ranked":
            against(
                f"Embedded request, {name}, n = {n}, p50",
                log.name,
                found[name][0],
                {"implicit": found["peer"][0]},
            )


def sweep(log):
    times = fastest(
        2, ours=partial(jobs.our_sweep, log.parquet), LensKit=partial(jobs.lenskit_sweep, log.parquet)
    )
    against("Sweep of eight windows", log.name, times.pop("ours"), times)


def evaluation(log):
    """Work that has no peer."""
    times = fastest(
        1,
        summed=partial(indicator.evaluate, log.parquet, log.folder / "report", ranker=False),
        ranked=partial(indicator.evaluate, log.parquet, log.folder / "report"),
    )
    row("`evaluate`: sum; ranked", log.name, *map(duration, times.values()))


def histories(log, n, count):
    """The latest n distinct items of users who have that many."""
    events = (
        pyarrow.parquet.read_table(log.parquet, columns=["user", "item"])
        .to_pandas()
        .drop_duplicates(keep="last")
    )
    sizes = events["user"].value_counts()
    users = np.random.default_rng(0).choice(sizes.index[sizes >= n], count)
    lists = events[events["user"].isin(users)].groupby("user")["item"].agg(list)
    return [[str(item) for item in lists[user][-n:]] for user in users]
