"""Recorded events as a log: what is exported, and what trains."""

import time
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet
import pytest
from shops import DAY, START, client, command, ids, publish, same_model, shop_rows, table

import indicator
from indicator.settings import Settings
from indicator.targets.target import open_target
from indicator.workflows import train as training
from indicator.workflows.train import read_locally, train_and_publish

ROWS = shop_rows()
CO_PURCHASES = [(f"new{n}", item) for n in range(50) for item in ("novelty", "c7")]


@pytest.fixture
def folder(tmp_path):
    publish(str(tmp_path / "shop"), ROWS)
    return str(tmp_path / "shop")


def retrain(target, log, *, recorded=True, force=False, **options):
    """As `indicator train` does. Return the model that then serves."""
    settings = Settings().with_options(**options)
    events = None if log is None else [log if isinstance(log, pa.Table) else table(log)]
    generation = train_and_publish(
        read_locally, events, target, settings, histories=None, items=None, force=force, recorded=recorded
    )
    return open_target(target, timeout=30).load(generation)


def exported(target, *columns, **options):
    return [tuple(row.values()) for row in indicator.recorded(target, **options).select(columns).to_pylist()]


def test_recorded_co_purchases_teach_a_new_item_its_partner(target):
    publish(target, ROWS)
    shop = client(target)
    shop.record(CO_PURCHASES)
    assert "novelty" not in retrain(target, ROWS, recorded=False).items
    model = retrain(target, ROWS)
    assert ids(shop.similar("novelty", k=1)) == ["c7"]
    assert "novelty" in ids(shop.similar("c7", k=3))
    assert model.manifest.summary.events == len(ROWS) + 100
    assert abs(model.manifest.summary.last_event.timestamp() - time.time()) < 3_600


def test_a_new_shop_starts_with_no_log(target):
    shop = client(target)
    shop.record(CO_PURCHASES)
    shop.update_items([{"item": "a0", "title": "Mug"}])
    assert ids(shop.recommend("new0")) == ["a0"]
    shop.record([(user, item, None, moment) for user, item, moment, _ in ROWS])
    assert retrain(target, None).manifest.summary.users == 350
    assert ids(shop.similar("novelty", k=1)) == ["c7"]


def test_a_few_events_of_today_leave_an_old_logs_trends_as_they_were(folder):
    rising = [(f"u{n}", "rising", START + 100 * DAY + n, "purchase") for n in range(20)]
    client(folder).record([("today", "a0"), ("today", "a1"), ("in 1970", "a0", None, 0)])
    model = retrain(folder, ROWS + rising)
    assert model.items[model.trending.argmax()] == "rising"
    assert model.items[model.popular.argmax()] != "rising"


