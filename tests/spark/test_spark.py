import json
import os
import sys
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet
import pyspark
import pytest
from shops import AWKWARD_IDS, START, client, command, ids, publish, same_model, shop_rows, table

import indicator
from indicator.settings import Settings
from indicator.spark.reading.log import read_log
from indicator.spark.shares import SparkShares
from indicator.targets.histories.everyone import stored_histories
from indicator.targets.target import open_target
from indicator.training.fit import fit
from indicator.workflows.train import read_locally, train_and_publish

JOB = Path(__file__).parents[2] / "jobs" / "train.py"
ROWS = shop_rows(actions=("purchase", "view"))
ROWS += [(user, item, START + 7, "purchase") for user in AWKWARD_IDS[:9] for item in AWKWARD_IDS]
SETTINGS = Settings().with_options(indicators=7, max_items_per_user=30, clusters=3, popular_days=20)


def spark_submit(*arguments):
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
    }
    quiet = ["--conf", "spark.ui.enabled=false"]
    return command(*quiet, *arguments, program="spark-submit", env=environment)


@pytest.fixture
def log(tmp_path):
    pyarrow.parquet.write_table(table(ROWS), tmp_path / "log.parquet")
    return str(tmp_path / "log.parquet")


@pytest.mark.parametrize(("partitions", "options"), [(1, {}), (2, {"plain": True}), (5, {"window_days": 60})])
def test_spark_gives_the_local_engines_model(spark, log, partitions, options):
    settings = SETTINGS.with_options(**options)
    engine = SparkShares.of(read_log(spark, [log], settings.input), {}, partitions).engine()
    assert same_model(fit(engine, settings), indicator.train(log, config=settings))


def test_spark_learns_from_orders_guests_and_variants_as_one_machine_does(spark, tmp_path):
    rows = [
        (None if int(user[1:]) % 4 == 0 else user, item, time + place, action, f"{user} {time}")
        for place, (user, item, time, action) in enumerate(shop_rows(actions=("purchase", "view")))
    ]
    path = str(tmp_path / "log.parquet")
    pyarrow.parquet.write_table(table(rows, ("user", "item", "time", "action", "order")), path)
    items = {row[1]: {"parent": f"{row[1][0]}{int(row[1][1]) // 2}", "title": row[1][0]} for row in rows}
    settings = Settings().with_options(group_by="parent")
    engine = SparkShares.of(read_log(spark, [path], settings.input), {}, 3).engine()
    local = fit(read_locally([path], settings, {}).engine(), settings, items=items)
    assert (len(local.items), local.manifest.placements) == (30, ("similar", "together"))
    assert same_model(fit(engine, settings, items=items), local)


def test_spark_gives_the_same_model_from_a_csv_with_no_times_and_fewer_users_than_partitions(spark, tmp_path):
    path = str(tmp_path / "log.csv")
    pyarrow.csv.write_csv(table(shop_rows(users=3), ("user", "item")), path)
    engine = SparkShares.of(read_log(spark, [path], Settings().input), {}, 4).engine()
    assert same_model(fit(engine, Settings()), indicator.train(path))


def test_the_model_is_the_same_when_executors_lose_their_files_of_the_log(spark, log):
    def lose_one_share(*_):
        for file in Path(os.environ["SPARK_LOCAL_DIRS"].split(",")[0]).glob("indicator/*/1*"):
            file.unlink()
            yield file.name

    settings = Settings().with_options(plain=True)
    engine = SparkShares.of(read_log(spark, [log], settings.input), {}, 2).engine()
    assert spark.sparkContext.parallelize([0], 1).flatMap(lose_one_share).collect()
    assert same_model(fit(engine, settings), indicator.train(log, config=settings))


def test_spark_learns_from_recorded_events_and_amendments_as_one_machine_does(spark, tmp_path):
    target, log = str(tmp_path / "shop"), str(tmp_path / "orders.parquet")
    orders = [(user, item, time, action, f"{user} {time}") for user, item, time, action in ROWS]
    guests = [
        (None, item, START, "purchase", f"guest {n}") for n in range(20) for item in ("a0", "f9", "unsold")
    ]
    pyarrow.parquet.write_table(table(orders + guests, ("user", "item", "time", "action", "order")), log)
    publish(target, ROWS)
    shop = client(target)
    shop.record([(f"new{n}", item) for n in range(50) for item in ("novelty", "c7")])
    shop.record([(user, item, action, time + 90) for user, item, time, action in ROWS[:200]])
    shop.record([(f"u{n}", "b1", "like") for n in range(30)])
    for number in range(0, 40, 2):
        shop.merge(f"u{number}", into=f"u{number + 1}")
    shop.retract(*ROWS[0][:2])
    shop.forget("u50")

    def on_spark(paths, settings, merged):
        return SparkShares.of(read_log(spark, paths, settings.input), merged, 3)

    opened, results = open_target(target), []
    for read in read_locally, on_spark:
        generation = train_and_publish(read, [log], target, SETTINGS, histories=None, items=None, force=False)
        results.append((opened.load(generation), dict(stored_histories(opened, generation))))
    (local_model, local_histories), (model, histories) = results
    assert "novelty" in model.items
    assert same_model(model, local_model)
    assert histories == local_histories


def test_the_job_with_separate_executors_publishes_the_same_model_and_histories(
    spark_environment, log, target
):
    cluster = ["--master", "local-cluster[2,1,1024]", "--conf", "spark.executor.memory=512m"]
    result = spark_submit(*cluster, JOB, log, "--to", target, "--indicators", 7)
    assert result.returncode == 0, result.stderr

    opened = open_target(target, timeout=30)
    assert same_model(opened.load(opened.index().generation), indicator.train(log, indicators=7))
    for user in AWKWARD_IDS[:9]:
        assert client(target).history(user) == {"purchase": sorted(AWKWARD_IDS)}


def test_the_real_log_goes_through_spark_into_solr(spark_environment, shared_data, solr_target):
    columns = ["--user-column", "CustomerID", "--item-column", "StockCode", "--time-column", "InvoiceDate"]
    source = shared_data / "online-retail.csv.gz"
    result = spark_submit(JOB, source, "--to", solr_target, *columns, "--value-column", "Quantity")
    assert result.returncode == 0, result.stderr
    assert "395,980" in result.stdout
    assert "135,080" in result.stdout

    wanted = ids(client(solr_target).recommend("17850", recent=20))
    printed = command("recommend", solr_target, "--user", "17850", "--recent", 20, "--json").stdout
    assert [hit["item"] for hit in json.loads(printed)] == wanted
    assert len(wanted) == 10


def test_a_mistake_ends_the_job_with_one_message(spark_environment, log, tmp_path):
    result = spark_submit(JOB, log, "--to", tmp_path / "shop", "--user-column", "who")
    assert result.returncode == 1
    assert "has no column 'who'" in result.stdout + result.stderr
    assert "Traceback" not in result.stdout + result.stderr
    assert not (tmp_path / "shop").exists()
