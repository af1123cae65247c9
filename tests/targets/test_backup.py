import threading
import zipfile

import pyarrow as pa
import pytest
from shops import client, command, ids, publish, shop_rows

import indicator
from indicator.targets.folder.target import FolderTarget
from indicator.targets.target import open_target

CATALOGUE = pa.table({"item": ["a1", "a2", "unsold"], "price": [5, 6, 7]})
USERS = ["u0", "u1", "u2", "u3", "visitor", "new"]


def everything(target):
    shop = client(target)
    return {
        "histories": [shop.history(user) for user in USERS],
        "lists": [ids(shop.recommend(user, k=70)) for user in USERS],
        "filtered": ids(shop.recommend(where={"price": {"min": 6}})),
        "properties": shop.properties(["a1", "a2", "unsold"]),
        "other": open_target(target, timeout=30).live.get(["anything/else"]),
    }


def busy_shop(target):
    publish(target, shop_rows(seed=1))
    publish(target, shop_rows(), CATALOGUE)
    shop = client(target)
    shop.record([("u0", "f0"), ("u1", "f1"), ("visitor", "e0"), ("new", "d0")])
    shop.merge("visitor", into="u2")
    shop.retract("u3", shop.history("u3")["purchase"][0])
    shop.forget("u1")
    shop.hide("a3")
    shop.update_item("a1", price=50)
    open_target(target, timeout=30).live.change(["anything/else"], lambda *_: {"kept": True})
    return shop


def test_a_backup_takes_everything_from_a_folder_to_solr_and_back(tmp_path, solr_target):
    first, last = tmp_path / "first", tmp_path / "last"
    busy_shop(first)
    for source, target in (first, solr_target), (solr_target, last):
        indicator.backup(source, tmp_path / "shop.zip")
        indicator.restore(tmp_path / "shop.zip", target)
    for target in solr_target, last:
        assert everything(target) == everything(first)
        assert indicator.status(target) == indicator.status(first)
    for target in first, solr_target, last:
        indicator.rollback(target)
    assert everything(solr_target) == everything(last) == everything(first)
    assert client(last).history("u1") == {}


def test_a_target_is_replaced_only_when_asked_and_later_erasures_hold(target, tmp_path):
    shop = busy_shop(target)
    before = everything(target)
    indicator.backup(target, tmp_path / "shop.zip")
    shop.record("new", "d1")
    shop.hide("a4")
    shop.update_item("later", create=True, price=9)
    shop.forget("u0")
    with pytest.raises(indicator.IndicatorError, match="already a target"):
        indicator.restore(tmp_path / "shop.zip", target)
    assert shop.history("new") == {"purchase": ["d0", "d1"]}

    indicator.restore(tmp_path / "shop.zip", target, force=True)
    assert [shop.history(user) for user in USERS] == [{}, *before["histories"][1:]]
    assert ids(shop.recommend("new", k=70)) == before["lists"][-1]


def test_a_forced_restore_that_cannot_write_its_model_changes_nothing(target, tmp_path, monkeypatch):
    busy_shop(tmp_path / "other")
    indicator.backup(tmp_path / "other", tmp_path / "shop.zip")
    publish(
        target, shop_rows(seed=2), pa.table({"item": ["a1", "b1"], "price": [70, 80], "size": ["s", "m"]})
    )
    client(target).record("new", "c0")
    before, kind = everything(target), type(open_target(target))
    write = kind.write

    def out_of_room(opened, generation, *rest):
        write(opened, generation, *rest)
        assert everything(target) == before
        if generation.previous:
            raise indicator.IndicatorError("No space left")

    with monkeypatch.context() as patched, pytest.raises(indicator.IndicatorError, match="No space"):
        patched.setattr(kind, "write", out_of_room)
        indicator.restore(tmp_path / "shop.zip", target, force=True)
    assert everything(target) == before

    indicator.restore(tmp_path / "shop.zip", target, force=True)
    assert indicator.status(target).properties == {"price": "number"}
    for step in lambda _: None, indicator.rollback:
        step(target), step(tmp_path / "other")
        assert everything(target) == everything(tmp_path / "other")


@pytest.mark.parametrize("file", ["live.sqlite", "catalogue.sqlite"])
def test_a_backup_mends_a_folder_that_lost_a_store(tmp_path, file):
    target = tmp_path / "shop"
    busy_shop(target)
    before = everything(target)
    assert command("backup", target, "--out", tmp_path / "shop.zip").returncode == 0
    (target / file).write_bytes(b"")
    indicator.restore(tmp_path / "shop.zip", target, force=True)
    assert everything(target) == before


def test_a_user_forgotten_during_a_backup_is_not_in_the_file(target, tmp_path, monkeypatch):
    publish(target, [*shop_rows(), ("Ann Secret", "a0", 1_700_000_000, "purchase")])
    shop, kind = client(target), type(open_target(target).live)
    shop.record("Ann Secret", "b0")
    copy, done = kind.at_one_moment, []

    def with_erasure(store):
        done.append(done or shop.forget("Ann Secret"))
        return copy(store)

    monkeypatch.setattr(kind, "at_one_moment", with_erasure)
    indicator.backup(target, tmp_path / "shop.zip")
    with zipfile.ZipFile(tmp_path / "shop.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b'"u17"' in content
    assert b"Ann Secret" not in content


def test_a_publish_during_a_backup_makes_it_start_again(tmp_path, monkeypatch):
    target, histories = tmp_path / "shop", FolderTarget.histories
    publish(target, shop_rows(prefix="old/"))

    def after_a_publish(opened, generation):
        monkeypatch.undo()
        publish(target, shop_rows(prefix="new/"))
        return histories(opened, generation)

    monkeypatch.setattr(FolderTarget, "histories", after_a_publish)
    assert indicator.backup(target, tmp_path / "shop.zip").name == indicator.status(target).serving


def test_a_backup_of_a_busy_shop_holds_the_events_up_to_one_moment(tmp_path):
    target, done = tmp_path / "shop", threading.Event()
    publish(target, shop_rows())
    shop = client(target)
    shop.record([(f"other{number}", "a0") for number in range(3_000)])

    def record_pairs():
        for number in range(5_000):
            shop.record([(f"pair{member}", f"item{number}") for member in range(10)])
            if done.wait(0.002):
                return

    recorder = threading.Thread(target=record_pairs)
    recorder.start()
    indicator.backup(target, tmp_path / "shop.zip")
    done.set()
    recorder.join()
    indicator.restore(tmp_path / "shop.zip", tmp_path / "copy")
    histories = [client(tmp_path / "copy").history(f"pair{member}") for member in range(10)]
    assert histories[0]
    assert histories == histories[:1] * 10


def test_a_wrong_file_is_refused_and_nothing_is_touched(tmp_path):
    target, file = tmp_path / "shop", tmp_path / "shop.zip"
    with pytest.raises(indicator.IndicatorError, match="No model is published"):
        indicator.backup(target, file)
    publish(target, shop_rows())
    with pytest.raises(indicator.IndicatorError, match="exists and is not a backup"):
        indicator.backup(target, target / "live.sqlite")
    indicator.backup(target, file)
    whole = file.read_bytes()
    middle = len(whole) // 2
    for content in b"", whole[:middle], whole[:middle] + bytes(200) + whole[middle + 200 :]:
        file.write_bytes(content)
        with pytest.raises(indicator.IndicatorError, match="not a backup, or is cut off or damaged"):
            indicator.restore(file, tmp_path / "copy")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["shop", "shop.zip"]
