"""The manual's curl and Node examples run against the demo's shop."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from services import KEYS, serving
from shops import client

import indicator
from indicator.demo.shop import synthetic_shop

PAGE = (Path(__file__).parents[2] / "docs" / "service.md").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    target, (events, items) = tmp_path_factory.mktemp("examples") / "shop", synthetic_shop(users=300)
    indicator.publish(indicator.train(events, ranker=False), target, histories=events, items=items)
    return target


@pytest.fixture(scope="module")
def service(folder):
    with serving(folder, keys=KEYS) as running:
        yield running


def output_of(words, pattern, service):
    (example,) = re.findall(pattern, PAGE, re.M | re.S)
    program = example.replace("http://localhost:8080", service.url)
    environment = os.environ | KEYS | {"no_proxy": "127.0.0.1"}
    result = subprocess.run([*words, program], capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_curl_example(service, folder):
    printed = output_of(["bash", "-ec"], r"^```bash\n(curl .*?)^```", service)
    hits = client(folder).recommend("customer-1", k=3, where={"price": {"max": 30}})
    assert re.findall(r"SKU-\d+", printed) == [hit.item for hit in hits]
    assert client(folder).history("ann") == {"purchase": ["SKU-001"]}


def test_the_node_example(service, folder):
    printed = output_of(["node", "--input-type=module", "--eval"], r"^```js\n(.*?)^```", service)
    hits = client(folder).recommend("bob", k=3, properties=["title"])
    assert printed.splitlines() == [f"{hit.item} {hit.properties['title']}" for hit in hits]
    assert client(folder).history("bob") == {"purchase": ["SKU-050"]}


def test_the_manual_lists_every_metric(service):
    service.call("recommend")
    names = set(re.findall(r"^# TYPE (\S+)", service.http.get("/metrics").text, re.M))
    assert names == set(re.findall(r"`(indicator_\w+)`", PAGE))
