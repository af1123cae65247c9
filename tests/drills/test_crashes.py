"""Processes killed and disks filled. Run these with `pytest -m drill`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest
from shops import client, command, ids, publish, shop_rows, table

import indicator
from indicator.targets.solr import local
from indicator.targets.solr.admin import Admin
from indicator.targets.solr.http import Solr

pytestmark = pytest.mark.drill

DYING_TRAINER = """
import os, signal, sys
from indicator.cli.main import main
from indicator.targets.target import open_target
from indicator.workflows.shares import OneShare

when, step = sys.argv.pop(1).split()
owner = OneShare if step == "send" else type(open_target(sys.argv[-1]))
original = getattr(owner, step)

def dying(*arguments, **options):
    if when == "after":
        original(*arguments, **options)
    os.kill(os.getpid(), signal.SIGKILL)

setattr(owner, step, dying)
main()
"""
STAGES = [
    "before remove",
    "before write",
    "before send",
    "after send",
    "after write",
    "before serve",
    "after serve",
]


def serving(target):
    return client(target).recommend("u0")[0].item.partition("/")[0]


def stored_generations(target):
    if not target.startswith("http"):
        return len(list(Path(target, "generations").iterdir()))
    server, _, name = target.rpartition("/")
    return len([one for one in Admin(Solr(server, 30)).collections() if one.startswith(f"{name}__2")]) / 2


@pytest.mark.parametrize("stage", STAGES)
def test_a_trainer_killed_at_any_stage_leaves_a_whole_model_and_a_rerun_cleans_up(target, tmp_path, stage):
    publish(target, shop_rows(prefix="old/"), pyarrow.table({"item": ["x"], "edition": ["old"]}))
    pyarrow.parquet.write_table(table(shop_rows(prefix="new/")), log := tmp_path / "log.parquet")
    (items := tmp_path / "items.csv").write_text("item,edition\nx,new\n")
    words = ["train", log, "--items", items, "--to", target]
    killed = subprocess.run([sys.executable, "-c", DYING_TRAINER, stage, *words])
    assert killed.returncode == -signal.SIGKILL
    edition = "new" if stage == "after serve" else "old"
    assert serving(target) == edition
    assert ids(client(target).recommend(where={"edition": edition})) == ["x"]

    publish(target, shop_rows(prefix="rerun/"))
    assert serving(target) == "rerun"
    assert client(target).properties("x") == {"x": {"edition": edition}}
    assert stored_generations(target) == 2


@pytest.mark.parametrize("free_kilobytes", [0, 20, 80, 130])
def test_a_full_disk_leaves_the_old_model_serving(tmp_path, free_kilobytes):
    """It mounts a small file system, which needs root."""
    disk = tmp_path / "disk"
    disk.mkdir()
    pyarrow.parquet.write_table(table(shop_rows(prefix="new/")), log := tmp_path / "log.parquet")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", disk], check=True)
    try:
        publish(disk / "shop", shop_rows(prefix="old/"))
        space = os.statvfs(disk)
        (disk / "filler").write_bytes(bytes(space.f_bavail * space.f_frsize - 1024 * free_kilobytes))
        failed = command("train", log, "--to", disk / "shop")
        assert failed.returncode == 1
        assert "Traceback" not in failed.stderr
        assert "space" in failed.stderr or "full" in failed.stderr
        assert serving(disk / "shop") == "old"

        (disk / "filler").unlink()
        assert command("train", log, "--to", disk / "shop").returncode == 0
        assert serving(disk / "shop") == "new"
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_killed_solr_loses_no_acknowledged_event_and_gives_no_wrong_answer_while_it_restarts(
    tmp_path, solr_version
):
    port = local.free_port()
    target = f"{local.start(port, tmp_path, version=solr_version)}/shop"
    try:
        publish(target, shop_rows())
        shop, items = client(target), [f"item{n}" for n in range(200)]
        shop.record([(f"other{n}", "a0") for n in range(20_000)])  # makes the replay take a while
        for item in ["b0", *items]:
            shop.record("u0", item)
        before = shop.history("u0"), ids(shop.recommend("u0"))
        os.kill(int((tmp_path / f"solr-{port}.pid").read_text()), signal.SIGKILL)

        answers = []
        start = ["solr", "start", "--port", str(port), "--home", tmp_path, "--version", solr_version]
        with subprocess.Popen([Path(sys.executable).with_name("indicator"), *start]) as restart:
            while restart.poll() is None or len(answers) < 200:
                try:
                    answers.append((shop.history("u0"), ids(shop.recommend("u0"))))
                except indicator.UnavailableError:
                    assert not restart.returncode
        assert before[0]["purchase"][-200:] == items
        assert [answer for answer in answers if answer != before] == []
    finally:
        local.stop(port, tmp_path)
