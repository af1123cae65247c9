"""Read a log through Spark, by the same rules as the local reader.

One job runs the rules for cells on Arrow batches, caches the rows and collects a small report per file
and task. The steps of `reading.cleaning` follow in SQL, each only if the reports show a need for it.
"""

import pickle
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce

import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema

from indicator.core.vocabulary import DAY
from indicator.reading.cleaning import LEAST_SHARE, SALES, has_quantities, no_events, placeholders, usual_days
from indicator.reading.rows import SheetPlan, Tally, start_reading
from indicator.reading.rules import read_ids
from indicator.settings import InputSettings
from indicator.spark.reading.executor import OUTPUT, Report, filled_output, read_task
from indicator.spark.reading.files import explained
from indicator.spark.reading.scans import Scan, plan_scans


@dataclass(frozen=True)
class SparkLog:
    """A validated log that stays on the cluster."""

    frame: DataFrame
    """user, item and action as strings, and time as a long. A log with orders also has `order`, as in
    Events, and `guest`, which marks the rows of `Events.guests`."""
    timed: bool
    """Whether time is microseconds since 1970 UTC. If not, it rises with the row and stays below 2**50."""
    left_out: Mapping[str, int]
    """How many rows were left out, by reason."""
    events: int


def read_log(spark: SparkSession, paths: Sequence[str], settings: InputSettings) -> SparkLog:
    """Read CSV (also .gz), JSON Lines and Parquet from files, folders and globs, or the result of a query."""
    with explained("--sql" if settings.sql else ", ".join(map(repr, paths))):
        scans, uris = plan_scans(spark, paths, settings)
        by_uri = {uri: plan for scan in scans for uri, plan in scan.plans.items()}
        plans = [by_uri[uri] for uri in uris]
        rows, report = _read(
            scans, {uri: number for number, uri in enumerate(uris)}, plans, start_reading(plans)
        )
        report.tally.check(plans)
        for role in "user", "item":
            rows = _settle_ids(rows, role, plans, report)
        return _clean(rows, plans, report)


def _read(
    scans: Sequence[Scan], numbers: Mapping[str, int], plans: Sequence[SheetPlan], empty: Tally
) -> tuple[DataFrame, Report]:
    frames, schema = [], filled_output(plans)
    for scan in scans:
        numbered = {uri: (numbers[uri], plan) for uri, plan in scan.plans.items()}
        task = partial(read_task, numbered, len(plans), schema, empty)
        frames.append(scan.frame.mapInArrow(task, from_arrow_schema(schema)))
    cached = _cached(reduce(lambda one, other: one.union(other), frames))
    total = Report(empty.fresh())
    for number, pickled in sorted(cached.where("report IS NOT NULL").select("file", "report").collect()):
        report = pickle.loads(pickled)
        if report.error:
            cached.unpersist()
            raise report.error
        total.tally.add(report.tally, plans[number])
        total.findings.update(report.findings)
        total.usual_forms |= report.usual_forms
    if total.tally.chose_wrongly:
        cached.unpersist()
        return _read(scans, numbers, plans, total.tally.fresh())
    absent = (column for column in from_arrow_schema(OUTPUT) if column.name not in schema.names)
    nulls = {column.name: sql.lit(None).cast(column.dataType) for column in absent}
    return cached.where("report IS NULL").withColumns(nulls), total


def _cached(frame: DataFrame) -> DataFrame:
    """Without Spark's search for an encoding of each column, which takes longer than the reading."""
    settings, name = frame.sparkSession.conf, "spark.sql.inMemoryColumnarStorage.compressed"
    before = settings.get(name)
    settings.set(name, False)
    try:
        return frame.persist(StorageLevel.DISK_ONLY)
    finally:
        settings.set(name, str(before))


