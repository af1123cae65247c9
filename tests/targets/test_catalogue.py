import time
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from shops import client, ids, prices, publish, shop_rows

import indicator
from indicator.targets.folder.sqlite import COARSEST_FILE_TIME
from indicator.targets.solr.admin import Admin
from indicator.targets.target import open_target

ROWS = shop_rows()


def test_a_hidden_item_is_gone_from_every_path_until_it_is_shown(shop, other_client):
    def paths():
        return [
            other_client.recommend(history=["d1"]),
            other_client.similar("d1"),
            other_client.recommend(k=100),
        ]

    before = paths()
    shop.hide(["d0", "never heard of"])
    assert ["d0" in ids(hits) for hits in before + paths()] == [True] * 3 + [False] * 3
    shop.show(["d0", "never heard of"])
    assert paths() == before


def test_an_updated_item_keeps_its_score_and_obeys_the_new_values(shop, other_client):
    before = other_client.similar("a0")
    shop.update_item("a1", price=50, brand="Acme")
    assert other_client.similar("a0") == before
    assert ids(other_client.similar("a0", where={"price": {"min": 10}, "brand": "Acme"})) == ["a1"]
    shop.update_item("a1", price=None, brand=None)
    assert ids(other_client.similar("a0", where={"price": {"min": 0}})) == ["a2"]
    assert other_client.similar("a0", where={"brand": "Acme"}) == []


def test_a_new_item_is_reached_by_backfill_until_it_expires(shop, other_client):
    expires = datetime.now(UTC) + timedelta(seconds=4)
    shop.update_item("just in", create=True, line="new", expires=expires)
    assert ids(other_client.recommend(where={"line": "new"})) == ["just in"]
    time.sleep(max(0, expires.timestamp() + 1 - time.time()))
    assert other_client.recommend(where={"line": "new"}) == []


def test_a_value_of_another_kind_is_refused(shop):
    with pytest.raises(indicator.IndicatorError, match="'price' holds number values"):
        shop.update_item("a2", price="dear")


def test_available_takes_a_date_a_boolean_or_a_count(shop):
    for value, offered in (False, False), ("2020-01-01", True), (0, False), ("2999-01-01", False), (3, True):
        shop.update_item("f1", available=value)
        assert ("f1" in ids(shop.similar("f0"))) == offered


def test_a_file_overrides_an_edit_with_its_first_value_but_cannot_mix_kinds(target):
    publish(target, ROWS, prices(a1=None, a2=6.0))
    client(target).update_item("a1", price=99)
    publish(target, ROWS, prices(a1=5.0))
    with pytest.raises(indicator.IndicatorError, match="text values for 'price', but 'a1'"):
        publish(target, ROWS, pa.table({"item": ["new"], "price": [["on request"]]}))
    assert ids(client(target).recommend(where={"price": {"max": 5}})) == ["a1"]


@pytest.mark.parametrize("stage", ["write", "serve"])
def test_a_change_made_while_a_publish_is_under_way_holds(target, monkeypatch, stage):
    publish(target, ROWS)
    shop, kind = client(target), type(open_target(target))
    original = getattr(kind, stage)

    def with_changes(*arguments):
        shop.hide("a1")
        original(*arguments)
        shop.hide("a2")
        shop.forget("u0")

    monkeypatch.setattr(kind, stage, with_changes)
    publish(target, ROWS)
    assert not {"a1", "a2"} & set(ids(shop.recommend(history=["a0"], k=100)))
    assert shop.history("u0") == {}


def test_a_change_to_a_folder_that_has_long_been_still_is_seen_at_once(tmp_path):
    publish(tmp_path, shop_rows())
    time.sleep(COARSEST_FILE_TIME)
    shop = client(tmp_path)
    first, second, third = ids(shop.recommend("u0", k=3))
    assert ids(shop.recommend("u0", k=1)) == [first]
    for hidden, best in (first, second), (second, third):
        client(tmp_path).hide(hidden)
        assert ids(shop.recommend("u0", k=1)) == [best]


def test_a_very_long_text_is_a_value_like_any_other(shop):
    long = "語" * 5_500
    shop.update_item("e1", note=long)
    shop.update_item("e2", note=long + "!")
    assert shop.properties("e1") == {"e1": {"note": long}}
    assert ids(shop.recommend(where={"note": long})) == ["e1"]


def test_a_bar_separates_a_list_as_in_a_file_except_in_a_title(shop):
    shop.update_item("e3", regions="uk|de", title="Salt | pepper")
    assert shop.properties("e3") == {"e3": {"regions": ["uk", "de"], "title": "Salt | pepper"}}
    assert ids(shop.recommend(where={"regions": "de"})) == ["e3"]


def test_a_mistyped_id_makes_no_product_and_is_reported(shop, caplog):
    with pytest.raises(indicator.IndicatorError, match=r"'a11'.*create=True"):
        shop.update_item("a11", price=1)
    assert "a11" not in ids(shop.recommend(k=100))
    shop.hide(["e4", "a11"])
    assert caplog.messages == ["Unknown item 'a11': in neither the model nor the catalogue"]


def test_a_file_overrides_an_edit_when_the_stock_or_the_kind_changes(target):
    def catalogue(stock, **more):
        return pa.table({"item": ["a1", "a2"], "available": [stock, 1], **more})

    publish(target, ROWS, catalogue(5).slice(0, 1))
    shop = client(target)
    shop.update_item("a1", available=0)
    shop.update_item("a2", size="large")
    publish(target, ROWS, catalogue(40, size=[1, 2]))
    assert shop.properties("a1") == {"a1": {"available": True, "size": 1}}
    assert sorted(ids(shop.recommend(where={"size": [1, 2]}))) == ["a1", "a2"]


def test_an_edit_made_during_a_publish_outlives_its_file(target, monkeypatch):
    publish(target, ROWS, prices(a1=5.0, a2=6.0))
    shop, kind = client(target), type(open_target(target))
    serve = kind.serve

    def after_an_edit(*arguments):
        shop.update_item("a1", price=99)
        assert shop.properties(["a1", "a2"]) == {"a1": {"price": 99}, "a2": {"price": 6.0}}
        serve(*arguments)

    monkeypatch.setattr(kind, "serve", after_an_edit)
    publish(target, ROWS, prices(a1=7.0, a2=8.0))
    assert shop.properties(["a1", "a2"]) == {"a1": {"price": 99}, "a2": {"price": 8.0}}
    assert sorted(ids(shop.recommend(where={"price": [99, 8]}))) == ["a1", "a2"]


def test_an_item_hidden_just_before_solrs_switch_is_never_served_after_it(solr_target, monkeypatch):
    publish(solr_target, ROWS)
    shop, point, unhidden = client(solr_target), Admin.point, ["a1", "a2"]

    def switch(*arguments):
        shop.hide(item := unhidden.pop())
        point(*arguments)
        assert item not in ids(shop.recommend(k=100))

    monkeypatch.setattr(Admin, "point", switch)
    publish(solr_target, ROWS)
    indicator.rollback(solr_target)
    assert not unhidden
