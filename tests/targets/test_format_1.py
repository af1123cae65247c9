"""Targets that release 0.1 wrote, and its clients. That release runs from this repository's history."""

import ast
import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pyarrow as pa
import pytest
from shops import client, ids, publish, shop_rows

import indicator
from indicator.targets.folder.sqlite import SqliteStore
from indicator.targets.solr.items import ItemCollection
from indicator.targets.target import open_target

RELEASE = "b7272b6"
TESTS = Path(__file__).parent.parent
INTERPRETER = """
import sys, indicator, pyarrow as pa
from shops import client, ids, publish, shop_rows
for line in sys.stdin:
    try:
        print(repr(eval(line)), flush=True)
    except indicator.IndicatorError as error:
        print(repr(str(error)), flush=True)
"""
CATALOGUE = {"item": ["a1", "a2", "unsold"], "price": [5, 6, 7], "available": [3, 4, 5]}
USERS = ["u0", "u1", "u2", "new", "nobody"]


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """Evaluates an expression in one running process of that release. An error comes back as its message."""
    folder = tmp_path_factory.mktemp("release")
    words = ["git", "archive", RELEASE, "indicator", "solr-config", "tests/shops.py"]
    with tarfile.open(fileobj=io.BytesIO(subprocess.check_output(words, cwd=TESTS.parent))) as archive:
        archive.extractall(folder, filter="data")
    environment = os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{folder / 'tests'}", "NUMBA_OPT": "0"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        [sys.executable, "-c", INTERPRETER], cwd=folder, env=environment, **pipes
    ) as process:

        def evaluate(expression):
            print(expression, file=process.stdin, flush=True)
            return ast.literal_eval(process.stdout.readline())

        assert evaluate("indicator.__file__").startswith(str(folder))
        yield evaluate


@pytest.fixture
def written(earlier, target):
    """A target with two generations and one of everything, and in that process a client `shop` of it."""
    for step in (
        f"publish({target!r}, shop_rows(seed=1))",
        f"publish({target!r}, shop_rows(), pa.table({CATALOGUE}))",
        f"globals().update(shop=client({target!r}))",
        "shop.record([('u0', 'f0'), ('u1', 'f1'), ('new', 'd0'), ('new', 'd1')])",
        "shop.forget('u1')",
        "shop.record('u1', 'c0')",
        "shop.hide('a3')",
        "shop.update_item('a1', price=50)",
        "shop.update_item('a2', available=0)",
    ):
        assert earlier(f"{step} and None") is None
    return target


def seen_earlier(earlier):
    return (
        earlier(f"[shop.history(user) for user in {USERS}]"),
        earlier(f"[ids(shop.recommend(user, k=70)) for user in {USERS}]"),
        earlier("ids(shop.recommend(where={'price': {'min': 6}}))"),
        earlier(f"shop.properties({CATALOGUE['item']})"),
    )


def seen(shop):
    return (
        [shop.history(user) for user in USERS],
        [ids(shop.recommend(user, k=70, rerank=False)) for user in USERS],
        ids(shop.recommend(where={"price": {"min": 6}})),
        shop.properties(CATALOGUE["item"]),
    )


def assert_shut_out(earlier, target):
    for call in "recommend('u0')", "recommend(history=['a0'])", "similar('a0')", "history('u0')":
        assert "Upgrade indicator" in earlier(f"shop.{call}")
    assert "Upgrade indicator" in earlier(f"client({target!r}).recommend()")


def test_it_serves_unchanged_until_a_write_and_then_shuts_out_the_earlier_release(earlier, written, tmp_path):
    shop = client(written)
    shop.hide("b0")
    shop.update_item("b1", available=0)
    indicator.backup(written, tmp_path / "shop.zip")
    before = seen_earlier(earlier)
    assert before[0][1] == {"purchase": ["c0"]}
    assert seen(shop) == before

    shop.record("someone else", "a0")
    assert seen(shop) == seen(client(written)) == before
    assert_shut_out(earlier, written)
    assert "Upgrade indicator" in earlier(f"publish({written!r}, shop_rows())")

    indicator.restore(tmp_path / "shop.zip", tmp_path / "copy")
    assert seen(client(tmp_path / "copy")) == before
    for target in written, tmp_path / "copy":
        indicator.rollback(target)
    assert seen(shop) == seen(client(tmp_path / "copy")) != before
    indicator.restore(tmp_path / "shop.zip", written, force=True)
    assert seen(shop) == before
    assert_shut_out(earlier, written)


def test_a_migration_that_was_cut_short_is_finished_and_rollback_reaches_format_1(
    earlier, written, monkeypatch
):
    def killed(*_):
        raise KeyboardInterrupt

    before, shop = seen_earlier(earlier), client(written)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(SqliteStore, "change", killed)
        patch.setattr(ItemCollection, "_send", killed)
        open_target(written, timeout=30).prepare()
    assert seen(shop) == before

    publish(written, shop_rows(seed=2), pa.table(CATALOGUE))
    assert shop.history("u1") == {"purchase": ["c0"]}
    indicator.rollback(written)
    assert seen(shop) == before
    assert_shut_out(earlier, written)
