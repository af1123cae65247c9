"""Keys, and what a web page in the user's browser cannot do."""

import os

import pytest
from services import KEYS, READ_KEY, WRITE_KEY, bearer, serving
from shops import client, command, publish, shop_rows

from indicator.errors import NoModelError, RejectedError, UnavailableError
from indicator.service.access import Access
from indicator.service.refusals import Refusal, refusal_for

READS = ["recommend", "similar", "together", "buy-again", "rank", "search-boost", "properties", "arm"]
GUARDED = ["history", "record", "retract", "merge", "forget", "hide", "show", "update-item", "update-items"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target = tmp_path_factory.mktemp("access") / "shop"
    publish(target, shop_rows(), ranker=False)
    return target


@pytest.fixture(scope="module")
def keyless(folder):
    with serving(folder) as service:
        yield service


@pytest.fixture(scope="module")
def keyed(folder):
    with serving(folder, keys=KEYS) as service:
        yield service


@pytest.mark.parametrize("call", READS + GUARDED)
def test_each_call_needs_its_key(keyed, call):
    sent = [{}, bearer("wrong"), {"Authorization": "Bearer"}, bearer(READ_KEY), bearer(WRITE_KEY)]
    # The 400 for the unknown field shows that the call got past the keys.
    statuses = [keyed.http.post(f"/v1/{call}", json={"x": 1}, headers=one).status_code for one in sent]
    assert statuses == [401, 401, 401, 400 if call in READS else 403, 400]


def test_the_console_needs_the_write_key_and_no_call_takes_it_as_a_password(keyed):
    assert keyed.http.get("/").headers["WWW-Authenticate"].startswith("Basic")
    for key, status in (READ_KEY, 401), ("", 401), (WRITE_KEY, 200):
        assert keyed.http.get("/?user=u1", auth=("ann", key)).status_code == status
    assert keyed.http.get("/", headers=bearer(WRITE_KEY)).status_code == 200
    assert keyed.http.get("/", headers={"Authorization": "Basic a"}).status_code == 401
    assert keyed.http.post("/v1/history", json={"user": "u1"}, auth=("ann", WRITE_KEY)).status_code == 401


def test_a_key_that_is_not_set_matches_nothing():
    for sent in {}, {b"authorization": b"Bearer "}, {b"authorization": b"Bearer r"}:
        with pytest.raises(Refusal):
            Access(read_key=b"r", write_key=b"").check_call(sent, needs_write_key=True)
        with pytest.raises(Refusal):
            Access(read_key=b"r", write_key=b"").check_console(sent)
        with pytest.raises(Refusal):
            Access(read_key=b"", write_key=b"w").check_call(sent, needs_write_key=False)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "pages.example"},
        {"Host": "localhost.pages.example:8080"},
        {"Host": "pages.example", "Origin": "http://pages.example"},
        {"Origin": "https://pages.example"},
        {"Origin": "http://127.0.0.1:3000"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
        {"X-Forwarded-For": "192.0.2.1"},
    ],
)
def test_with_no_keys_only_this_machine_is_answered(keyless, folder, headers):
    responses = [
        keyless.http.post("/v1/forget", json={"user": "u1"}, headers=headers),
        keyless.http.options("/v1/forget", headers=headers),
        keyless.http.get("/?user=u1", headers=headers),
        keyless.http.get("/metrics", headers=headers),
    ]
    assert [response.status_code for response in responses] == [403] * 4
    assert not any("access-control" in name for response in responses for name in response.headers)
    assert client(folder).history("u1")


def test_a_web_form_cannot_pass_its_text_as_json(keyless):
    response = keyless.http.post(
        "/v1/forget", content='{"user": "u1"}', headers={"Content-Type": "text/plain"}
    )
    assert response.status_code == 415


def test_loopback_has_several_names_and_a_link_may_lead_to_the_console(keyless):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    for headers in {"Host": "localhost:8080"}, {"Host": "[::1]:8080"}, {"Origin": keyless.url}, link:
        assert keyless.http.get("/", headers=headers).status_code == 200


def test_with_keys_any_host_is_answered_but_no_other_site(keyed):
    proxied = bearer(READ_KEY) | {"Host": "lists.shop.example", "X-Forwarded-For": "192.0.2.1"}
    assert keyed.http.post("/v1/recommend", json={}, headers=proxied).status_code == 200
    crossing = proxied | {"Origin": "https://shop.example"}
    assert keyed.http.post("/v1/recommend", json={}, headers=crossing).status_code == 403


def test_keys_and_user_ids_stay_out_of_the_log_and_the_metrics(keyed):
    user = "ann.private"
    keyed.call("record", user=user, item="a0")
    keyed.post("recommend", user=user, k=0)
    keyed.http.get(f"/?user={user}", headers=bearer(WRITE_KEY))
    keyed.http.get(f"/{user}", headers=bearer(READ_KEY))
    shown = keyed.log() + keyed.http.get("/metrics").text
    assert "Serving generation" in shown
    assert "indicator_requests_total" in shown
    assert [secret for secret in (user, READ_KEY, WRITE_KEY) if secret in shown] == []


def test_an_unexpected_error_is_logged_without_its_text(caplog):
    try:
        {}["ann.private"]
    except KeyError as error:
        refusal = refusal_for(error)
    assert refusal.status == 500
    assert "KeyError" in caplog.text
    assert "ann.private" not in caplog.text + str(refusal)


def test_it_does_not_start_unsafely_or_on_a_taken_port(folder, keyless):
    same = dict.fromkeys(KEYS, "one-key")
    # The port is taken, so that nothing listens beyond loopback even if a check is missing.
    cases = [
        ("0.0.0.0", {}, "only on loopback"),
        ("127.0.0.1", same, "are the same"),
        ("127.0.0.1", {}, "in use"),
    ]
    for host, keys, message in cases:
        result = command(
            "serve", folder, "--host", host, "--port", keyless.port, env=os.environ | keys, timeout=120
        )
        assert result.returncode == 1
        assert message in result.stderr


@pytest.mark.parametrize("kind", [NoModelError, RejectedError, UnavailableError])
def test_where_the_target_lies_is_logged_and_not_sent(kind, caplog):
    place = f"/srv/{kind.__name__}"
    assert place.encode() not in refusal_for(kind(place)).response().body
    assert place in caplog.text
