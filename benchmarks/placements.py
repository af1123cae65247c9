"""The quality of each placement on real logs.

python -m benchmarks.placements DATA_FOLDER [MEASURE ...]
"""

import argparse
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import indicator
from benchmarks.logs import synthetic_log
from indicator.training.placements.new_items import with_titles

K = 10
QUERIES = 1_500


class Lab:
    """Reads the logs, and publishes shops into a folder."""

    def __init__(self, data, folder, seed=0):
        self.data, self.folder, self.seed = Path(data), Path(folder), seed

    def log(self, name):
        return pd.read_parquet(self.data / f"{name}.parquet", columns=["user", "item", "time"])

    def catalogue(self, name):
        return pd.read_csv(self.data / f"{name}.items.csv", dtype={"item": str})

    def shop(self, log, items=None, histories=None, model=None):
        target = self.folder / str(len(list(self.folder.iterdir())))
        indicator.publish(model or indicator.train(log), target, histories=histories, items=items)
        return indicator.Recommender(target)

    def sample(self, values, size):
        order = np.random.default_rng(self.seed).permutation(len(values))
        return [values[place] for place in order[:size]]


def ids(hits):
    return [hit.item for hit in hits]


def split(log):
    """The events before and in the latest 10%."""
    is_late = log.time >= log.time.quantile(0.9)
    return log[~is_late], log[is_late]


def average_precision(items, relevant):
    hits = np.array([item in relevant for item in items[:K]], float)
    return (hits * hits.cumsum() / np.arange(1, len(hits) + 1)).sum() / min(K, len(relevant))


def new_items(lab):
    """Precision@10 of `similar` for 300 Online Retail items whose events are removed, against their true
    top 10 by LLR.
    """
    log, catalogue = lab.log("online-retail"), lab.catalogue("online-retail")
    whole = indicator.train(log, plain=True, indicators=K)
    new = lab.sample(
        [item for item, buyers in zip(whole.items, whole.buyers, strict=True) if buyers >= 30], 300
    )
    llr = whole.scores["purchase"]
    truth = {item: {whole.items[other] for other in llr[[whole.items.index(item)]].indices} for item in new}

    def precision(shop):
        return np.mean([len(truth[item] & set(ids(shop.similar(item)))) / K for item in new])

    model = indicator.train(log[~log.item.isin(new)], ranker=False)
    listed = lab.shop(None, catalogue, model=model)
    later = lab.shop(None, catalogue[~catalogue.item.isin(new)], model=model)
    later.update_items(catalogue[catalogue.item.isin(new)])
    in_lists = {hit.item for item in model.items for hit in listed.similar(item, backfill="none")}
    return {
        "no catalogue": precision(lab.shop(None, model=model)),
        "in the catalogue": precision(listed),
        "added after training": precision(later),
        "share that is in a sold item's top 10": np.mean([item in in_lists for item in new]),
    }


def hubs(lab):
    """Of the `similar` lists of MovieTweetings' 1,000 top films, how many hold the commonest film."""
    log = lab.log("movietweetings")
    top = log.groupby("item").user.nunique().nlargest(1_000).index
    model, found = indicator.train(log, ranker=False), {}
    for name, items in ("no catalogue", None), ("catalogue", lab.catalogue("movietweetings")):
        shop = lab.shop(None, items, model=model)
        found[name] = max(Counter(hit.item for film in top for hit in shop.similar(film)).values())
    return found


def carts(lab):
    """How often the top 10 has the one item that is held out of a later Online Retail basket."""
    past, later = split(lab.log("online-retail"))
    shop = lab.shop(None, model=indicator.train(past, ranker=False))
    baskets = [items for items in later.groupby(["user", "time"]).item.unique() if len(items) > 1]
    random = np.random.default_rng(lab.seed)
    baskets = [random.permutation(items).tolist() for items in lab.sample(baskets, QUERIES)]
    lists = {
        "together": shop.together,
        "similar": shop.similar,
        "popular": lambda cart: shop.recommend(exclude=cart),
    }
    return {
        name: np.mean([held_out in ids(answer(cart)) for held_out, *cart in baskets])
        for name, answer in lists.items()
    }


