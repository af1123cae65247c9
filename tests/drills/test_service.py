"""Load on the service through ten publishes, a killed worker and, on Solr, a restart."""

import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

import httpx
import pytest
from services import serving, until
from shops import client, ids, shop_rows, table

import indicator
from indicator.targets.solr import local

pytestmark = pytest.mark.drill

USERS = [f"u{n}" for n in range(30)]
READERS, WRITERS, PAUSE = 3, 2, 0.01


class Exchange(NamedTuple):
    body: dict
    started: float
    ended: float
    response: httpx.Response | None
    """None if the connection broke."""

    def overlaps(self, start, end):
        return self.started < end and self.ended > start


@contextmanager
def load_on(service):
    """Yields the lists of reads and of writes, which grow until the block ends."""
    reads, writes, stop = [], [], threading.Event()

    def repeat(call, bodies, exchanges):
        for body in bodies:
            if stop.wait(PAUSE):
                return
            started, response = time.monotonic(), None
            try:
                response = service.post(call, **body)
            except httpx.TransportError:
                continue
            finally:
                exchanges.append(Exchange(body, started, time.monotonic(), response))

    def events_of(writer):
        return ({"user": f"writer {writer}, {n // 20}", "item": f"item {n}"} for n in count())

    with ThreadPoolExecutor(READERS + WRITERS) as pool:
        jobs = [pool.submit(repeat, "record", events_of(writer), writes) for writer in range(WRITERS)]
        for _ in range(READERS):
            jobs.append(pool.submit(repeat, "recommend", ({"user": USERS[n % 30]} for n in count()), reads))
        try:
            yield reads, writes
        finally:
            stop.set()
        for job in jobs:
            job.result()


def drill(target, scratch, restart=None):
    # The two models share no item, so a list that mixed one's histories with the other's index would show.
    logs = [table(shop_rows(seed=seed, prefix=f"{seed}-")) for seed in (0, 1)]
    models = [indicator.train(log) for log in logs]
    lists_of_model, right_lists, published = [], {}, []
    for number in 0, 1:
        indicator.publish(models[number], scratch / str(number), histories=logs[number])
        reference = client(scratch / str(number))
        lists_of_model.append({user: ids(reference.recommend(user)) for user in USERS})

    def publish(number):
        generation = indicator.publish(models[number], target, histories=logs[number], force=True)
        right_lists[generation.name] = lists_of_model[number]
        published.append((time.monotonic(), generation.name))

    def let_requests_pass():
        enough = len(reads) + 30
        until(lambda: len(reads) > enough)

    publish(0)
    killing = outage = (0, 0)
    with serving(target, workers=2) as service:
        until(lambda: len(service.workers()) == 2)
        with load_on(service) as (reads, writes):
            for step in range(1, 11):
                publish(step % 2)
                let_requests_pass()
                if step == 3:
                    started = time.monotonic()
                    os.kill(service.workers()[0], signal.SIGKILL)
                    let_requests_pass()
                    killing = started, time.monotonic()
                    until(lambda: len(service.workers()) == 3)
                if step == 6 and restart:
                    started = time.monotonic()
                    restart()
                    until(lambda: all(is_ok(one) for one in reads[-30:] + writes[-10:]))
                    outage = started, time.monotonic()

    for exchange in reads + writes:
        if exchange.response is None:
            assert exchange.overlaps(*killing)
        elif not is_ok(exchange):
            assert exchange.response.status_code == 503, exchange.response.text
            assert exchange.overlaps(*outage), exchange.response.text
    assert bool(restart) == any(one.response is not None and not is_ok(one) for one in reads)

    for read in filter(is_ok, reads):
        reply = read.response.json()
        assert [hit["item"] for hit in reply["hits"]] == right_lists[reply["generation"]][read.body["user"]]
        assert reply["generation"] >= max(name for moment, name in published if moment < read.started)

    acknowledged = {(write.body["user"], write.body["item"]) for write in filter(is_ok, writes)}
    stored = {(row["user"], row["item"]) for row in indicator.recorded(target).to_pylist()}
    assert len(acknowledged) > 50
    assert acknowledged <= stored


def is_ok(exchange):
    return exchange.response is not None and exchange.response.status_code == 200


def test_a_folder_fails_no_request_but_those_of_the_killed_worker(tmp_path):
    drill(tmp_path / "shop", tmp_path)


def test_solr_gives_503_only_while_it_restarts(tmp_path, solr_version):
    def restart():
        local.stop(port, home)
        local.start(port, home, version=solr_version)

    port, home = local.free_port(), tmp_path / "solr"
    url = local.start(port, home, version=solr_version)
    try:
        drill(f"{url}/shop", tmp_path, restart)
    finally:
        local.stop(port, home)
