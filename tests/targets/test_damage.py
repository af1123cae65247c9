"""Stored files that change or vanish, folders that are swapped, and processes that fork."""

import multiprocessing
import os
import random
import re
import shutil
import threading
from pathlib import Path

import pyarrow as pa
import pytest
from shops import client, ids, publish, shop_rows

import indicator
from indicator.targets import staging
from indicator.targets.solr.http import Solr
from indicator.targets.target import open_target


def serving(shop):
    return shop.recommend("u0")[0].item.partition("/")[0]


def on_solr(target, part):
    server, _, name = target.rpartition("/")
    return Solr(server, 60), f"{name}__{part}"


def lose_manifest(target, generation):
    if target.startswith("http"):
        solr, collection = on_solr(target, generation)
        solr.write(f"{collection}/update", {"commit": "true"}, {"delete": {"query": "id:manifest"}})
    else:
        Path(target, "generations", generation, "generation.json").write_bytes(b"")


def lose_histories(target, generation):
    if target.startswith("http"):
        solr, collection = on_solr(target, f"{generation}_data")
        solr.write("admin/collections", {"action": "DELETE", "name": collection})
    else:
        Path(target, "generations", generation, "histories.sqlite").write_bytes(b"")


def test_a_flipped_bit_or_a_zeroed_tail_in_any_file_of_a_model_is_named(tmp_path):
    publish(tmp_path, shop_rows())
    chance = random.Random(0)
    files = [path for path in tmp_path.glob("generations/*/*") if path.suffix != ".sqlite"]
    assert len(files) > 10
    for path in files:
        whole = path.read_bytes()
        flipped = bytearray(whole)
        flipped[chance.randrange(len(whole))] ^= 1 << chance.randrange(8)
        for content in flipped, whole[:100] + bytes(len(whole) - 100):
            path.write_bytes(content)
            # A wrong checksum is reported as a wrong file.
            name = path.parent.name if path.name == "checksums.json" else path.name
            if content != whole:
                with pytest.raises(indicator.IndicatorError, match=re.escape(name)):
                    client(tmp_path).recommend("u0")
        path.write_bytes(whole)


def test_rollback_and_publish_mend_a_damaged_generation_and_never_switch_to_one(target):
    def damaged(name, damage):
        publish(target, shop_rows(prefix=f"{name}/"))
        damage(target, open_target(target, timeout=30).serving())

    publish(target, shop_rows(prefix="whole/"))
    damaged("second", lose_manifest)
    damaged("third", lose_manifest)
    indicator.rollback(target)
    assert serving(client(target)) == "whole"

    publish(target, shop_rows(prefix="last/"))
    lose_histories(target, indicator.status(target).generations[0].name)
    with pytest.raises(indicator.IndicatorError, match="earlier generation cannot serve"):
        indicator.rollback(target)
    assert serving(client(target)) == "last"


def test_a_lost_live_store_stops_publishing(target):
    publish(target, shop_rows())
    if target.startswith("http"):
        solr, live = on_solr(target, "live")
        losses = [
            lambda: solr.write(f"{live}/update", {"commit": "true"}, {"delete": {"query": "*:*"}}),
            lambda: solr.write("admin/collections", {"action": "DELETE", "name": live}),
        ]
    else:
        losses = [lambda: Path(target, "live.sqlite").write_bytes(b""), Path(target, "live.sqlite").unlink]
    for lose in losses:
        lose()
        with pytest.raises(indicator.IndicatorError, match="Restore a backup"):
            publish(target, shop_rows(), force=True)


def test_a_client_follows_a_folder_that_is_trained_anew_or_swapped(tmp_path):
    target, copy = tmp_path / "shop", tmp_path / "copy"
    publish(target, shop_rows(prefix="deleted/"))
    shop = client(target)
    shop.record("new", "deleted/a0")
    assert serving(shop) == "deleted"
    shutil.rmtree(target)
    publish(target, shop_rows(prefix="anew/"))
    assert (serving(shop), shop.history("new")) == ("anew", {})

    shutil.copytree(target, copy)
    shop.hide("anew/a1")
    assert shop.history("u0")
    client(copy).hide("anew/a2")
    client(copy).forget("u0")
    target.rename(tmp_path / "aside")
    copy.rename(target)
    assert {"anew/a1", "anew/a2"} & set(ids(shop.recommend(k=100))) == {"anew/a1"}
    assert shop.history("u0") == {}
    shop.record("new", "anew/b0")
    assert client(target).history("new") == {"purchase": ["anew/b0"]}


def test_reads_go_on_while_a_publisher_stands_still_in_a_large_catalogue(tmp_path, monkeypatch):
    items = [f"item{number}" for number in range(5_000)]
    relisted, answers = staging._relisted, []

    def standing_still(document, listed, kinds):
        if listed["number"] == len(items) - 1:
            answers.append((serving(client(tmp_path)), shop.properties("item0")))
        return relisted(document, listed, kinds)

    publish(tmp_path, shop_rows(prefix="old/"))
    shop = client(tmp_path)
    monkeypatch.setattr(staging, "_relisted", standing_still)
    catalogue = pa.table({"item": items, "number": range(len(items)), "note": ["x" * 1_000] * len(items)})
    publish(tmp_path, shop_rows(), catalogue, force=True)
    assert answers == [("old", {"item0": {}})]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_child_forked_among_busy_threads_can_use_the_client(tmp_path):
    publish(tmp_path, shop_rows())
    shop, done = client(tmp_path), threading.Event()

    def use(user):
        shop.record(user, "a0", time=random.uniform(1e9, 1.5e9))
        shop.update_item("a1", price=random.random())
        assert shop.recommend(user, where={"price": {"min": 0}})

    def keep_busy(user):
        while not done.wait(0.005):
            use(user)

    use("compiles the loops")
    threads = [threading.Thread(target=keep_busy, args=[f"thread{number}"]) for number in range(2)]
    for thread in threads:
        thread.start()
    try:
        for _ in range(10):
            child = multiprocessing.get_context("fork").Process(target=use, args=["child"], daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
    finally:
        done.set()
        for thread in threads:
            thread.join()


def test_publishing_flushes_only_what_windows_can(tmp_path, monkeypatch):
    """Windows is played by its two refusals."""
    opened = os.open

    def as_on_windows(path, flags, *arguments, **options):
        if flags == os.O_RDONLY and str(path).startswith(str(tmp_path)):
            raise PermissionError(path)
        return opened(path, flags, *arguments, **options)

    monkeypatch.setattr(os, "open", as_on_windows)
    monkeypatch.delattr(os, "O_DIRECTORY")
    publish(tmp_path, shop_rows(prefix="new/"))
    assert serving(client(tmp_path)) == "new"
