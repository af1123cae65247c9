import numpy as np
import pyarrow as pa
import pytest
from shops import DAY, START, client, shop_rows, table

import indicator
from indicator.demo.shop import synthetic_shop
from indicator.evaluation.scoring import Arm, run
from indicator.evaluation.splits import split_in_time
from indicator.serving.memory.index import MemoryIndex


def before_and_after(events, **options):
    """MAP on the latest tenth, with the settings as given and as tuned on the rest; and the tuned model."""
    split = split_in_time(indicator.read_events(events), 0.1)
    settings = indicator.tune(split.training, protocol="replay", ranker=False, **options).settings
    cases = split.cases("purchase", "replay", settings.evaluation, repeats=False)
    models = (
        indicator.train(split.training, ranker=False, **options),
        indicator.train(split.training, config=settings),
    )
    before, after = (
        run(Arm(MemoryIndex(model), model.manifest.query), cases, 10).map.mean() for model in models
    )
    return before, after, models[1]


def with_views(events, views):
    named = [("purchase", events), ("view", views)]
    return pa.concat_tables(part.append_column("action", pa.repeat(name, len(part))) for name, part in named)


def test_tuning_is_deterministic_and_its_commented_config_gives_its_settings(tmp_path):
    events = synthetic_shop(users=1_000).events
    for name in "one", "two":
        tuning = indicator.tune(events, tmp_path / f"{name}.toml", protocol="replay", ranker=False)
    assert (tmp_path / "one.toml").read_text() == (tmp_path / "two.toml").read_text()
    assert "# How many of each action's latest distinct items" in (tmp_path / "one.toml").read_text()
    manifest = indicator.train(events, config=tmp_path / "one.toml").manifest
    assert dict(manifest.query) == dict(tuning.settings.query) != dict(indicator.Settings().query)
    assert dict(manifest.training) == dict(tuning.settings.training)


def test_tuning_gains_on_later_events_that_it_never_saw():
    before, after, _ = before_and_after(synthetic_shop(drift=0.3).events)
    assert after > 1.1 * before


def test_the_defaults_stand_where_the_evidence_is_thin():
    tuning = indicator.tune(table(shop_rows(users=60)))
    assert "Tuned under holdout" in tuning.summary
    assert "No change was clearly better" in tuning.summary
    assert tuning.settings.model_dump() == indicator.Settings().model_dump()


def test_a_log_of_sessions_is_tuned_under_replay():
    rows = [(user, item, START + int(user[1:]) * DAY + n) for n, (user, item, *_) in enumerate(shop_rows())]
    assert "Tuned under replay" in indicator.tune(table(rows)).summary


def test_noise_is_weighed_down_but_a_visitor_who_only_views_keeps_a_list_of_their_own(tmp_path):
    whole = synthetic_shop(users=4_000).events
    random = np.random.default_rng(0)
    is_purchase = random.random(len(whole)) < 0.4
    purchases, views = whole.filter(is_purchase), whole.filter(~is_purchase)
    noise = views.set_column(1, "item", views["item"].take(random.permutation(len(views))))

    _, with_signal, _ = before_and_after(with_views(purchases, views), weights={"view": 0.02})
    loud, with_noise, model = before_and_after(with_views(purchases, noise), weights={"view": 4})
    assert with_signal > 1.2 * with_noise > 1.2 * 1.1 * loud
    assert model.manifest.query.weights["view"] < 1
    indicator.publish(model, tmp_path / "shop")
    assert client(tmp_path / "shop").recommend(history={"view": ["SKU-001"]})[0].source == "indicators"


def test_the_config_keeps_what_it_was_started_with(tmp_path):
    events = table(shop_rows(users=60, actions=("buy it", "view")), ("who", "item", "time", "action"))
    options = {"user": "who", "primary": "buy it", "actions": {"view": {"indicators": 5}}}
    indicator.tune(events, tmp_path / "tuned.toml", weights={"view": 0.37}, **options)
    manifest = indicator.train(events, config=tmp_path / "tuned.toml").manifest
    assert (manifest.training.actions["view"].indicators, manifest.query.weights) == (5, {"view": 0.37})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "leave-one-out"}, "holdout"),
        ({"replicas": 2}, "'replicas'"),
        ({"split": "latest"}, "'split'"),
    ],
)
def test_what_would_do_nothing_is_refused(options, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        indicator.tune(table(shop_rows()), **options)
