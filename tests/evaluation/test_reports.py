import csv
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from shops import DAY, START, client, publish, shop_rows, table

import indicator
from indicator.demo.shop import synthetic_shop
from indicator.evaluation.results import Report
from indicator.targets.solr.admin import Admin
from indicator.targets.solr.http import Solr


def row_of(report, protocol="holdout", name="query_window", **wanted):
    (row,) = [row for row in report.table(protocol, name) if wanted.items() <= dict(row).items()]
    return row


@pytest.fixture(scope="module")
def retail(shared_data):
    return indicator.evaluate(shared_data / "online-retail.parquet", clusters=16, ranker=False)


def test_online_retail_has_912_users_and_0_0092_for_popular(retail):
    popular = row_of(retail, arm="popular")
    assert (popular.users, round(popular.map, 4)) == (912, 0.0092)


def test_every_arm_has_the_same_users_and_every_table_has_the_baselines(retail):
    for protocol, name in {(row.protocol, row.table) for row in retail.rows}:
        assert {"popular", "trending", "random"} <= {row.arm for row in retail.table(protocol, name)}
    assert {row.users for row in retail.table("holdout", "query_window")} == {912}
    assert row_of(retail, arm="random").auc == pytest.approx(0.5, abs=0.02)


def test_a_quarter_of_the_catalogue_keeps_the_map_that_a_random_quarter_loses(retail):
    ranked, by_chance = (
        row_of(retail, name="clusters", group="4 of 16", arm=arm) for arm in ("ranked", "at random")
    )
    everywhere = row_of(retail, name="clusters", arm="all clusters")
    assert ranked.map >= 0.98 * everywhere.map > 1.3 * by_chance.map
    assert max(retail.cluster_sizes) <= 1.2 * np.mean(retail.cluster_sizes)


@pytest.fixture(scope="module")
def drifting(tmp_path_factory):
    """The report, with the ranker, and its folder."""
    folder, shop = tmp_path_factory.mktemp("report"), synthetic_shop(users=1_200)
    return indicator.evaluate(shop.events, folder, items=shop.items), folder


def test_recent_n_wins_where_interests_drift_and_not_where_they_are_stable(drifting):
    report, _ = drifting
    assert report.finding.recent_without_decay in (1, 2, 5, 10)
    for arm in "plain B'B", "sum alone, no decay":
        assert row_of(report, "replay", arm=arm, recent=5).difference_low > 0
    stable = indicator.evaluate(synthetic_shop(drift=0).events, ranker=False)
    assert stable.finding.advice == 'Query with the full history: keep recent = "all".'
    assert stable.finding.recent_without_decay == "all"
    assert row_of(stable, "replay", arm="plain B'B", recent=1).difference_high < 0


def test_the_report_shows_what_the_ranker_adds(drifting):
    report, folder = drifting
    ranked, unranked = (row_of(report, "replay", arm=arm, recent="all") for arm in ("model", "sum alone"))
    added = row_of(report, "replay", "ranker", arm="model")
    assert added.difference == pytest.approx(ranked.map - unranked.map)
    assert added.difference_low > 0
    assert (
        f"The ranker changes the sum's {unranked.map:.4f} by {added.difference:+.4f}" in report.finding.text
    )
    assert "What the ranker adds" in (folder / "report.html").read_text(encoding="utf-8")


def test_the_advice_names_a_setting_and_its_experiment_tests_it(tmp_path):
    report = indicator.evaluate(synthetic_shop(users=600).events, tmp_path, plain=True)
    recent = report.finding.recent
    assert recent in (2, 5, 10)
    assert "recent = " in report.finding.advice
    assert report.finding.text.startswith(report.finding.advice)
    publish(tmp_path / "shop", shop_rows())
    control, other = indicator.start_experiment(tmp_path / "shop", tmp_path / "experiment.toml").arms
    assert control.changes["recent"] == "all"
    assert all(f"{name} = {value}" in report.finding.advice for name, value in other.changes.items())
    assert client(tmp_path / "shop").arm("u1") in (control.name, other.name)


