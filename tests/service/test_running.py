"""Workers, metrics, waiting, overload and stopping. A held lock or a held Solr stands for a slow one."""

import asyncio
import json
import socket
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from socketserver import BaseRequestHandler, ThreadingTCPServer

import httpx
import pytest
from services import serving, until
from shops import client, ids, publish, shop_rows

import indicator
from indicator.service import api
from indicator.service.calls import CALLS
from indicator.service.pools import Pool
from indicator.service.refusals import Refusal
from indicator.service.shop import Shop

ROWS = shop_rows()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target = tmp_path_factory.mktemp("running") / "shop"
    publish(target, ROWS, ranker=False)
    return target


@pytest.fixture(scope="module")
def service(folder):
    with serving(folder) as running:
        yield running


def sent(service, call, **body):
    """A connection whose request is on its way."""
    connection = HTTPConnection("127.0.0.1", service.port, timeout=120)
    connection.request("POST", f"/v1/{call}", json.dumps(body))
    return connection


def status_of(connection):
    with closing(connection):
        return connection.getresponse().status


@contextmanager
def locked(path, kind):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute(f"BEGIN {kind}")
        yield


def test_a_write_that_waits_stalls_no_read(service, folder):
    with locked(folder / "live.sqlite", "IMMEDIATE"):
        writes = [sent(service, "record", user=f"w{n}", item="a0") for n in range(40)]
        assert len(service.call("recommend", user="u1")["hits"]) == 10
        assert service.call("history", user="w0") == {}
    assert list(map(status_of, writes)) == [200] * 40


def test_a_list_that_waits_stalls_no_other(service, folder):
    with locked(folder / "live.sqlite", "EXCLUSIVE"):
        waiting = sent(service, "recommend", user="u1")
        assert service.http.get("/health").status_code == 200
        assert len(service.call("recommend", history=["a0"])["hits"]) == 10
    assert status_of(waiting) == 200


def test_reads_go_on_while_another_thread_of_the_process_writes(folder):
    def edit(key, document):
        assert other.submit(shop.recommend, "u1").result(timeout=60) == before
        return document

    shop = client(folder)
    before = shop.recommend("u1")
    with ThreadPoolExecutor(1) as other:
        shop._target.live.change(["any"], edit)


def test_large_requests_past_the_bound_are_shed_and_small_ones_go_on(service, folder):
    before = service.metric("indicator_errors_total", status="503")
    with locked(folder / "live.sqlite", "EXCLUSIVE"):
        large = [sent(service, "recommend", user="u1", k=10_000) for _ in range(70)]
        until(lambda: service.metric("indicator_errors_total", status="503") == before + 6)
        assert service.post("recommend", k=10_000).headers["Retry-After"] == "1"
        assert len(service.call("recommend", history=["a0"])["hits"]) == 10
    assert sorted(map(status_of, large)) == [200] * 64 + [503] * 6


def test_work_that_has_waited_too_long_is_not_started():
    async def both():
        pool = Pool(threads=1, places=2, patience=0.5)
        return await asyncio.gather(pool.run(lambda: time.sleep(0.6)), pool.run(list), return_exceptions=True)

    first, second = asyncio.run(both())
    assert (first, second.status) == (None, 503)


def outcomes(folder, *turns):
    """Each turn's bodies arrive together. The statuses that they get."""
    shop = Shop(str(folder), timeout=30)
    shop.probe()
    calls = api.Api(shop)

    async def status(body):
        async def receive():
            return {"type": "http.request", "body": body}

        try:
            await calls.result(CALLS["/v1/recommend"], {}, receive)
        except Refusal as refusal:
            return refusal.status
        return 200

    async def in_turn():
        return [await asyncio.gather(*map(status, bodies)) for bodies in turns]

    return asyncio.run(in_turn())


def test_the_event_loops_queue_is_bounded(folder):
    assert outcomes(folder, [b"{}"] * 1_002, [b"{}"]) == [[200] * 1_000 + [503] * 2, [200]]


def test_the_bodies_that_a_worker_holds_are_bounded(folder, monkeypatch):
    run = Pool.run

    async def once_the_others_have_arrived(pool, work):
        await asyncio.sleep(0)  # or a quick thread frees its body before the next one comes
        return await run(pool, work)

    monkeypatch.setattr(Pool, "run", once_the_others_have_arrived)
    large = b"{}".ljust(15 * 2**20)
    assert outcomes(folder, [large] * 5 + [b"{}"], [large]) == [[200] * 4 + [503, 200], [200]]


