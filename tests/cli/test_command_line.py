import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.csv
import pytest
from shops import client, command, ids, shop_rows, table

import indicator


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    rows = [*shop_rows(), ("", "a0", 1_700_000_000, "purchase")]
    pyarrow.csv.write_csv(table(rows, ("Who", "SKU", "Timestamp")), folder / "log.csv")
    lines = [f"a{n},\x1b[31mItem {n},{n}.5,{'odd' if n % 2 else 'even'}" for n in range(10)]
    (folder / "items.csv").write_text("\n".join(["sku,title,price,kind", *lines]))
    result = command(
        "train", "log.csv", "--to", "shop", "--user-column", "who", "--items", "items.csv", cwd=folder
    )
    assert result.returncode == 0, result.stderr
    assert ["left", "out:", "no", "user", "1"] in [line.split() for line in result.stdout.splitlines()]
    return folder


def printed_ids(folder, *options):
    return [
        hit["item"] for hit in json.loads(command("recommend", "shop", "--json", *options, cwd=folder).stdout)
    ]


def test_recommend_prints_the_librarys_hits_as_json(folder):
    result = command("recommend", "shop", "--user", "u0", "-k", 3, "--recent", 2, "--json", cwd=folder)
    hits = client(folder / "shop").recommend("u0", k=3, recent=2)
    assert json.loads(result.stdout) == [
        {"item": hit.item, "score": hit.score, "source": hit.source} for hit in hits
    ]


def test_a_title_prints_where_the_locale_is_ascii(folder, monkeypatch):
    client(folder / "shop").update_item("b1", title="Café")
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert "Café" in command("recommend", "shop", "--similar", "b0", "-k", 60, cwd=folder).stdout


def test_rules_can_be_given_as_options(folder):
    options = ["--history", "a0", "--where", "price<=6", "--where-not", "kind=even", "--exclude", "a3"]
    assert sorted(printed_ids(folder, *options)) == ["a1", "a5"]
    wanted = client(folder / "shop").similar("a0", boost={"kind": {"odd": 9}}, max_per={"kind": 2})
    assert printed_ids(folder, "--similar", "a0", "--boost", "kind=odd:9", "--max-per", "kind=2") == ids(
        wanted
    )


def test_titles_cannot_control_the_terminal(folder):
    printed = command("recommend", "shop", "--history", "a0", cwd=folder).stdout
    assert "\\x1b[31mItem 1" in printed
    assert "\x1b" not in printed


def test_live_changes_can_be_made_from_the_command_line(folder):
    shop = client(folder / "shop")
    for words in (
        ["record", "shop", "new", "b0"],
        ["hide", "shop", "b1"],
        ["update-item", "shop", "b2", "price=99"],
    ):
        assert command(*words, cwd=folder).returncode == 0
    assert shop.history("new") == {"purchase": ["b0"]}
    assert "b1" not in ids(shop.recommend("new"))
    assert shop.properties("b2") == {"b2": {"price": 99}}


def test_status_gives_counts_and_settings(folder):
    (generation,) = json.loads(command("status", "shop", "--json", cwd=folder).stdout)["generations"]
    assert generation["model"]["summary"]["users"] == 300
    assert generation["model"]["training"]["indicators"] == 100


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train missing.csv --to other", "'missing.csv' does not exist"),
        (
            "train log.csv --to other",
            "Its columns are 'Who', 'SKU', 'Timestamp'. Name one with --user-column",
        ),
        ("train log.csv --to other --config items.csv", "Cannot use the config file 'items.csv'"),
        ("recommend other --user u0", "No model is published"),
        ("recommend shop --recent lots", "'recent' cannot be 'lots'"),
        ("batch shop log.csv --out lists.txt", "must end in .csv or .parquet"),
        ("rollback shop", "no earlier generation"),
        ("solr stop --home other", "No Solr was started"),
    ],
)
def test_a_mistake_exits_with_one_message_and_publishes_nothing(folder, words, message):
    result = command(*words.split(), cwd=folder)
    assert (result.returncode, result.stdout) == (1, "")
    assert message in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not (folder / "other").exists()


def test_an_unknown_config_key_is_named_with_its_file(tmp_path):
    (tmp_path / "shop.toml").write_text("[query]\nrecnet = 5\n")
    with pytest.raises(indicator.IndicatorError, match=r"shop\.toml.*Unknown setting 'recnet'.*recent"):
        indicator.Settings.of(tmp_path / "shop.toml")


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    """A file in the place of each cache folder blocks it, even for root."""
    package = shutil.copytree(
        Path(indicator.__file__).parent, tmp_path / "indicator", ignore=shutil.ignore_patterns("__pycache__")
    )
    for blocked in package / "data" / "__pycache__", tmp_path / "home":
        blocked.touch()
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "XDG"))}
    program = (
        "import numpy as n, indicator.data.timelines as t; print(t.__file__, t._counts(n.array([1, 1]), 2))"
    )
    result = subprocess.run(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=environment | {"HOME": str(tmp_path / "home")},
        capture_output=True,
        text=True,
    )
    assert result.stdout.strip() == f"{package / 'data' / 'timelines.py'} [0 2]", result.stderr