def _settle_ids(rows: DataFrame, role: str, plans: Sequence[SheetPlan], report: Report) -> DataFrame:
    """The rules that need all of a role's ids."""
    if report.findings[f"{role} with zeros"]:
        spellings = sql.sort_array(sql.collect_set(sql.coalesce(f"{role}_as_written", role))).alias(
            "spellings"
        )
        by_id = rows.dropna(subset=role).groupBy("file", role).agg(spellings)
        for number, _, merged in by_id.where("size(spellings) > 1").take(1):
            with plans[number].blame(role):
                read_ids(pa.array(merged), exact=False)
    if report.findings[f"{role} like nobody"] >= max(1, LEAST_SHARE[role] * report.findings[role]):
        commonest = rows.dropna(subset=role).groupBy(role).count().sort(sql.desc("count")).take(5)
        nobody = placeholders(
            role, [(name, count) for name, count in commonest], report.findings[role], plans[0]
        )
        rows = rows.withColumn(role, sql.when(~sql.col(role).isin(nobody), sql.col(role)))
    if report.usual_forms:
        forms = rows.sparkSession.createDataFrame(
            list(report.usual_forms.items()), f"{role} string, usual string"
        )
        twice = forms.join(rows.select(sql.col(role).alias("usual")), "usual", "left_semi")
        rows = rows.join(twice, role, "left").withColumn(role, sql.coalesce("usual", role)).drop("usual")
    return rows


def _clean(rows: DataFrame, plans: Sequence[SheetPlan], report: Report) -> SparkLog:
    timed, has_orders = "time" in plans[0].roles, any("order" in plan.roles for plan in plans)
    rows = rows.fillna({"order": 0, "value": 1})
    if has_orders and report.findings["gaps"]:
        rows = _fill_orders(rows, ["user", "cancelled", *["time"] * timed])
    first, last = usual_days(report.tally.days)
    faults = {f"no {role}": f"{role} IS NULL" for role in ("user", "item", "action", "time")}
    faults |= {"value of 0 or less": "value <= 0", "cancelled": "cancelled <=> 1"}
    if timed:
        faults["stray date"] = f"time < {first * DAY} OR time >= {(last + 1) * DAY}"
    if has_quantities(plans) and report.findings["returns"]:
        is_sale = "true" if len(report.tally.actions) == 1 else f"action RLIKE '{SALES}'"
        sales = rows.where(f"{is_sale} AND {_free_of(faults, but='value of 0 or less')}")
        rows = rows.join(_last_returns(sales), ["user", "item"], "left")
        faults["returned"] = f"{is_sale} AND (time <= returned_at) <=> true"
    cases = " ".join(f"WHEN {test} THEN '{reason}'" for reason, test in faults.items())
    rows = rows.withColumn("fault", sql.expr(f"CASE {cases} END"))
    counts: Counter[str | None] = Counter(dict(rows.groupBy("fault").count().collect()))
    left_out = report.tally.left_out + Counter({reason: counts[reason] for reason in faults})
    if not counts[None]:
        raise no_events(plans, left_out)
    columns = ["coalesce(user, string(`order`)) AS user", "item", "action", "time"]
    columns += ["`order`", "user IS NULL AS guest"] * has_orders
    kept = rows.where(f"fault IS NULL OR `order` != 0 AND {_free_of(faults, but='no user')}")
    return SparkLog(kept.selectExpr(*columns), timed, dict(left_out), counts[None])


def _free_of(faults: Mapping[str, str], *, but: str) -> str:
    return " AND ".join(f"NOT ({test})" for reason, test in faults.items() if reason != but)


def _fill_orders(rows: DataFrame, roles: Sequence[str]) -> DataFrame:
    agree = " AND ".join(f"min({role}) <=> max({role})" for role in roles)
    known = [sql.max(role).alias(f"known_{role}") for role in roles]
    orders = rows.where("`order` != 0").groupBy("order").agg(sql.expr(agree).alias("agree"), *known)
    filled = {role: sql.coalesce(role, f"known_{role}") for role in roles}
    return rows.join(orders.where("agree"), "order", "left").withColumns(filled)


def _last_returns(sales: DataFrame) -> DataFrame:
    """When each user last had none of an item after a return."""
    pair = ["user", "item"]
    moments = sales.join(sales.where("value < 0").select(*pair), pair, "left_semi").where("value != 0")
    held = sql.round(sql.sum("value").over(Window.partitionBy(*pair).orderBy("time")), 6)
    lowest = sql.max(sql.struct((-sql.col("held")).alias("short"), "time")).alias("lowest")
    found = moments.withColumn("held", held).groupBy(*pair).agg(lowest).where("lowest.short >= 0")
    return found.select(*pair, sql.col("lowest.time").alias("returned_at"))
