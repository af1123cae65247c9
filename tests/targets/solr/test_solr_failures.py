"""Servers that misbehave, played by a small HTTP server on loopback."""

import base64
import json
import pickle
import re
import socket
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from urllib.parse import parse_qs

import pytest
import trustme
import urllib3
from hypothesis import given
from hypothesis import strategies as st
from shops import client, publish, shop_rows

import indicator
from indicator.targets.solr import session
from indicator.targets.solr.http import Solr, _form


@pytest.fixture(autouse=True)
def short_retries(monkeypatch):
    monkeypatch.setattr(session, "RETRY_SHARE", 0.01)


@contextmanager
def serving(answer, tls=None):
    """`answer` maps a path, body and headers to a status and JSON, or to None to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if reply := answer(self.path, body, self.headers):
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}/solr"
        server.shutdown()


def forwarded(solr, path, body, headers):
    url = solr.removesuffix("/solr") + path
    kind = headers["Content-Type"]
    response = urllib3.request(
        "POST" if kind else "GET", url, body=body, headers={"Content-Type": kind or ""}, timeout=60
    )
    return response.status, response.json() if "json" in response.headers["Content-Type"] else "<html>"


def test_a_solr_that_is_down_is_named():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(indicator.UnavailableError, match="cannot be reached"):
            indicator.Recommender(f"http://127.0.0.1:{unused.getsockname()[1]}/solr/shop").recommend("u")


def test_a_slow_solr_raises_and_is_asked_once():
    asked = []
    with serving(lambda path, *_: asked.append(path) or time.sleep(1)) as url:
        shop = indicator.Recommender(f"{url}/shop", timeout=0.2)
        with pytest.raises(indicator.UnavailableError, match=r"did not answer within 0\.2 s"):
            shop.recommend("u")
    assert len(asked) == 1


@pytest.mark.parametrize(
    ("path", "reply"),
    [
        ("/get", (503, {"error": {"msg": "no servers hosting shard"}})),
        ("/get", (404, "<html>")),
        ("/get", None),
        ("/select", (200, {"responseHeader": {"partialResults": True}, "response": {"docs": []}})),
        ("/select", (200, {"response": {"docs": []}})),
    ],
)
def test_a_failure_never_passes_as_an_empty_history_or_a_shorter_list(solr, solr_target, path, reply):
    publish(solr_target, shop_rows())
    failing = []

    def answer(asked, body, headers):
        return reply if failing and asked.endswith(path) else forwarded(solr, asked, body, headers)

    with serving(answer) as url:
        shop = indicator.Recommender(solr_target.replace(solr, url), timeout=30)
        assert shop.recommend("u0")[0].source == "indicators"
        failing.append(True)
        with pytest.raises(indicator.UnavailableError):
            shop.recommend("u0")


def test_a_starting_solr_is_used_only_once_it_has_loaded_its_core_and_replayed_its_log(solr, solr_target):
    stages = ["loading", "replaying"]

    def starting(path, body, headers):
        if "/health" in path:
            return 503, {"error": {"msg": "1 out of 4 replicas are currently initializing or recovering"}}
        if "loading" in stages and path.endswith("/cores"):
            return 200, {"status": {}}
        if "loading" in stages and "__live" in path:
            return 503, {"error": {"msg": "SolrCore is loading"}}
        if "replaying" in stages and "Commit" in path:
            return 200, {}
        return forwarded(solr, path, body, headers)

    publish(solr_target, shop_rows())
    client(solr_target).record("new", "a0")
    with serving(starting) as url:
        shop = client(solr_target.replace(solr, url))
        for message in "is loading", "still starting":
            for call in lambda: shop.recommend("new"), lambda: shop.record("new", "b0"):
                with pytest.raises(indicator.UnavailableError, match=message):
                    call()
            stages.pop(0)
        assert shop.history("new") == {"purchase": ["a0"]}


def test_a_passed_history_takes_one_round_trip(solr, solr_target):
    publish(solr_target, shop_rows())
    asked = []
    with serving(lambda *request: asked.append(request) or forwarded(solr, *request)) as url:
        shop = indicator.Recommender(solr_target.replace(solr, url), timeout=30)
        shop.recommend(history=["a0"])
        asked.clear()
        assert len(shop.recommend(history=["b0", "c1"])) == 10
    assert len(asked) == 1


def test_a_read_is_sent_again_after_a_broken_connection_and_a_write_is_not():
    asked = []
    with serving(lambda path, *_: asked.append(path.partition("?")[0])) as url:
        for request, path in (Solr(url, 5).read, "select"), (Solr(url, 5).write, "update"):
            with pytest.raises(indicator.UnavailableError, match="broke off"):
                request(path, {})
    assert asked == ["/solr/select", "/solr/select", "/solr/update"]


@pytest.mark.parametrize(
    ("version", "mode", "message"),
    [
        ("9.8.1", "solrcloud", "is version 9.8.1; indicator needs SolrCloud 9.9"),
        ("9.10.0", "std", "runs standalone"),
    ],
)
def test_an_older_or_standalone_solr_is_told_what_is_needed(version, mode, message):
    system = {"lucene": {"solr-spec-version": version}, "mode": mode}
    with serving(lambda *_: (200, system)) as url, pytest.raises(indicator.IndicatorError, match=message):
        publish(f"{url}/shop", shop_rows())


def test_credentials_come_from_the_environment_and_go_only_to_a_trusted_server(monkeypatch, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("INDICATOR_SOLR_USER", "ann")
    monkeypatch.setenv("INDICATOR_SOLR_PASSWORD", "s3cret")
    received = []
    with serving(lambda _, __, headers: received.append(headers["Authorization"]) or (401, {}), tls) as url:
        with pytest.raises(indicator.UnavailableError, match="INDICATOR_SOLR_CA_FILE"):
            indicator.status(f"{url}/shop")
        assert received == []
        monkeypatch.setenv("INDICATOR_SOLR_CA_FILE", str(tmp_path / "ca.pem"))
        with pytest.raises(indicator.IndicatorError, match="denied access to /shop/select") as denied:
            indicator.status(f"{url}/shop")
    token = base64.b64encode(b"ann:s3cret")
    assert received == [f"Basic {token.decode()}"]
    assert "s3cret" not in str(denied.value)
    assert token not in pickle.dumps(Solr(url, 1))


@pytest.mark.parametrize(
    "url", ["http://ann:s3cret@127.0.0.1:1/solr/shop", "ann:s3cret@localhost:8983/solr/shop"]
)
def test_a_password_in_the_url_is_refused_and_not_repeated(url):
    with pytest.raises(indicator.IndicatorError) as refused:
        indicator.Recommender(url)
    assert "s3cret" not in str(refused.value)


def test_a_publish_survives_a_solr_that_turns_away_each_kind_of_request_once(solr, solr_target):
    statuses, seen = cycle([429, 502, 503, 504]), set()

    def answer(path, body, headers):
        kind = re.sub(r"&name=.*", "", path)
        if kind in seen or "/health" in path:
            return forwarded(solr, path, body, headers)
        seen.add(kind)
        return 429 if "action=CREATE&" in path or path.endswith("=CREATE") else next(statuses), {}

    with serving(answer) as url:
        publish(solr_target.replace(solr, url), shop_rows())
    assert any("_data/update" in kind for kind in seen)
    assert client(solr_target).recommend("u0")[0].source != "backfill"


@pytest.mark.parametrize(("status", "may_pass"), [(400, False), (413, False), (429, True), (503, True)])
def test_only_an_error_that_may_pass_is_retried_and_called_unavailable(status, may_pass):
    asked = []
    with (
        serving(lambda *_: asked.append(1) or (status, {"error": {"msg": "no"}})) as url,
        pytest.raises(indicator.IndicatorError, match=f"/shop/select with HTTP {status}: 'no'") as raised,
    ):
        Solr(url, 100).read("shop/select", {})
    assert (isinstance(raised.value, indicator.UnavailableError), len(asked) > 1) == (may_pass, may_pass)


def test_a_new_client_of_a_solr_that_is_loading_its_cores_is_not_told_to_train(solr, solr_target):
    def loading(path, body, headers):
        return forwarded(solr, path, body, headers) if "/admin/" in path else (404, "<html>")

    client(solr_target).update_items([{"item": "a0"}])
    with serving(loading) as url, pytest.raises(indicator.UnavailableError, match="may be starting"):
        client(solr_target.replace(solr, url)).recommend()


@pytest.mark.parametrize(
    "start", [b"HTTP/1.1 200 OK\r\nX: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\n"]
)
@pytest.mark.parametrize("method", ["read", "write"])
def test_a_reply_that_trickles_meets_the_deadline(start, method):
    def trickle(server):
        with server.accept()[0] as connection, suppress(OSError):
            connection.sendall(start)
            for _ in range(200):
                time.sleep(0.02)
                connection.sendall(b" ")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, args=[server], daemon=True).start()
        solr = Solr(f"http://127.0.0.1:{server.getsockname()[1]}/solr", 0.3)
        with pytest.raises(indicator.UnavailableError, match=r"did not answer within 0\.3 s"):
            getattr(solr, method)("shop/select", {})


def test_a_solr_behind_a_proxy_and_with_no_path_works(solr, solr_target, monkeypatch):
    def proxy(url, body, headers):
        return forwarded(solr, url.replace(behind, "/solr"), body, headers)

    with socket.socket() as unused, serving(proxy) as url:
        unused.bind(("127.0.0.1", 0))
        behind = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with monkeypatch.context() as patch:
            patch.setenv("http_proxy", url.removesuffix("/solr"))
            patch.setenv("no_proxy", "")
            shop = client(solr_target.replace(solr, behind))
        shop.update_items([{"item": "a0"}])
        assert [hit.item for hit in shop.recommend()] == ["a0"]


@given(st.dictionaries(st.from_regex(r"[a-z.]+", fullmatch=True), st.lists(st.text(min_size=1), min_size=1)))
def test_a_form_is_read_back_as_it_was_given(parameters):
    assert parse_qs(_form(parameters).decode()) == parameters
