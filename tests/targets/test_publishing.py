import re
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pyarrow as pa
import pytest
from shops import DAY, START, client, command, ids, publish, shop_rows, table

import indicator
from indicator.targets import staging
from indicator.targets.solr import lease
from indicator.targets.solr.admin import Admin
from indicator.targets.solr.target import SolrTarget
from indicator.targets.target import open_target


def generation_seen(shop):
    """Each generation's items have their own prefix."""
    prefixes = {hit.item.partition("/")[0] for hit in shop.recommend("u0", k=30) if "/" in hit.item}
    assert len(prefixes) == 1
    return prefixes.pop()


def test_a_client_follows_publishes_and_rollbacks_and_two_generations_are_kept(target):
    shop = client(target)
    with pytest.raises(indicator.IndicatorError, match="No model is published"):
        shop.recommend("u0")
    for name in "one", "two", "three":
        publish(target, shop_rows(prefix=f"{name}/"))
        assert generation_seen(shop) == name
    kept = indicator.status(target)
    assert [generation.name == kept.serving for generation in kept.generations] == [False, True]

    assert indicator.rollback(target) == kept.generations[0]
    assert generation_seen(shop) == "two"
    assert shop.history("u0")["purchase"][0].startswith("two/")
    with pytest.raises(indicator.IndicatorError, match="no earlier generation"):
        indicator.rollback(target)
    publish(target, shop_rows(prefix="four/"))
    indicator.rollback(target)
    assert generation_seen(shop) == "two"


def test_query_settings_travel_with_the_model(target):
    publish(target, shop_rows(), recent=1)
    shop = client(target)
    assert shop.recommend(history=["a0", "b0"]) == shop.recommend(history=["b0"], exclude=["a0"])


def test_an_empty_or_much_smaller_model_is_refused_unless_forced(target):
    unrelated = [(f"u{n}", f"i{n}", START, "purchase") for n in range(5)]
    with pytest.raises(indicator.IndicatorError, match="The model is empty: among 5 users"):
        publish(target, unrelated)
    publish(target, shop_rows(prefix="big/"))
    with pytest.raises(indicator.IndicatorError, match="much smaller"):
        publish(target, shop_rows(users=20, prefix="small/"))
    assert generation_seen(client(target)) == "big"
    publish(target, unrelated, force=True)
    assert ids(client(target).recommend("u0")) == ["i1", "i2", "i3", "i4"]


def test_a_catalogue_keyed_by_other_ids_is_refused_until_its_column_is_named(target):
    model = indicator.train(table(shop_rows()))
    items = pa.table({"ID": model.items, "SKU": [f"S-{item}" for item in model.items]})
    with pytest.raises(indicator.IndicatorError, match=r"'S-a0'.*'a0'.*--catalogue-id"):
        indicator.publish(model, target, items=items)
    indicator.publish(model, target, items=items, config=indicator.Settings().with_options(catalogue_id="ID"))
    assert ids(client(target).recommend(where={"sku": "S-b3"})) == ["b3"]


def test_a_model_whose_backfill_could_not_answer_is_refused(target):
    with pytest.raises(indicator.IndicatorError, match="Unknown property 'prise'"):
        publish(target, shop_rows(), pa.table({"item": ["a0"], "price": [1]}), backfill="-prise")


def test_a_second_publisher_is_turned_away(target):
    publish(target, shop_rows(prefix="first/"))
    with open_target(target, timeout=30).lock():
        with pytest.raises(indicator.IndicatorError, match="Another publisher"):
            publish(target, shop_rows(prefix="second/"))
        assert generation_seen(client(target)) == "first"


def priced(price, *items):
    return pa.table({"item": items, "price": [price] * len(items)})


def catalogue_seen(shop):
    """What the filters and the properties each say."""
    hits = shop.recommend(where={"price": {"min": 0}}, properties=["price"])
    prices = {hit.item: hit.properties["price"] for hit in hits}
    for price in set(prices.values()):
        assert {prices[item] for item in ids(shop.recommend(where={"price": price}))} == {price}
    return prices