def test_metrics_add_up_over_workers_and_lists_follow_a_publish_and_a_rollback(tmp_path):
    def first_hit(_):
        reply = httpx.post(
            f"{service.url}/v1/recommend", json={"k": 2}, trust_env=False, verify=False, timeout=60
        )
        return reply.json()["hits"][0]["item"]

    publish(target := tmp_path / "shop", ROWS, ranker=False)
    best_seller = client(target).recommend()[0].item
    with serving(target, workers=2) as service, ThreadPoolExecutor(8) as pool:
        until(lambda: len(service.workers()) == 2)
        publish(target, shop_rows(prefix="new-"), ranker=False, force=True)
        assert set(pool.map(first_hit, range(50))) == {f"new-{best_seller}"}
        generation = indicator.rollback(target)
        assert set(pool.map(first_hit, range(50))) == {best_seller}
        service.call("recommend", history=["a0"], k=5)
        service.call("record", user="ann", item=["a0", "a1", "a2"])
        service.post("record", user="ann", item="a0", value=-1)

        assert service.http.get("/health").json() == {"status": "ok", "generation": generation.name}
        assert service.metric("indicator_requests_total", call="recommend", status="200") == 101
        assert service.metric("indicator_request_duration_seconds_bucket", le="+Inf") == 103
        assert service.metric("indicator_request_duration_seconds_sum") > 0
        assert service.metric("indicator_errors_total") == 1
        assert service.metric("indicator_backfill_share") == pytest.approx(200 / 205)
        assert service.metric("indicator_recorded_events_total") == 3
        for name, since in ("model", generation.published.timestamp()), ("data", max(row[2] for row in ROWS)):
            earliest = time.time() - since
            assert earliest <= service.metric(f"indicator_{name}_age_seconds") <= time.time() - since


def is_refused(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) != 0


def test_sigterm_lets_a_request_finish(folder):
    with serving(folder) as service:
        with locked(folder / "live.sqlite", "IMMEDIATE"):
            idle = socket.create_connection(("127.0.0.1", service.port), timeout=60)
            write = sent(service, "record", user="last", item="a0")
            assert status_of(sent(service, "recommend")) == 200  # so the two before it were accepted
            service.process.terminate()
            with idle:
                assert idle.recv(1) == b""  # the worker has begun to stop
        assert status_of(write) == 200
        assert service.process.wait(60) == 0
    assert client(folder).history("last") == {"purchase": ["a0"]}


def test_a_new_shop_can_record_first_and_workers_stop_with_a_killed_parent(tmp_path):
    with serving(tmp_path / "new") as service:
        assert [service.http.get("/health").status_code, service.post("recommend").status_code] == [503, 503]
        assert "No model is published" in service.log()
        service.call("record", user="ann", item="a0")
        publish(tmp_path / "new", ROWS, ranker=False)
        until(lambda: service.http.get("/health").status_code == 200)
        assert service.call("recommend", user="ann", k=1)["hits"][0]["item"].startswith("a")
        service.process.kill()
        until(lambda: is_refused(service.port))


@contextmanager
def relay_to(url):
    """The same target on another port, and an event that holds its traffic while it is clear."""
    flowing, address = threading.Event(), httpx.URL(url)

    def copy(source, sink):
        with suppress(OSError):
            while (data := source.recv(65_536)) and flowing.wait():
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Relay(BaseRequestHandler):
        def handle(self):
            with socket.create_connection((address.host, address.port)) as solr:
                threading.Thread(target=copy, args=[solr, self.request], daemon=True).start()
                copy(self.request, solr)

    with ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads = True
        flowing.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield str(address.copy_with(host="127.0.0.1", port=server.server_address[1])), flowing
        finally:
            flowing.set()
            server.shutdown()


def test_a_solr_that_does_not_answer_gives_503_and_stalls_nothing_else(solr_target):
    publish(solr_target, ROWS, ranker=False)
    with relay_to(solr_target) as (url, flowing), serving(url, timeout=3) as service:
        until(lambda: service.http.get("/health").status_code == 200)
        flowing.clear()
        waiting = [sent(service, "recommend", user=f"u{n}") for n in range(3)]
        # This is answered first: no list has been counted yet.
        assert service.metric("indicator_requests_total") == 0
        for response in (connection.getresponse() for connection in waiting):
            assert (response.status, response.headers["Retry-After"]) == (503, "1")
        until(lambda: service.http.get("/health").status_code == 503)
        assert service.metric("indicator_target_up") == 0
        flowing.set()
        until(lambda: service.http.get("/health").status_code == 200)
        hits = service.call("recommend", user="u1")["hits"]
        assert [hit["item"] for hit in hits] == ids(client(solr_target).recommend("u1"))
