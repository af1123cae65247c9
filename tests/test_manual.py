"""The manual's examples run, in the folder that the demo leaves."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from shops import command

import indicator

REPOSITORY = Path(__file__).parent.parent
PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh|toml)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    result = command("demo", cwd=folder)
    assert result.returncode == 0, result.stderr
    return folder / "indicator-demo", result.stdout


def test_the_demo_recommends_with_titles_and_writes_a_report(demo):
    folder, printed = demo
    assert "Query with the latest" in printed
    for placement in "Home page", "Product page", "Cart", "Buy again", "Category page", "New product":
        assert re.search(rf"^{placement}[^:]*:\nrank .*\n1 +SKU-\d+ .* indicators", printed, re.M)
    assert re.search(r"SKU-\d+ .* indicators +[A-Z][a-z]+ [a-z]+", printed)
    assert "Query with the latest" in (folder / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(demo, tmp_path, monkeypatch, page):
    monkeypatch.chdir(shutil.copytree(demo[0], tmp_path / "copy"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {"indicator": indicator}
    for language, text in examples(page):
        if language == "python":
            exec(text, names)
            continue
        if language == "toml":
            Path("example.toml").write_text(text, encoding="utf-8")
        script = text if language == "sh" else "indicator train orders.csv --to shop --config example.toml"
        result = subprocess.run(["sh", "-ec", script], capture_output=True, text=True)
        assert result.returncode == 0, result.stderr


def test_every_setting_is_in_the_manual():
    text = (REPOSITORY / "docs" / "configuration.md").read_text(encoding="utf-8")
    assert [
        name for _, section in indicator.Settings() for name, _ in section if f"`{name}`" not in text
    ] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    links = re.findall(r"\]\((?!http|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_module_map_leaves_nothing_out():
    rows = (REPOSITORY / "docs" / "how-it-works.md").read_text(encoding="utf-8").splitlines()
    package = REPOSITORY / "indicator"
    for module in package.rglob("[a-z]*.py"):
        folder = module.parent.relative_to(package).as_posix()
        wanted = [f"| `{module.name}` |"] if folder == "." else [f"| `{folder}/` |", f"`{module.stem}`"]
        assert any(all(part in row for part in wanted) for row in rows), module
