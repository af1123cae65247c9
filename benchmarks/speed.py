"""Speed beside the peers, as Markdown rows.

python -m benchmarks.speed DATA_FOLDER [WORK ...] [--log NAME]
"""

import argparse
import inspect
import os
import sys
import warnings
from contextlib import nullcontext
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow.compute
import pyarrow.csv
import pyarrow.parquet

import indicator
from benchmarks import cluster, local, recorded, served
from benchmarks.logs import synthetic_log

SHAPES = {
    "dense": (10_000_000, 20_000, 50),
    "sparse": (10_000_000, 200_000, 12),
    "middling": (4_000_000, 100_000, 25),
    "regulars": (8_000_000, 45_000, 53),
    "10M events": (10_000_000, 100_000, 25),
    "10M events, 1M items": (10_000_000, 1_000_000, 25),
    "100M events": (100_000_000, 1_000_000, 25),
}
"""Synthetic logs: events, items, and events per user."""
USUAL = ("Online Retail", "dense", "sparse", "middling")
WORK = {
    "kernel": (local.kernel, USUAL),
    "training": (local.training, USUAL),
    "request": (local.request, USUAL),
    "batch": (local.batch, (*USUAL, "regulars")),
    "sweep": (local.sweep, ("Online Retail", "dense")),
    "evaluation": (local.evaluation, ("Online Retail", "middling")),
    "spark": (cluster.spark_job, ("Online Retail", "middling")),
    "solr-request": (served.request, ("middling", "sparse")),
    "solr-publishing": (served.publishing, ("Online Retail", "middling")),
    "other-calls": (served.other_calls, ("middling",)),
    "clusters": (served.clusters, ("sparse",)),
    "scale": (cluster.local_scale, ("10M events, 1M items", "100M events")),
    "engines": (cluster.engines, ("10M events",)),
    "recording": (recorded.recording, ("Online Retail",)),
}


class Log:
    """A log's files, each made when it is first needed."""

    def __init__(self, name, data, folder):
        self.name, self.data, self.folder = name, data, folder
        folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def parquet(self):
        if self.name not in SHAPES:
            return self.data / "online-retail.parquet"
        if not (path := self.folder / "log.parquet").exists():
            pyarrow.parquet.write_table(synthetic_log(*SHAPES[self.name]), path)
        return path

    @cached_property
    def csv(self):
        if not (path := self.folder / "log.csv").exists():
            pyarrow.csv.write_csv(pyarrow.parquet.read_table(self.parquet), path)
        return path

    @cached_property
    def catalogue(self):
        """Synthetic titles of four words, and a price."""
        items = pyarrow.compute.unique(pyarrow.parquet.read_table(self.parquet, columns=["item"])["item"])
        words = np.random.default_rng(0).zipf(1.2, (len(items), 4)) % 50_000
        titles = [" ".join(f"w{word}" for word in row) for row in words.tolist()]
        path = self.folder / "items.parquet"
        pyarrow.parquet.write_table(
            pyarrow.table({"item": items, "title": titles, "price": words[:, 0] % 97}), path
        )
        return path

    @cached_property
    def model(self):
        return indicator.train(self.parquet)

    @cached_property
    def target(self):
        indicator.publish(self.model, self.folder / "shop", force=True)
        return self.folder / "shop"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with online-retail.parquet")
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(WORK)}; the default is all")
    parser.add_argument("--log", action="append", choices=["Online Retail", *SHAPES])
    parser.add_argument(
        "--keep", type=Path, help="a folder in which the synthetic logs stay for the next run"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    with nullcontext(arguments.keep) if arguments.keep else TemporaryDirectory() as folder:
        logs = {name: Log(name, arguments.data, Path(folder, name)) for name in (*SHAPES, "Online Retail")}
        for work in arguments.work or WORK:
            measure, usual = WORK[work]
            for name in arguments.log or usual:
                if "solr" not in inspect.signature(measure).parameters:
                    measure(logs[name])
                    continue
                with TemporaryDirectory() as home, served.local_solr(Path(home)) as solr:
                    measure(logs[name], solr)


if __name__ == "__main__":
    main()
