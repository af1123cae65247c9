"""A running `indicator serve`, and the client's interface on top of it."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import datetime
from functools import partialmethod
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import orjson
from prometheus_client.parser import text_string_to_metric_families

import indicator
from indicator.serving.hits import Hit, Reason

READ_KEY, WRITE_KEY = "key-that-reads", "key-that-writes"
KEYS = {"INDICATOR_READ_KEY": READ_KEY, "INDICATOR_WRITE_KEY": WRITE_KEY}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def until(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


class Service:
    def __init__(self, process, log):
        self.process, self._log = process, log
        announcement = process.stdout.readline()
        assert announcement.startswith("Serving on http://127.0.0.1:"), self.log()
        self.url = announcement.split()[-1]
        self.port = httpx.URL(self.url).port
        limits = httpx.Limits(max_connections=None)
        self.http = httpx.Client(base_url=self.url, timeout=180, trust_env=False, limits=limits)

    def post(self, call, /, **body):
        content = orjson.dumps(body, option=orjson.OPT_NON_STR_KEYS)
        return self.http.post(f"/v1/{call}", content=content, headers=bearer(WRITE_KEY))

    def call(self, call, /, **body):
        response = self.post(call, **body)
        if response.status_code == 400:
            raise indicator.IndicatorError(response.json()["error"])
        assert response.status_code == 200, response.text + self.log()
        return response.json()

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def log(self):
        return self._log.read_text()

    def workers(self):
        """The ids of the workers that have become ready, in that order."""
        lines = [line for line in self.log().splitlines() if ": Serving generation" in line]
        return list(dict.fromkeys(int(line.split(" worker ")[1].partition(":")[0]) for line in lines))


@contextmanager
def serving(target, *, workers=1, timeout=30, keys=None):
    """It has answered /health, for better or worse, when this yields."""
    words = [Path(sys.executable).with_name("indicator"), "serve", str(target), "--port", "0"]
    words += ["--workers", str(workers), "--timeout", str(timeout)]
    environment = {name: value for name, value in os.environ.items() if name not in KEYS} | (keys or {})
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        environment["TMPDIR"] = folder
        process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, text=True, env=environment)
        try:
            service = Service(process, Path(log.name))
            with service.http:
                service.http.get("/health")
                yield service
        finally:
            process.terminate()
            process.communicate(timeout=60)


class HttpShop:
    """Stands in for a `Recommender`, so that its tests also run through HTTP."""

    def __init__(self, service):
        self._service = service

    def _call(self, name, positions, /, *arguments, **keywords):
        body = dict(zip(positions, arguments, strict=False)) | keywords
        if name == "record" and "item" not in body:
            body["events"] = [_as_event(event) for event in body.pop("user")]
        reply = self._service.call(name, **body)
        return [_as_hit(**hit) for hit in reply["hits"]] if "hits" in reply else reply

    recommend = partialmethod(_call, "recommend", ["user"])
    similar = partialmethod(_call, "similar", ["item", "k"])
    together = partialmethod(_call, "together", ["items"])
    buy_again = partialmethod(_call, "buy-again", ["user"])
    rank = partialmethod(_call, "rank", ["items", "user"])
    search_boost = partialmethod(_call, "search-boost", ["user"])
    record = partialmethod(_call, "record", ["user", "item"])
    history = partialmethod(_call, "history", ["user"])
    hide = partialmethod(_call, "hide", ["item"])
    show = partialmethod(_call, "show", ["item"])
    update_item = partialmethod(_call, "update-item", ["item"])
    properties = partialmethod(_call, "properties", ["items"])


def _as_event(event):
    return event if isinstance(event, dict) else indicator.Event(*event)._asdict()


def _as_hit(item, score, source, properties=None, reasons=()):
    values = {name: _as_value(value) for name, value in (properties or {}).items()}
    return Hit(item, score, source, values, tuple(Reason(**reason) for reason in reasons))


def _as_value(value):
    return datetime.fromisoformat(value) if str(value).endswith("+00:00") else value