def test_it_says_when_recently_viewed_beats_the_model_and_scores_untouched_items_apart():
    """Each user buys one of two items that they have just viewed. Half of them add one that they had not."""
    random, rows = np.random.default_rng(0), []
    for user in range(400):
        for day in sorted(random.choice(100, 3, replace=False)):
            viewed, other, unviewed = (f"i{n}" for n in random.choice(200, 3, replace=False))
            time = START + int(day) * DAY
            rows += [(f"u{user}", other, time, "view"), (f"u{user}", viewed, time + 1, "view")]
            rows += [(f"u{user}", item, time + 60, "purchase") for item in (viewed, unviewed)[: 1 + user % 2]]
    report = indicator.evaluate(table(rows), own_items=0, ranker=False)
    own = row_of(report, "replay", arm="own recent and frequent")
    assert own.map == pytest.approx(0.75, abs=0.06)
    assert "The arm 'own recent and frequent' beats the served model" in report.finding.text
    untouched = row_of(report, "replay", "untouched", arm="model")
    assert untouched.users == pytest.approx(own.users / 2, rel=0.25)
    assert untouched.map < 0.1
    assert f"never touched, the model scores {untouched.map:.4f}" in report.finding.text


def test_a_log_of_sessions_is_reported_under_replay_alone():
    rows = [(user, item, START + int(user[1:]) * DAY + n) for n, (user, item, *_) in enumerate(shop_rows())]
    assert {row.protocol for row in indicator.evaluate(table(rows)).rows} == {"replay"}


def test_variants_are_scored_as_their_products_whatever_else_the_catalogue_lists():
    rows = shop_rows()
    variants = [(user, f"{item}-{time % 2}", time, action) for user, item, time, action in rows]
    skus = sorted({item for _, item, *_ in variants} | {"0 unsold-0"})
    items = pa.table({"item": skus, "product": [sku[:-2] for sku in skus]})
    grouped, direct = (
        indicator.evaluate(table(variants), items=items, group_by="product"),
        indicator.evaluate(table(rows)),
    )
    for arm, recent in ("model", "all"), ("popular", None):
        assert row_of(grouped, arm=arm, recent=recent).map == pytest.approx(
            row_of(direct, arm=arm, recent=recent).map
        )


def test_a_keyword_that_would_do_nothing_is_refused():
    with pytest.raises(indicator.IndicatorError, match="'shards'"):
        indicator.evaluate(table(shop_rows()), shards=2)


def test_a_report_of_format_1_keeps_every_field(drifting):
    earlier = json.loads(gzip.decompress(Path(__file__).with_name("report-format-1.json.gz").read_bytes()))
    opened = Report.model_validate(earlier).model_dump(mode="json")
    assert (opened["format"], opened["rows"], opened["examples"]) == (1, earlier["rows"], earlier["examples"])
    present = json.loads((drifting[1] / "report.json").read_text(encoding="utf-8"))
    assert present["format"] == 2
    assert earlier.keys() <= present.keys()
    assert earlier["finding"].keys() <= present["finding"].keys()


def test_held_out_events_do_not_leak():
    """After the cut, everyone takes the same two new items. Any arm that had seen that would score."""
    rows = shop_rows()
    future = [
        (f"u{n}", item, START + 200 * DAY, "purchase") for n in range(150) for item in ("secret", "unseen")
    ]
    report = indicator.evaluate(table(rows + future), share=len(future) / len(rows + future) - 1e-6)
    assert row_of(report, arm="popular").users == 150
    assert {row.map for row in report.rows} == {0}


