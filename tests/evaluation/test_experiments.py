"""Live experiments, on both targets."""

import json
import time
from collections import Counter

import pyarrow.csv
import pytest
from shops import client, command, ids, publish, shop_rows, table

import indicator
from indicator.client import experiments
from indicator.serving.request import Recommend
from indicator.targets.experiment import Experiment, ExperimentArm

ROWS = shop_rows(users=60)
USERS = [f"u{number}" for number in range(24)]
WINDOW = 'name = "window"\n[arms.full]\n[arms.short]\nrecent = 1\n'


@pytest.fixture(scope="module")
def published(module_target):
    publish(module_target, ROWS)
    return module_target


@pytest.fixture
def start(published, tmp_path):
    """Start an experiment from its text. It is stopped after the test."""

    def run(text=WINDOW):
        (tmp_path / "experiment.toml").write_text(text, encoding="utf-8")
        indicator.start_experiment(published, tmp_path / "experiment.toml")
        return client(published)

    yield run
    if client(published).arm("anyone"):
        indicator.stop_experiment(published)


def sizes(target):
    return {name: arm.users for name, arm in indicator.experiment_report(target).arms.items() if arm.users}


def one_in(shop, arm, prefix):
    return next(user for user in (f"{prefix}{n}" for n in range(100)) if shop.arm(user) == arm)


def test_arms_get_their_shares_and_another_name_draws_them_anew():
    arms = [ExperimentArm("a", 0.7, {}), ExperimentArm("b", 0.2, {}), ExperimentArm("c", 0.1, {})]
    first, second = (
        [Experiment(name, arms, [], 1).arm_of(str(n)).name for n in range(20_000)] for name in "xy"
    )
    for (one, other), count in Counter(zip(first, second, strict=True)).items():
        shares = {arm.name: arm.share for arm in arms}
        assert count / 20_000 == pytest.approx(shares[one] * shares[other], abs=0.01)


def test_a_running_client_follows_start_and_stop(published, start):
    shop = client(published)
    expected = {
        "full": {user: shop.recommend(user) for user in USERS},
        "short": {user: shop.recommend(user, recent=1) for user in USERS},
    }
    assert shop.arm("u1") is None
    start()
    answers = {user: shop.answer(Recommend(user=user)) for user in USERS}
    assert {answer.arm for answer in answers.values()} == {"full", "short"}
    for user, answer in answers.items():
        assert (answer.arm, answer.hits) == (shop.arm(user), expected[answer.arm][user])
    indicator.stop_experiment(published)
    assert {user: shop.recommend(user) for user in USERS} == expected["full"] != expected["short"]
    assert sizes(published) == Counter(answer.arm for answer in answers.values())


def test_best_sellers_are_the_most_bought_items_that_the_user_lacks(start):
    shop = start('name = "worth"\n[arms.model]\n[arms.top]\nbest_sellers = true\n')
    user = one_in(shop, "top", "u")
    own = {item for owner, item, *_ in ROWS if owner == user}
    hits = shop.recommend(user)
    assert {hit.source for hit in hits} == {"backfill"}
    assert ids(hits) == [item for item in ids(shop.recommend(history=[], k=50)) if item not in own][:10]


def test_only_a_users_own_list_with_the_arms_settings_enters_them(published, start):
    shop = start()
    assert shop.answer(Recommend(history=["a1"])).arm is None
    assert shop.answer(Recommend(user="u1", recent=3)).arm is None
    assert shop.answer(Recommend(user="u2"), enter=False).arm == shop.arm("u2")
    shop.similar("a1")
    with pytest.raises(indicator.IndicatorError):
        shop.recommend("u3", where={"no such property": 1})
    assert sizes(published) == {}
    shop.recommend("u4", decay=1, k=3)
    assert sizes(published) == {shop.arm("u4"): 1}


def test_entry_is_one_write_and_its_failure_costs_no_list(published, start, monkeypatch):
    shop, enter, writes = start(), experiments.enter, []

    def fails_once(*arguments):
        writes.append(arguments)
        if len(writes) == 1:
            raise indicator.UnavailableError("The disk is full.")
        enter(*arguments)

    monkeypatch.setattr(experiments, "enter", fails_once)
    lists = [shop.recommend("u1") for _ in range(4)]
    assert (len(lists[0]), len(writes), sum(sizes(published).values())) == (10, 2, 1)


def test_outcomes_are_the_purchases_between_entry_and_stop(published, start):
    shop = start()
    buyer, browser, other = one_in(shop, "short", "b"), one_in(shop, "short", "c"), one_in(shop, "full", "d")
    shop.record(browser, "a1", value=1_000)
    for user in buyer, browser, other:
        shop.recommend(user)
    shop.record(buyer, ["a1", "a2", "a3"], value=7)
    shop.retract(buyer, "a3")
    shop.recommend(buyer)
    shop.record(browser, "a2", "view")
    shop.record("outsider", "a1", value=1_000)
    indicator.stop_experiment(published)
    shop.record(other, "a1", value=1_000)
    arms = indicator.experiment_report(published).arms
    figures = {
        name: (arm.users, arm.conversion, arm.purchases_per_user, arm.value_per_user)
        for name, arm in arms.items()
    }
    assert figures == {"full": (1, 0, 0, 0), "short": (2, 0.5, 1, 7)}


