"""Each call gives what the client's method gives, and bad input a 4xx that names the field."""

import inspect
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from services import HttpShop, serving
from shops import START, client, publish, shop_rows

import indicator

ITEMS = [f"{letter}{digit}" for letter in "abcdef" for digit in range(10)]


@pytest.fixture(scope="module")
def service(module_target):
    items = {"item": ITEMS, "title": [f"Item {item}" for item in ITEMS], "price": list(range(len(ITEMS)))}
    publish(module_target, shop_rows(), pa.table(items))
    with serving(module_target) as running:
        yield running


@pytest.fixture(scope="module")
def library(module_target, service):
    return client(module_target)


def test_every_public_method_of_the_client_is_a_call(service):
    methods = {name for name, _ in inspect.getmembers(indicator.Recommender) if not name.startswith("_")}
    paths = {f"/v1/{name.replace('_', '-')}" for name in methods - {"answer"}}
    assert set(service.http.get("/openapi.json").json()["paths"]) == paths | {"/health"}


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("recommend", {"user": "u1", "explain": True, "properties": ["title"]}),
        ("recommend", {"history": ["a0", "b0"], "rerank": False, "pin": {"f1": 2}}),
        ("recommend", {"history": ["a0"] + ["unknown"] * 5_000, "k": 10_000}),
        ("similar", {"item": "a0", "where": {"price": {"max": 5}}}),
        ("together", {"items": ["a0", "a1"]}),
        ("buy_again", {"user": "u1"}),
        ("rank", {"items": ["c1", "b1", "new"], "user": "u1"}),
        ("search_boost", {"user": "u1", "field": "sku"}),
        ("history", {"user": "u1"}),
        ("properties", {"items": ["a0", "unknown"]}),
    ],
)
def test_a_read_gives_what_the_library_gives(service, library, method, options):
    expected = getattr(library, method)(**options)
    assert expected
    assert getattr(HttpShop(service), method)(**options) == expected


def test_a_list_names_its_generation_and_arm(service, module_target):
    reply = service.call("recommend", user="u1")
    assert (reply["generation"], reply["arm"]) == (indicator.status(module_target).serving, None)
    assert service.call("arm", user="u1") == {"arm": None}


def test_times_are_iso_text_or_epoch_seconds(service, module_target):
    times = ["2023-11-14T22:13:20Z", "2023-11-15T00:13:21+02:00", "2023-11-14 22:13:22", START + 3.5]
    events = [{"user": 77, "item": f"a{n}", "time": time, "value": n} for n, time in enumerate(times)]
    assert service.call("record", events=events, order="o-1") == {"recorded": 4}
    rows = indicator.recorded(module_target, user="77").sort_by("item").to_pylist()
    moments = [datetime.fromtimestamp(START + seconds, UTC) for seconds in (0, 1, 2, 3.5)]
    assert [(row["time"], row["value"], row["order"]) for row in rows] == [
        (moment, n, "o-1") for n, moment in enumerate(moments)
    ]


def test_a_history_is_recorded_merged_retracted_and_forgotten(service, library):
    service.call("record", user="visitor", item=["a1", "a2"], action="view")
    service.call("merge", visitor="visitor", into="customer")
    service.call("retract", user="customer", item="a1")
    assert library.history("customer") == {"view": ["a2"]}
    assert service.call("forget", user="customer") == {"known": True}
    assert library.history("customer") == {}


def test_items_are_edited_and_null_removes_a_property(service, library):
    service.call("update-item", item="n1", create=True, title="Mug", price=3)
    service.call("update-item", item="n1", price=None, copy="new")
    rows = [{"item": "n2", "title": "Cup"}, {"item": "f9", "price": None}]
    assert service.call("update-items", items=rows) == {"listed": 2, "withdrawn": 0}
    assert library.properties(["n1", "n2", "f9"]) == {
        "n1": {"title": "Mug", "copy": "new"},
        "n2": {"title": "Cup"},
        "f9": {"title": "Item f9"},
    }


def test_update_items_never_reads_a_file(service, library, tmp_path):
    feed = tmp_path / "feed.csv"
    feed.write_text("item,title\na0,From a file\n")
    for items in str(feed), [str(feed)]:
        assert service.post("update-items", items=items).status_code == 400
    assert library.properties("a0")["a0"]["title"] == "Item a0"


@pytest.mark.parametrize(
    ("call", "body", "named"),
    [
        ("recommend", {"k": 0}, "'k'"),
        ("recommend", {"k": "ten"}, "'k'"),
        ("recommend", {"usr": "u1"}, "'usr'"),
        ("recommend", {"where": {"colour": "red"}}, "'colour'"),
        ("recommend", {"max_per": {"title": None}}, "'max_per'"),
        ("similar", {}, "'item'"),
        ("record", {}, "'events'"),
        ("record", {"user": "u1"}, "'item'"),
        ("record", {"events": [{"user": "x", "item": "a0"}, {"user": "x"}]}, "events.1.item"),
        ("record", {"events": [{"user": None, "item": "a0"}]}, "events.0.user"),
        ("record", {"events": [{"user": "x", "item": "a0", "time": "noon"}]}, "events.0.time"),
        ("record", {"events": [{"user": "x", "item": "a0", "price": 1}]}, "events.0.price"),
        ("record", {"events": [{"user": "x", "item": "a0", "time": START * 1_000}]}, "time"),
        ("record", {"events": [{"user": "x", "item": "a0", "time": True}]}, "time"),
        ("record", {"events": [{"user": "x", "item": "a0", "value": -1}]}, "value"),
        ("merge", {"visitor": "x"}, "'into'"),
        ("forget", {"user": ["u1"]}, "'user'"),
        ("update-item", {"item": "a0", "price": "cheap"}, "'price'"),
        ("update-item", {"item": "mistyped", "price": 1}, "create"),
        ("update-items", {"items": [{"price": 1}]}, "items.0.item"),
    ],
)
def test_bad_input_gets_a_400_that_names_the_field(service, library, call, body, named):
    response = service.post(call, **body)
    assert response.status_code == 400
    assert named in response.json()["error"]
    assert library.history("x") == {}


@pytest.mark.parametrize(
    "body",
    [b"", b"{", b"[]", b"\xff", b'{"user": "\\ud800"}', b'{"user": %s}' % (b"[" * 1_020 + b"]" * 1_020)],
)
def test_a_body_that_is_no_plain_json_object_gets_a_400(service, body):
    response = service.http.post("/v1/recommend", content=body)
    assert (response.status_code, list(response.json())) == (400, ["error"])


def test_a_body_past_the_limit_is_refused_with_or_without_a_length(service):
    megabyte = b" " * 2**20
    assert service.http.post("/v1/recommend", content=b"{}" + megabyte * 15).status_code == 200
    for content in b"{}" + megabyte * 16, iter([b"{}", *[megabyte] * 16]):
        response = service.http.post("/v1/recommend", content=content)
        assert response.status_code == 413
        assert "16,777,216 bytes" in response.json()["error"]


def test_other_paths_and_methods_get_a_json_error(service):
    responses = (
        service.http.post("/v1/answer"),
        service.http.get("/v1/recommend"),
        service.http.post("/health"),
    )
    assert [(one.status_code, list(one.json())) for one in responses] == [
        (404, ["error"]),
        (405, ["error"]),
        (405, ["error"]),
    ]
