import csv

import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from shops import AWKWARD_IDS, START, client, ids, publish, shop_rows, table

import indicator


def lists_in(path):
    lists = {}
    for row in pyarrow.parquet.read_table(path).to_pylist():
        lists.setdefault(row["user"], []).append((row["item"], row["score"]))
        assert row["rank"] == len(lists[row["user"]])
    return lists


@pytest.mark.parametrize("options", [{}, {"recent": 2, "probe": 1}])
def test_batch_gives_each_user_the_list_that_recommend_gives(target, tmp_path, options):
    actions = ("purchase", "view")
    histories = [*shop_rows(seed=1, users=40, actions=actions), ("lost", "unknown item", START, "purchase")]
    model = indicator.train(table(shop_rows(actions=actions)), indicators=6, clusters=3)
    indicator.publish(model, target, histories=table(histories))
    shop = client(target)
    shop.hide("a0")
    shop.forget("u3")

    assert indicator.batch(target, table(histories), tmp_path / "out.parquet", k=25, **options) == 40
    lists = lists_in(tmp_path / "out.parquet")
    assert lists.keys() == {row[0] for row in histories} - {"u3"}
    for user, found in lists.items():
        hits = shop.recommend(user, k=25, **options)
        assert found == [(hit.item, pytest.approx(hit.score, rel=1e-6)) for hit in hits]


@settings(max_examples=3, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text(min_size=1).filter(str.strip), min_size=30, max_size=40, unique=True))
def test_any_unicode_id_comes_back_exactly(target, tmp_path, names):
    names = sorted({*names, *AWKWARD_IDS})
    rows = [("everything", name) for name in names] + [(name, name) for name in names]
    pyarrow.parquet.write_table(table(rows), log := tmp_path / "log.parquet")
    indicator.publish(indicator.train(log), target, histories=log, force=True)
    indicator.batch(target, log, tmp_path / "out.parquet", k=100)

    lists, shop = lists_in(tmp_path / "out.parquet"), client(target)
    for name in names:
        assert sorted(item for item, _ in lists[name]) == [other for other in names if other != name]
        assert ids(shop.recommend(name, k=100)) == [item for item, _ in lists[name]]


def test_csv_output_holds_no_formula_and_replaces_an_earlier_file(tmp_path):
    publish(tmp_path / "shop", shop_rows(prefix="=cmd|"))
    (tmp_path / "out.csv").write_text("old")
    indicator.batch(tmp_path / "shop", table([("@who", "=cmd|a0")]), tmp_path / "out.csv", k=2)
    header, *rows = csv.reader((tmp_path / "out.csv").read_text().splitlines())
    assert header == ["user", "rank", "item", "score", "source"]
    assert [(row[0], row[1], row[2][:7]) for row in rows] == [
        ("'@who", "1", "'=cmd|a"),
        ("'@who", "2", "'=cmd|a"),
    ]


def test_no_output_replaces_its_own_input(tmp_path):
    publish(tmp_path / "shop", shop_rows())
    (tmp_path / "log.csv").write_text("user,item\nu,a0\n")
    with pytest.raises(indicator.IndicatorError, match="also the input"):
        indicator.batch(tmp_path / "shop", [table([("u", "a0")]), tmp_path / "l*.csv"], tmp_path / "log.csv")
    with pytest.raises(indicator.IndicatorError, match="also the input"):
        indicator.tune(tmp_path / "log.csv", tmp_path / "log.csv")


def test_export_refuses_an_id_that_the_format_cannot_hold(tmp_path):
    publish(tmp_path / "shop", shop_rows(prefix="size: "))
    with pytest.raises(indicator.IndicatorError, match="cannot hold the id 'size: a0'"):
        indicator.export(tmp_path / "shop", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_stored_users_get_what_recommend_gives_with_their_recorded_events_and_any_rule(target, tmp_path):
    items = [
        {"item": f"{letter}{digit}", "tags": [letter, "all"], "price": digit, "source": f"farm {digit % 4}"}
        for letter in "abcdef"
        for digit in range(10)
    ]
    publish(target, shop_rows(users=60, actions=("purchase", "view")), pyarrow.Table.from_pylist(items))
    shop = client(target)
    shop.record([("u0", "b1"), ("newcomer", "c1", "wish"), ("visitor", "d1")])
    shop.merge("visitor", into="u1")
    shop.forget("u2")
    options = {
        "k": 4,
        "offset": 1,
        "where": {"price": {"min": 1}},
        "boost": {"tags": {"e": 5}},
        "max_per": {"source": 2},
        "pin": {"f3": 3},
        "exclude_seen": ["view"],
        "properties": ["price", "tags", "source"],
    }
    assert indicator.batch(target, out=tmp_path / "out.parquet", stored=True, **options) == 60
    rows = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert {row["user"] for row in rows} == {"newcomer", *(f"u{n}" for n in range(60))} - {"u2"}
    for user in "u0", "u1", "u3", "newcomer":
        assert [row for row in rows if row["user"] == user] == [
            {
                "user": user,
                "rank": rank,
                "item": hit.item,
                "score": pytest.approx(hit.score, rel=1e-4),
                "source": hit.source,
                "price": hit.properties["price"],
                "tags": "|".join(hit.properties["tags"]),
                "item_source": hit.properties["source"],
            }
            for rank, hit in enumerate(shop.recommend(user, **options), 2)
        ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"explain": True}, "'explain'"),
        ({"user": "u1"}, "Unknown option 'user'"),
        ({"stored": True}, "not both"),
    ],
)
def test_batch_refuses_what_it_cannot_honour(tmp_path, options, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        indicator.batch(tmp_path / "shop", table([("u", "a0")]), tmp_path / "out.csv", **options)
