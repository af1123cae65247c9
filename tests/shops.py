"""Small logs, and naive oracles that share no code with the product."""

import math
import random
import subprocess
import sys
from collections import defaultdict
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa

import indicator

START, DAY = 1_700_000_000, 86_400
AWKWARD_IDS = [
    *["AB-12", "007", "7", "size 10 (blue)+", "a,b", "a|b", "x!y", "${q}", '"', "OR", "*", "café", "z" * 300],
    *[
        "a\x01b",
        "ab",
        " padded ",
        "17850.0",
        "=1+1",
        "{!lucene}",
        "\\",
        "😀",
        "\uffff",
        "line\nbreak",
        "manifest",
    ],
]


def table(rows, columns=("user", "item", "time", "action")):
    return pa.table(dict(zip(columns, map(list, zip(*rows, strict=True)), strict=False)))


def shop_rows(seed=0, users=300, prefix="", actions=("purchase",)):
    """Each user keeps mostly to one of the groups a to f, of ten items each. Baskets share a time."""
    chance = random.Random(seed)
    rows = []
    for user in range(users):
        group = "abcdef"[user % 6]
        for action in actions:
            for _ in range(chance.randint(2, 4)):
                time = START + chance.randrange(100 * DAY)
                for _ in range(chance.randint(1, 3)):
                    letter = group if chance.random() < 0.9 else chance.choice("abcdef")
                    rows.append(
                        (f"u{user}", f"{prefix}{letter}{int(10 * chance.random() ** 1.5)}", time, action)
                    )
    return rows


def grocery_rows(users=400):
    """Enough for a ranker: each user has usual items in two aisles of 50, and strays now and then."""
    chance = random.Random(0)
    rows = []
    for user in range(users):
        aisles = chance.sample("abcdef", 2)

        def some_item(aisles=aisles):
            return f"{chance.choice(aisles)}{int(50 * chance.random() ** 1.5)}"

        usual = [some_item() for _ in range(3)]
        for _ in range(8):
            time = START + chance.randrange(100 * DAY)
            basket = [item for item in usual if chance.random() < 0.7] + [some_item(), some_item()]
            rows += [(f"u{user}", item, time, "purchase") for item in basket]
    return sorted(rows, key=lambda row: row[2])


def prices(**by_item):
    return pa.table({"item": list(by_item), "price": list(by_item.values())})


def publish(target, rows, items=None, force=False, **options):
    events = table(rows)
    model = indicator.train(events, **options)
    indicator.publish(model, target, histories=events, items=items, force=force)
    return model


def client(target):
    """Test machines are slow and busy."""
    return indicator.Recommender(target, timeout=30)


def ids(hits):
    return [hit.item for hit in hits]


def command(*arguments, program="indicator", **options):
    words = [Path(sys.executable).with_name(program), *map(str, arguments)]
    return subprocess.run(words, capture_output=True, text=True, **options)


def naive_llr(both, row_only, column_only, neither):
    """The G statistic: twice the sum of observed * ln(observed / expected)."""
    cells = [[both, row_only], [column_only, neither]]
    total = both + row_only + column_only + neither
    expected = [[sum(cells[r]) * (cells[0][c] + cells[1][c]) / total for c in (0, 1)] for r in (0, 1)]
    return 2 * sum(
        cells[r][c] * math.log(cells[r][c] / expected[r][c]) for r in (0, 1) for c in (0, 1) if cells[r][c]
    )


def naive_indicators(rows, primary, action):
    """Item -> other item -> LLR, for every positively associated pair."""
    users = len({user for user, *_ in rows})
    owners = defaultdict(lambda: defaultdict(set))
    for user, item, _, name in rows:
        owners[name][item].add(user)
    found = {item: {} for item in owners[primary]}
    for item, mine in owners[primary].items():
        for other, theirs in owners[action].items():
            both = len(mine & theirs)
            if both * users > len(mine) * len(theirs) and (action != primary or other != item):
                cells = both, len(mine) - both, len(theirs) - both, users - len(mine | theirs)
                found[item][other] = naive_llr(*cells)
    return found


def as_dicts(matrix, items):
    found = defaultdict(dict)
    entries = matrix.tocoo()
    for row, column, value in zip(entries.row, entries.col, entries.data, strict=True):
        found[items[row]][items[column]] = float(value)
    return found


def naive_weights(times, recent, decay):
    """Item -> its weight in q, from item -> time."""
    weights, place = {}, 1
    for _, moment in groupby(sorted(times, key=times.get, reverse=True), key=times.get):
        items = list(moment)
        places = [p for p in range(place, place + len(items)) if recent == "all" or p <= recent]
        weights |= dict.fromkeys(items if places else [], sum(p**-decay for p in places) / len(items))
        place += len(items)
    return weights


def naive_scores(model, histories, recent="all", decay=0.6, weights=None, exclude_seen=True):
    """Item -> score, from action -> item -> time, as a dense product."""
    dense, size = model.weights.toarray().astype(float), len(model.items)
    totals = [0.0] * size
    for block, action in enumerate(model.manifest.actions):
        for item, weight in naive_weights(histories.get(action, {}), recent, decay).items():
            if item in model.items:
                row = dense[block * size + model.items.index(item)]
                totals = totals + weight * (weights or {}).get(action, 1) * row
    seen = histories.get(model.manifest.primary, {}) if exclude_seen else {}
    return {
        item: total * model.manifest.unit
        for item, total in zip(model.items, totals, strict=True)
        if total and item not in seen
    }


def history_of(rows, user):
    histories = defaultdict(dict)
    for owner, item, time, action in sorted(rows, key=lambda row: row[2]):
        if owner == user:
            histories[action][item] = time
    return histories


def best(scores, k):
    return sorted(scores, key=lambda item: (-scores[item], item))[:k]


def same_model(one, other):
    arrays = ("buyers", "offered", "popular", "trending", "cluster", "routes", "traits")
    return (
        (one.manifest, one.items) == (other.manifest, other.items)
        and (one.weights != other.weights).nnz == 0
        and all((one.scores[action] != other.scores[action]).nnz == 0 for action in one.scores)
        and all(map(np.array_equal, one.network or (), other.network or (), strict=False))
        and all((getattr(one, name) == getattr(other, name)).all() for name in arrays)
    )