def test_a_log_can_stand_in_for_recorded_events(published, start):
    shop = start()
    user, present = one_in(shop, "full", "l"), int(time.time())
    shop.recommend(user)
    rows = [(user, "a1", present - 60, "buy", 50.0), (user, "a2", present + 60, "buy", 4.0)]
    rows += [(user, "a3", present + 60, "view", 9.0), ("outsider", "a1", present + 60, "buy", 9.0)]
    log = table(rows, ("user", "item", "time", "action", "price"))
    arm = indicator.experiment_report(published, log, value="price").arms["full"]
    assert (arm.users, arm.conversion, arm.purchases_per_user, arm.value_per_user) == (1, 1, 1, 4)
    with pytest.raises(indicator.IndicatorError, match="needs times"):
        indicator.experiment_report(published, log.select(["user", "item"]))


def test_merged_users_count_once_in_their_first_arm_and_forgotten_ones_not_at_all(published, start):
    shop = start()
    visitor, customer = one_in(shop, "short", "visitor"), one_in(shop, "full", "customer")
    shop.recommend(visitor)
    shop.merge(visitor, into=customer)
    assert shop.answer(Recommend(user=visitor)).arm == shop.arm(visitor) == "full"
    shop.record(customer, "a1")
    report = indicator.experiment_report(published)
    assert (sizes(published), report.arms["short"].conversion) == ({"short": 1}, 1)
    assert "1 of the users changed arm" in report.warnings[0]
    shop.forget(customer)
    assert sizes(published) == {}


def test_one_runs_at_a_time_through_publishes_and_the_next_starts_empty(published, start):
    shop = start()
    shop.recommend("u1")
    before = sizes(published)
    with pytest.raises(indicator.IndicatorError, match="'window' is running"):
        start()
    publish(published, ROWS)
    indicator.rollback(published)
    assert sizes(published) == before == {client(published).arm("u1"): 1}
    indicator.stop_experiment(published)
    with pytest.raises(indicator.IndicatorError, match="No experiment is running"):
        indicator.stop_experiment(published)
    start()
    assert sizes(published) == {}


@pytest.mark.parametrize(
    ("arms", "message"),
    [
        ("", "at least 2"),
        ("[arms.b]\nrecent = 0", "best_sellers = true"),
        ("[arms.b]\nrecnt = 5", r"\[arms.b\]: Unknown setting 'recnt'"),
        ("[arms.b]\nbest_sellers = true\ndecay = 1", "'decay' would do nothing"),
        ("[arms.b]\nweights = {like = 2}", "no action 'like'"),
        ("[arms.b]\nexclude_seen = ['purchas']", "Did you mean 'purchase'"),
        ('[arms.b]\nbackfill = "price"', "price"),
        ("share = 0.5\n[arms.b]\nshare = 0.2", "add up to 0.7"),
        ("share = 0.5\n[arms.b]\nshare = 0.5\n[arms.c]", "leaves no users"),
        ("[arms.b", "line 3"),
    ],
)
def test_a_faulty_file_is_refused_by_its_cause(published, start, arms, message):
    with pytest.raises(indicator.IndicatorError, match=message):
        start(f'name = "x"\n[arms.a]\n{arms}\n')
    assert client(published).arm("u1") is None


def test_the_commands_and_batch_agree_with_the_client(tmp_path):
    target, file = tmp_path / "shop", tmp_path / "experiment.toml"
    publish(target, ROWS)
    with pytest.raises(indicator.IndicatorError, match="No experiment has run"):
        indicator.experiment_report(target)
    file.write_text(WINDOW.replace("short", '"<b>"'), encoding="utf-8")
    assert command("experiment", "start", target, file).returncode == 0
    assert command("batch", target, "--stored", "--out", tmp_path / "lists.csv").returncode == 0
    assert sum(sizes(target).values()) == 60
    shop, rows = client(target), pyarrow.csv.read_csv(tmp_path / "lists.csv").to_pylist()
    for user in USERS:
        listed = [(row["item"], row["arm"]) for row in rows if row["user"] == user]
        assert listed == [(item, shop.arm(user)) for item in ids(shop.recommend(user))]

    printed = json.loads(command("experiment", "report", target, "--json", "--out", tmp_path / "out").stdout)
    assert (printed["winner"], list(printed["arms"])) == (None, ["full", "<b>"])
    page = (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;" in page
    assert "<b>" not in page
    assert command("experiment", "stop", target).returncode == 0
    assert command("experiment", "report", target).stdout.startswith("The experiment cannot tell: 60 have")
