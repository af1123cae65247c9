"""What a running experiment adds to the request of a user who has entered it, on a synthetic log.

python -m benchmarks.experiments
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import indicator
from benchmarks.logs import synthetic_log
from benchmarks.served import local_solr
from benchmarks.timing import duration, latencies, row

USERS, ROUNDS = 500, 6
EQUAL_ARMS = 'name = "cost"\n[arms.a]\nrecent = "all"\n[arms.b]\nrecent = "all"\n'
"""Both arms give the usual lists, so that the experiment is the only difference."""


def compare(kind, home, events, model, file):
    for name in "without", "within":
        indicator.publish(model, f"{home}/{name}", histories=events)
    indicator.start_experiment(f"{home}/within", file)
    shops = {name: indicator.Recommender(f"{home}/{name}").recommend for name in ("without", "within")}
    users = events["user"].unique()[:USERS].to_pylist()
    first = latencies(users, **shops)
    time.sleep(3)  # a client checks files that have only just changed more closely
    later = latencies(users * ROUNDS, **shops)
    without, within = later["without"][0], later["within"][0]
    row(
        kind,
        duration(without),
        duration(within),
        f"{within / without - 1:+.0%}",
        duration(first["within"][0]),
    )


def main():
    events = synthetic_log(200_000, 10_000, 25)
    model = indicator.train(events)
    row("Target", "No experiment, p50", "Entered user, p50", "Change", "First list, p50")
    row(*["---"] * 5)
    with TemporaryDirectory() as folder:
        file = Path(folder, "experiment.toml")
        file.write_text(EQUAL_ARMS, encoding="utf-8")
        compare("Folder", folder, events, model, file)
        with local_solr(Path(folder)) as solr:
            compare("Solr", solr, events, model, file)


if __name__ == "__main__":
    main()