def test_an_interrupted_publish_changes_nothing(target, monkeypatch):
    def interrupted(*_):
        assert catalogue_seen(shop) == {"x": 1}
        raise KeyboardInterrupt

    publish(target, shop_rows(prefix="old/"), priced(1, "x"))
    shop, before = client(target), indicator.status(target)
    monkeypatch.setattr(type(open_target(target)), "serve", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish(target, shop_rows(prefix="new/"), priced(2, "x", "y").append_column("brand", [["A", "B"]]))
    assert catalogue_seen(shop) == {"x": 1}
    assert indicator.status(target) == before


def test_a_publisher_that_dies_after_the_switch_leaves_its_catalogue_in_force(target, monkeypatch):
    publish(target, shop_rows(prefix="old/"), priced(1, "x"))
    with monkeypatch.context() as patch:
        patch.setattr(staging, "settle", lambda *_: None)
        publish(target, shop_rows(prefix="new/"), priced(2, "x", "y"))
    assert catalogue_seen(client(target)) == {"x": 2, "y": 2}
    indicator.rollback(target)
    assert catalogue_seen(client(target)) == {"x": 2, "y": 2}


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (SolrTarget, "remove"),
        (staging, "_relisted"),
        pytest.param(SolrTarget, "write", marks=pytest.mark.drill),
        pytest.param(Admin, "point", marks=pytest.mark.drill),
    ],
)
def test_a_publisher_that_resumes_after_its_lock_lapsed_changes_nothing(
    solr_target, monkeypatch, owner, step
):
    original = getattr(owner, step)

    def after_a_pause(*arguments):
        monkeypatch.setattr(owner, step, original)
        publish(solr_target, shop_rows(prefix="second/"), priced(2, "x"))
        return original(*arguments)

    publish(solr_target, shop_rows(prefix="old/"))
    monkeypatch.setattr(lease, "HEARTBEAT_SECONDS", 600)
    monkeypatch.setattr(lease, "LAPSE_SECONDS", 0)
    monkeypatch.setattr(owner, step, after_a_pause)
    with pytest.raises(indicator.IndicatorError, match="Another publisher"):
        publish(solr_target, shop_rows(prefix="first/"), priced(1, "x", "y"))
    shop = client(solr_target)
    assert (generation_seen(shop), catalogue_seen(shop)) == ("second", {"x": 2})
    indicator.rollback(solr_target)
    assert (generation_seen(shop), catalogue_seen(shop)) == ("old", {"x": 2})


def test_status_reports_old_data_and_unused_actions(tmp_path):
    publish(tmp_path, [(user, item, time.time() - 3 * DAY, action) for user, item, _, action in shop_rows()])
    client(tmp_path).record([("u0", "a0", "purchsae"), ("u0", "a0", "purchase")])
    fresh, old = (command("status", tmp_path, "--max-data-age", days) for days in (3.5, 2.5))
    assert (fresh.returncode, old.returncode) == (0, 1)
    assert "The newest event is 3d 0h" in fresh.stdout
    assert "does not use: 'purchsae'\n" in fresh.stdout
    assert "over 2.5 days" in old.stderr


def test_a_folder_with_other_files_is_never_a_target(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in tmp_path, tmp_path / "notes.txt":
        with pytest.raises(indicator.IndicatorError, match=re.escape(str(path))):
            publish(path, shop_rows(), force=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("notes.txt", "mine")]


def test_a_target_of_a_later_format_asks_for_an_upgrade(tmp_path):
    publish(tmp_path, shop_rows())
    (tmp_path / "indicator.json").write_text('{"format": 999}')
    with pytest.raises(indicator.IndicatorError, match="Upgrade indicator"):
        client(tmp_path).recommend()


@pytest.mark.parametrize("switches", [5, pytest.param(20, marks=pytest.mark.drill)])
def test_eight_threads_query_and_record_through_publishes_and_rollbacks(target, switches):
    publish(target, shop_rows(prefix="start/"))
    shop, done = client(target), threading.Event()

    def customer(number):
        recorded, seen = [], set()
        while not done.wait(0.02):
            seen.add(generation_seen(shop))
            recorded.append(f"item{len(recorded)}")
            shop.record(f"customer{number}", recorded[-1])
        return recorded, seen

    with ThreadPoolExecutor(8) as pool:
        customers = [pool.submit(customer, number) for number in range(8)]
        try:
            for switch in range(switches):
                if switch % 3 == 2:
                    indicator.rollback(target)
                else:
                    publish(target, shop_rows(prefix=f"g{switch}/"))
                done.wait(0.2)
        finally:
            done.set()
    for number, result in enumerate(customers):
        recorded, seen = result.result()
        assert shop.history(f"customer{number}")["purchase"] == recorded
        assert len(seen) > 1


@pytest.mark.drill
def test_hiding_and_forgetting_hold_at_once_through_publishes_and_rollbacks(target):
    def switch():
        for round_ in range(6):
            publish(target, shop_rows(), priced(round_, "a0", "a1"))
            if round_ % 2:
                indicator.rollback(target)

    publish(target, shop_rows())
    shop, users = client(target), (f"u{number % 300}" for number in count())
    with ThreadPoolExecutor(1) as pool:
        switching = pool.submit(switch)
        while not switching.done():
            for change, is_served in (shop.hide, False), (shop.show, True):
                change("a0")
                assert ("a0" in ids(shop.recommend(k=100))) == is_served
            shop.forget(user := next(users))
            assert shop.history(user) == {}
        switching.result()


@pytest.mark.parametrize("edits", [["b0"], ["b0", "b1"]])
def test_a_client_follows_a_folder_that_is_overwritten_by_a_copy_of_the_same_generation(tmp_path, edits):
    folder, copy = tmp_path / "shop", tmp_path / "copy"
    publish(folder, shop_rows())
    shutil.copytree(folder, copy)
    shop, other = client(folder), client(copy)
    shop.hide("a0")
    shop.record("ann", "c0")
    other.hide(edits)
    other.record("ann", "d0")
    assert shop.recommend("ann", k=100) != other.recommend("ann", k=100)
    shutil.copytree(copy, folder, dirs_exist_ok=True)
    assert shop.recommend("ann", k=100) == other.recommend("ann", k=100)
