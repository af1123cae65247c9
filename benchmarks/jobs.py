"""Whole jobs, ours and the peers'. Each runs in a new process, and imports only what it needs."""

K = 100
WINDOWS = (1, 2, 5, 10, 20, 50, 100, "all")


def our_model(log, options):
    import indicator

    return indicator.train(log, **options)


def our_training(log, target, *options):
    from indicator.cli.main import app

    app(["train", log, "--to", target, "--force", *options], standalone_mode=False)


def our_batch(target, log, out, rerank):
    import indicator

    indicator.batch(target, log, out, rerank=rerank)


def implicit_matrix(log, items=None):
    """The users, the items and the binary matrix of a log."""
    import numpy as np
    import pandas as pd
    from scipy.sparse import csr_matrix

    read = pd.read_csv if str(log).endswith(".csv") else pd.read_parquet
    frame = read(log, **{"usecols" if read is pd.read_csv else "columns": ["user", "item"]})
    user, users = pd.factorize(frame["user"])
    item, items = pd.factorize(frame["item"]) if items is None else (items.get_indexer(frame["item"]), items)
    matrix = csr_matrix((np.ones(len(frame)), (user, item)), (len(users), len(items)))
    matrix.data[:] = 1
    return users, items, matrix


def implicit_model(log, save_to=None):
    from implicit.nearest_neighbours import CosineRecommender

    _, items, matrix = implicit_matrix(log)
    model = CosineRecommender(K=K)
    model.fit(matrix, show_progress=False)
    if save_to:
        model.save(f"{save_to}.npz")
        items.to_frame(name="item").to_parquet(f"{save_to}.items", index=False)
    return model, items


def implicit_batch(saved, log, out):
    import numpy as np
    import pandas as pd
    from implicit.nearest_neighbours import CosineRecommender

    model = CosineRecommender.load(f"{saved}.npz")
    users, items, matrix = implicit_matrix(log, pd.Index(pd.read_parquet(f"{saved}.items")["item"]))
    found, scores = model.recommend(np.arange(len(users)), matrix, N=10)
    row, place = np.nonzero(found >= 0)
    columns = {
        "user": users[row],
        "rank": place + 1,
        "item": items[found[row, place]],
        "score": scores[row, place],
    }
    pd.DataFrame(columns).to_parquet(out, index=False)


def our_sweep(log):
    """Split, train, and MAP@10 at eight query windows."""
    import indicator
    from indicator.evaluation.scoring import Arm, run
    from indicator.evaluation.splits import split_in_time
    from indicator.serving.memory.index import MemoryIndex

    split = split_in_time(indicator.read_events(log), 0.1)
    index = MemoryIndex(indicator.train(split.training, plain=True))
    sample = indicator.Settings().evaluation.but(users=2_000)
    cases = split.cases("purchase", "holdout", sample, repeats=False)
    cases = cases.where(cases.lengths > 0)
    query = index.model.manifest.query
    return [run(Arm(index, query.but(recent=n)), cases, 10).metrics["map"].mean() for n in WINDOWS]


def lenskit_sweep(log):
    """The same, with LensKit's item kNN. Calling its scorer directly spares it the pipeline's cost."""
    import numpy as np
    import pandas as pd
    from lenskit.data import ItemList, RecQuery, from_interactions_df
    from lenskit.knn import ItemKNNScorer
    from lenskit.metrics.ranking import AveragePrecision

    frame = pd.read_parquet(log).rename(columns={"user": "user_id", "item": "item_id", "time": "timestamp"})
    is_held = frame["timestamp"] >= frame["timestamp"].quantile(0.9)
    known = frame[~is_held].sort_values("timestamp").drop_duplicates(["user_id", "item_id"], keep="last")
    data = from_interactions_df(known)
    scorer = ItemKNNScorer(max_nbrs=K, save_nbrs=K, feedback="implicit")
    scorer.train(data)
    held = frame[is_held & frame["user_id"].isin(known["user_id"])]
    users = held["user_id"].drop_duplicates().sample(frac=1, random_state=0)[:2_000]
    histories, wanted = (
        part[part["user_id"].isin(users)].groupby("user_id")["item_id"].unique() for part in (known, held)
    )
    everything, metric = (
        ItemList(item_nums=np.arange(data.item_count), vocabulary=data.items),
        AveragePrecision(10),
    )
    scores = {n: [] for n in WINDOWS}
    for user, history in histories.items():
        if new := list(set(wanted[user]) - set(history)):
            candidates, relevant = everything.remove(ids=history), ItemList(item_ids=new)
            for n in WINDOWS:
                query = RecQuery(user_items=ItemList(item_ids=history if n == "all" else history[-n:]))
                scores[n].append(metric.measure_list(scorer(query, candidates).top_n(10), relevant))
    return [np.nanmean(values) for values in scores.values()]