def test_an_event_that_is_also_in_the_log_counts_once(folder):
    shop, moment = client(folder), START + 200 * DAY
    shop.record(
        [("both", "a0", None, moment), ("both", "a0", None, moment + 60), ("both", "a1", None, moment)]
    )
    logged = [("both", "a0", moment - 240, "purchase"), ("both", "a1", moment + 5 * DAY, "purchase")]
    assert retrain(folder, ROWS + logged).manifest.summary.events == len(ROWS) + 4
    history = shop._history_of(shop._target.index(), "both")["purchase"]
    seconds = {item: [stamp // 10**6 - moment for stamp in times] for item, times in history.items()}
    assert seconds == {"a0": [60, 0], "a1": [5 * DAY, 0]}


def test_a_log_with_no_times_or_actions_joins_events_that_have_both(folder):
    shop = client(folder)
    shop.record(CO_PURCHASES, action="Buy")
    shop.record("u0", ROWS[0][1], action="buy")
    shop.record([(f"u{n}", "b1") for n in range(30)], action="view")
    shop.record("u1", "b2", action="purchsae")
    manifest = retrain(folder, table(ROWS, ("user", "item"))).manifest
    assert (manifest.primary, manifest.actions) == ("purchase", ("purchase", "view"))
    assert (manifest.summary.events, manifest.summary.last_event) == (len(ROWS) + 130, None)
    assert ids(shop.similar("novelty", k=1)) == ["c7"]
    assert shop.history("u0")["purchase"][-1] == ROWS[0][1]


def test_a_newly_recorded_action_does_not_change_what_is_predicted(tmp_path):
    target, rows = str(tmp_path / "shop"), shop_rows(actions=("watch",))
    publish(target, rows)
    client(target).record(CO_PURCHASES, action="like")
    client(target).record("u1", "c1")
    for log, options in (rows, {}), (table(rows, ("user", "item", "time")), {"primary": "watch"}):
        manifest = retrain(target, log, **options).manifest
        assert (manifest.primary, manifest.actions) == ("watch", ("like", "watch"))


def test_training_applies_merges_retractions_and_erasures_to_the_old_log(folder):
    shop, item = client(folder), ROWS[0][1]
    shop.merge("u1", into="u2")
    shop.retract("u0", item)
    shop.record("u3", "f1")
    shop.forget("u3")
    wanted = [("u2" if user == "u1" else user, *rest) for user, *rest in ROWS if user != "u3"]
    wanted = [row for row in wanted if row[:2] != ("u0", item)]
    assert same_model(retrain(folder, ROWS), indicator.train(table(wanted)))


def test_a_user_forgotten_or_merged_while_training_runs_is_so_in_the_new_generation(folder, monkeypatch):
    shop, fit, encoded, written = client(folder), training.fit, training.encoded, []
    both = {*shop.history("u1")["purchase"], *shop.history("u2")["purchase"]}

    def interrupted(*arguments, **options):
        shop.forget("u0")
        shop.merge("u1", into="u2")
        return fit(*arguments, **options)

    def watched(events):
        written.extend(text for _, text in encoded(events))
        return encoded(events)

    monkeypatch.setattr(training, "fit", interrupted)
    monkeypatch.setattr(training, "encoded", watched)
    retrain(folder, ROWS)
    assert len(written) == 299
    assert not any('"u0"' in text for text in written)
    assert set(shop.history("u2")["purchase"]) == both


def test_events_past_the_retention_period_are_deleted_and_do_not_train(target):
    publish(target, ROWS)
    shop, long_ago = client(target), time.time() - 40 * DAY
    shop.record([("gone", "old", "wish", long_ago), ("stays", "old", None, long_ago), ("stays", "a0")])
    assert "old" not in retrain(target, ROWS, retention_days=30).items
    assert exported(target, "user", "item") == [("stays", "a0")]
    assert (shop.history("gone"), shop.history("stays")) == ({}, {"purchase": ["a0"]})
    assert not any("gone" in str(stored) or "wish" in str(stored) for stored in shop._target.live.scan(""))


def test_the_export_has_every_column_and_can_be_cut_by_user_and_time(target):
    publish(target, ROWS)
    shop, day = client(target), lambda number: datetime(2024, 1, number, tzinfo=UTC)
    shop.record("c1", ["a0", "a1"], time=day(3), value=19.9, order="o-17")
    shop.record("c2", "a2", time=day(2), value=0)
    shop.record("visitor", "a3", action="view", time=day(1))
    shop.merge("visitor", into="c1")
    assert exported(target, "user", "item", "action", "time", "value", "order") == [
        ("c1", "a3", "view", day(1), None, None),
        ("c2", "a2", "purchase", day(2), 0.0, None),
        ("c1", "a0", "purchase", day(3), 19.9, "o-17"),
        ("c1", "a1", "purchase", day(3), 19.9, "o-17"),
    ]
    assert exported(target, "item", user="visitor") == [("a3",), ("a0",), ("a1",)]
    assert exported(target, "item", since=day(2)) == [("a2",), ("a0",), ("a1",)]
    assert exported(target, "item", user="nobody") == []


def test_the_commands_record_amend_export_and_train(folder, tmp_path):
    def run(*arguments):
        result = command(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout + result.stderr

    client(folder).record([(user, item, action, moment) for user, item, moment, action in ROWS], value=0)
    run("record", folder, "visitor", "a0", "a1", "--value", 2.5, "--order", "o-1")
    run("merge", folder, "visitor", "--into", "c1")
    run("retract", folder, "c1", "a1")
    assert "unknown" in run("forget", folder, "mistyped")
    run("recorded", folder, "--out", tmp_path / "c1.parquet", "--since", "2025-01-01")
    rows = pyarrow.parquet.read_table(tmp_path / "c1.parquet").drop_columns("time").to_pylist()
    assert rows == [{"user": "c1", "item": "a0", "action": "purchase", "value": 2.5, "order": "o-1"}]

    run("recorded", folder, "--out", tmp_path / "all.csv")
    events = len(set(ROWS)) + 1
    assert f"{events:,}" in run("train", "--to", folder)
    assert "nothing to train on" in command("train", "--to", folder, "--no-recorded").stderr
    # The export's events are the recorded ones, so they count once.
    assert retrain(folder, indicator.recorded(folder)).manifest.summary.events == events
    assert "value of 0 or less" not in indicator.read_events(tmp_path / "all.csv").left_out
    assert f"{events:,}" in run("train", tmp_path / "all.csv", "--to", folder)

    client(folder).record("=1+1", "a0")
    assert ".parquet" in command("recorded", folder, "--out", tmp_path / "all.csv").stderr


def test_train_refuses_a_keyword_that_has_no_effect_there():
    with pytest.raises(indicator.IndicatorError, match="shards"):
        indicator.train(table(ROWS), shards=7)


def test_a_recorded_event_does_not_hide_a_stuck_export(folder):
    before = indicator.status(folder).last_event
    client(folder).record("u1", "a1")
    assert retrain(folder, ROWS).manifest.summary.last_event > before
    assert indicator.status(folder).last_event == before


def test_a_retraction_covers_a_log_in_local_time_but_no_later_recorded_event(folder):
    shop = client(folder)
    shop.retract("ann", ["a1", "a2"])
    shop.record("ann", "a2")
    retrain(folder, [*ROWS, ("ann", "a1", int(time.time()) + 7_200, "purchase")], force=True)
    assert client(folder).history("ann") == {"purchase": ["a2"]}
