"""What the public docstrings' examples start from: `log`, and `shop`, a client of the target "shop"."""

import shutil

import pyarrow as pa
import pytest

import indicator

BASKETS = [["mug", "tea"]] * 12 + [["mug", "tea", "pot"]] * 8 + [["lamp", "bulb"]] * 10
CATALOGUE = {"item": ["mug", "tea", "pot", "lamp", "bulb"], "price": [9, 4, 25, 40, 3]}


@pytest.fixture(scope="session")
def example_shop(tmp_path_factory):
    rows = [{"user": f"c{user}", "item": item} for user, basket in enumerate(BASKETS) for item in basket]
    log, folder = pa.Table.from_pylist(rows), tmp_path_factory.mktemp("example")
    indicator.publish(indicator.train(log), folder / "shop", histories=log, items=pa.table(CATALOGUE))
    return log, folder


@pytest.fixture(autouse=True)
def example_names(request):
    """Each example gets its own copy of the target."""
    if not isinstance(request.node, pytest.DoctestItem):
        return
    example = request.node.dtest
    if any("shop" in line.source or "(log" in line.source for line in example.examples):
        log, folder = request.getfixturevalue("example_shop")
        copy = shutil.copytree(folder, request.getfixturevalue("tmp_path") / "copy")
        request.getfixturevalue("monkeypatch").chdir(copy)
        example.globs |= {"indicator": indicator, "log": log, "shop": indicator.Recommender("shop")}