def test_not_even_the_ids_of_held_out_items_change_the_model():
    rows = shop_rows(actions=("purchase", "view"))
    future = [("u0", f"new{n}", START + 200 * DAY, "purchase") for n in range(500)]
    whole = indicator.read_events(table(rows + future))
    cut, never_there = (
        indicator.train(whole.where(whole.time < whole.time.max())),
        indicator.train(table(rows)),
    )
    assert cut.manifest.unit == pytest.approx(never_there.manifest.unit)
    assert np.sort(cut.weights.data) == pytest.approx(np.sort(never_there.weights.data), abs=1)


def test_shuffled_rows_give_the_same_report():
    rows = shop_rows()
    one, other = (indicator.evaluate(table(log), users=50, moments=1) for log in (rows, rows[::-1]))
    assert one.rows == other.rows


def test_under_the_split_by_value_own_items_come_from_all_the_training_events():
    """Each user's prized purchase comes first, and is of the item that they later buy most."""
    rows = [
        (f"u{user}", f"i{(user + step) % 200}", START + day * DAY, 9 if day == 0 else 1)
        for user in range(200)
        for day, step in enumerate((0, 0, 0, 1))
    ]
    report = indicator.evaluate(
        table(rows, ("user", "item", "time", "value")), split="value", exclude_seen=False
    )
    assert row_of(report, name="repeats", group="repeat items", arm="own most frequent").map == 1


def test_a_secondary_action_with_signal_adds_to_map():
    rows = shop_rows(users=600, actions=("purchase", "view"))
    report = indicator.evaluate(table(rows), share=0.3)
    assert row_of(report, name="actions", arm="with view").difference_low > 0


def test_the_files_agree_and_users_text_stays_text(tmp_path):
    rows = shop_rows(users=400, prefix="<b>", actions=("purchase", "=evil()"))
    titles = pa.table(
        {"item": [f"<b>{g}{n}" for g in "abcdef" for n in range(10)], "title": ["<script>"] * 60}
    )
    report = indicator.evaluate(table(rows), tmp_path, items=titles, split="latest", users=200)

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "leaks the future" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    stored = json.loads((tmp_path / "report.json").read_text(encoding="utf-8"))
    cells = list(csv.DictReader((tmp_path / "tables.csv").read_text(encoding="utf-8").splitlines()))
    assert [float(row["map"]) for row in cells] == [row["map"] for row in stored["rows"]]
    assert max(row.users for row in report.rows) <= 200

    (tmp_path / "again.toml").write_text(report.settings.to_toml(), encoding="utf-8")
    assert indicator.evaluate(table(rows), config=tmp_path / "again.toml").rows == report.rows


def test_a_log_with_no_times_is_evaluated_in_row_order():
    report = indicator.evaluate(synthetic_shop(users=300).events.select(["user", "item"]))
    assert "row order stands for time" in " ".join(report.notes)
    assert row_of(report, arm="model", recent=5).map > row_of(report, arm="popular").map


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (shop_rows(users=8), {}, "users have both an earlier event and a held-out item"),
        ([(user, item, START) for user, item, *_ in shop_rows()], {}, "events at more different times"),
        (shop_rows(), {"split": "value"}, "needs a value column"),
    ],
)
def test_too_little_data_says_what_is_missing(rows, options, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        indicator.evaluate(table(rows), **options)


def test_through_solr_all_clusters_give_the_unclustered_map_and_nothing_is_left_behind(solr):
    events = table(shop_rows(users=150))
    embedded, clustered = indicator.evaluate(events), indicator.evaluate(events, clusters=4)
    served = indicator.evaluate(events, solr=solr, clusters=4)

    assert [row.map for row in served.rows] == pytest.approx([row.map for row in clustered.rows], abs=5e-4)
    everywhere = row_of(served, name="clusters", arm="all clusters")
    assert everywhere.map == pytest.approx(row_of(embedded, arm="model", recent="all").map, abs=5e-4)
    assert everywhere.latency_ms > 0
    admin = Admin(Solr(solr, 30))
    assert not [name for name in (*admin.collections(), *admin.aliases()) if "scratch" in name]