def category_pages(lab):
    """MAP@10 of later Online Retail purchases among the 1,000 best-sellers, given in that order."""
    past, later = split(lab.log("online-retail"))
    page = past.groupby("item").user.nunique().nlargest(1_000).index.tolist()
    shop = lab.shop(past, histories=past)
    bought = later[later.user.isin(past.user) & later.item.isin(page)].groupby("user").item.agg(set)
    users = lab.sample(bought.index.tolist(), QUERIES)
    lists = {
        "rank": lambda user: ids(shop.rank(page, user, k=K)),
        "rank, by the sum": lambda user: ids(shop.rank(page, user, k=K, rerank=False)),
        "popular": lambda user: page,
    }
    return {
        name: np.mean([average_precision(answer(user), bought[user]) for user in users])
        for name, answer in lists.items()
    }


def buying_again(lab):
    """MAP@10 of Online Retail's later repeat purchases."""
    past, later = split(lab.log("online-retail"))
    shop = lab.shop(past, histories=past)
    again = later.merge(past[["user", "item"]].drop_duplicates()).groupby("user").item.agg(set)
    own = past.groupby(["user", "item"]).time.agg(["nunique", "max"])
    lists = {
        "buy_again": lambda user: ids(shop.buy_again(user)),
        "buy_again, with no ranker": lambda user: ids(shop.buy_again(user, rerank=False)),
        "most often": lambda user: own.loc[user].nlargest(K, ["nunique", "max"]).index,
        "latest": lambda user: own.loc[user].nlargest(K, ["max", "nunique"]).index,
    }
    users = lab.sample(again.index.tolist(), QUERIES)
    return {
        name: np.mean([average_precision(answer(user), again[user]) for user in users])
        for name, answer in lists.items()
    }


def catalogue_cost(lab):
    """MAP@10 of `recommend` with a catalogue, over that with none. Histories reach into the latest 10%."""
    found = {}
    for name in "online-retail", "movietweetings":
        log = lab.log(name).sort_values("time").drop_duplicates(["user", "item"])
        past, later = split(log)
        moments = later[later.time > later.user.map(log.groupby("user").time.min())]
        relevant = moments.groupby(["user", "time"]).item.agg(set)
        asked = lab.sample(relevant.index.tolist(), 2 * QUERIES)
        by_user = dict(list(log.groupby("user")))
        histories = [by_user[user].item[by_user[user].time < now].tolist() for user, now in asked]
        model, scores = indicator.train(past), []
        for shop in lab.shop(None, lab.catalogue(name), model=model), lab.shop(None, model=model):
            lists = (ids(shop.recommend(history=history)) for history in histories)
            scores.append(np.mean(list(map(average_precision, lists, relevant[asked], strict=True))))
        found[name] = scores[0] / scores[1]
    return found


def large_catalogue(lab, size=200_000):
    """CPU seconds to give neighbours to a synthetic catalogue in which one item in four has sales."""
    model = indicator.train(synthetic_log(10 * size, size // 4, 20), ranker=False)
    words = np.random.default_rng(lab.seed).zipf(1.3, (size, 5)) % 50_000
    catalogue = {
        str(item): {"title": " ".join(f"w{word}" for word in title), "category": f"c{item % 300}"}
        for item, title in enumerate(words.tolist())
    }
    started = time.process_time()
    with_titles(model, catalogue)
    return {f"{size:,} items": time.process_time() - started}


MEASURES = {
    one.__name__: one
    for one in (new_items, hubs, carts, category_pages, buying_again, catalogue_cost, large_catalogue)
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder with online-retail.parquet and movietweetings.parquet")
    parser.add_argument("measures", nargs="*", help=f"any of {', '.join(MEASURES)}; the default is all")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for name in arguments.measures or MEASURES:
        print(" ".join(MEASURES[name].__doc__.split()))
        with TemporaryDirectory() as folder:
            for label, value in MEASURES[name](Lab(arguments.data, folder, arguments.seed)).items():
                print(f"  {label:40} {value:.4g}", flush=True)


if __name__ == "__main__":
    main()
