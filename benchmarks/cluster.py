"""The Spark job beside a self-join in Spark SQL, and how both engines scale."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from pyspark.sql import SparkSession

from benchmarks import jobs
from benchmarks.timing import against, duration, fastest, gigabytes, in_a_new_process, row
from indicator.core.compiled import cores
from indicator.settings import Settings
from indicator.spark.shares import read_on_spark
from indicator.training.fit import fit

SELF_JOIN = """
WITH totals AS (SELECT item, count(*) AS n FROM owned GROUP BY item),
pairs AS (
    SELECT a.item AS item, b.item AS other, count(*) AS k
    FROM owned a JOIN owned b ON a.user = b.user AND a.item < b.item GROUP BY a.item, b.item
),
scored AS (
    SELECT /*+ BROADCAST(r, c) */ p.item, other, r.n AS r, c.n AS c, 2 * ({cells}) AS llr
    FROM pairs p JOIN totals r ON p.item = r.item JOIN totals c ON other = c.item
    WHERE k * {users} > r.n * c.n
),
mirrored AS (
    SELECT inline(array(
        named_struct('item', item, 'other', other, 'n', c, 'llr', llr),
        named_struct('item', other, 'other', item, 'n', r, 'llr', llr)
    )) FROM scored
)
SELECT item, other, llr FROM (
    SELECT *, row_number() OVER (PARTITION BY item ORDER BY llr DESC, n, other) AS place FROM mirrored
) WHERE place <= {k}
"""


def session():
    builder = SparkSession.builder.master(f"local[{cores()}]").config("spark.driver.memory", "8g")
    settings = {"ui.enabled": "false", "ui.showConsoleProgress": "false", "driver.bindAddress": "127.0.0.1"}
    settings |= {"driver.host": "127.0.0.1", "sql.shuffle.partitions": 4 * cores(), "log.level": "ERROR"}
    return builder.config(map={f"spark.{name}": value for name, value in settings.items()}).getOrCreate()


def self_join(spark, path):
    owned = spark.read.parquet(str(path)).select("user", "item").repartition("user").distinct().cache()
    owned.createOrReplaceTempView("owned")
    users = owned.select("user").distinct().count()
    added = ["k", "r.n - k", "c.n - k", f"{users} - r.n - c.n + k", str(users)]
    taken = ["r.n", f"{users} - r.n", "c.n", f"{users} - c.n"]
    terms = [
        f"{sign} ({x}) * ln(greatest({x}, 1))" for sign, part in (("+", added), ("-", taken)) for x in part
    ]
    scores = spark.sql(SELF_JOIN.format(cells=" ".join(terms), users=users, k=jobs.K)).toArrow()
    owned.unpersist()
    return scores["llr"].to_numpy()


def spark_job(log):
    """From Parquet to a plain model on the driver, in a session that is already up."""
    settings, found = Settings().with_options(plain=True), {}

    def ours():
        found["ours"] = (
            fit(read_on_spark(spark, [str(log.parquet)], settings, {}).engine(), settings)
            .scores["purchase"]
            .data
        )
        spark.catalog.clearCache()

    with session() as spark:
        times = fastest(2, ours=ours, peer=lambda: found.update(peer=self_join(spark, log.parquet)))
    np.testing.assert_allclose(np.sort(found["ours"]), np.sort(found["peer"]), atol=1e-6)
    against("Spark job", log.name, times["ours"], {"SQL self-join": times["peer"]})


def local_scale(log):
    """With the ranker and a catalogue."""
    seconds, peak = in_a_new_process(
        jobs.our_training, log.parquet, log.folder / "scaled", "--items", log.catalogue
    )
    row("`indicator train --items`", log.name, duration(seconds), gigabytes(peak))


def engines(log):
    """The whole job, from start-up to a published folder, on the same cores."""
    settings = [f"spark.pyspark.python={sys.executable}", "spark.ui.enabled=false"]
    submit = [Path(sys.executable).with_name("spark-submit"), f"--master=local[{cores()}]"]
    launchers = {
        "local": [Path(sys.executable).with_name("indicator"), "train"],
        "Spark": [
            *submit,
            *(f"--conf={one}" for one in settings),
            Path(__file__).parents[1] / "jobs" / "train.py",
        ],
    }
    for option in "--no-ranker", "--ranker":
        runs = {
            name: partial(
                subprocess.run,
                [*words, log.parquet, option, "--to", log.folder / name],
                check=True,
                capture_output=True,
            )
            for name, words in launchers.items()
        }
        local, spark = fastest(1, **runs).values()
        row(
            f"`indicator train {option}`; on Spark",
            log.name,
            duration(local),
            duration(spark),
            f"{spark / local:.1f}x the time",
        )
