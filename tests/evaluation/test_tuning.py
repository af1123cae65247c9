import numpy as np
import pyarrow as pa
import pytest
from shops import shop_rows, table

import indicator
from indicator.demo.shop import synthetic_shop
from indicator.evaluation.splits import split_in_time


def replay_map(events, config):
    report = indicator.evaluate(events, config=config)
    recent = report.settings.query.recent
    return next(
        row.map
        for row in report.table("replay", "query_window")
        if (row.arm, row.recent) == ("model", recent)
    )


def tuned(events):
    return indicator.tune(
        split_in_time(indicator.read_events(events), 0.1).training, protocol="replay"
    ).settings


def with_views(events, views):
    named = [("purchase", events), ("view", views)]
    return pa.concat_tables(part.append_column("action", pa.repeat(name, len(part))) for name, part in named)


def test_tuning_is_deterministic_and_its_commented_config_gives_its_settings(tmp_path):
    events = synthetic_shop(users=1_000).events
    tuning = indicator.tune(events, tmp_path / "one.toml", protocol="replay")
    indicator.tune(events, tmp_path / "two.toml", protocol="replay")
    assert (tmp_path / "one.toml").read_text() == (tmp_path / "two.toml").read_text()
    assert "# How many of each action's latest distinct items" in (tmp_path / "one.toml").read_text()
    manifest = indicator.train(events, config=tmp_path / "one.toml").manifest
    assert (dict(manifest.training), dict(manifest.query)) == (
        dict(tuning.settings.training),
        dict(tuning.settings.query),
    )


def test_tuning_gains_on_later_events_that_it_never_saw():
    events = synthetic_shop(drift=0.3).events
    assert replay_map(events, tuned(events)) > 1.1 * replay_map(events, None)


def test_the_defaults_stand_where_the_evidence_is_thin():
    tuning = indicator.tune(table(shop_rows(users=60)))
    assert "No change was clearly better" in tuning.summary
    assert tuning.settings.model_dump() == indicator.Settings().model_dump()


def test_after_tuning_an_action_with_signal_raises_map_and_noise_does_not_lower_it():
    whole = synthetic_shop(users=4_000).events
    random = np.random.default_rng(0)
    is_purchase = random.random(len(whole)) < 0.4
    purchases, views = whole.filter(is_purchase), whole.filter(~is_purchase)
    noise = views.set_column(1, "item", views["item"].take(random.permutation(len(views))))

    def gain_from(other):
        events = with_views(purchases, other)
        settings = tuned(events)
        return replay_map(events, settings) / replay_map(events, settings.with_options(weights={"view": 0}))

    assert gain_from(views) > 1.2
    assert gain_from(noise) >= 0.99


def test_the_config_keeps_what_it_was_started_with(tmp_path):
    events = table(shop_rows(actions=("buy it", "view")), ("who", "item", "time", "action"))
    options = {
        "user": "who",
        "primary": "buy it",
        "actions": {"view": {"indicators": 5}},
        "weights": {"view": 0.5},
    }
    indicator.tune(events, tmp_path / "tuned.toml", **options)
    model = indicator.train(events, config=tmp_path / "tuned.toml")
    assert model.manifest.training.actions["view"].indicators == 5
    assert "view" in model.manifest.query.weights


def test_an_unknown_protocol_is_refused():
    with pytest.raises(indicator.IndicatorError, match="holdout"):
        indicator.tune(table(shop_rows()), protocol="leave-one-out")
