"""The HTTP service under load from wrk, beside FastAPI and uvicorn around implicit's kNN. Linux only.

python -m benchmarks.service DATA_FOLDER [--log NAME] [--solr URL] [--frameworks]

Every server has one worker, and shares the machine with wrk and Solr. Contenders take turns, and each row
is the round with the median rate. CPU time is the server's own, without wrk's or Solr's.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import time
import warnings
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import requests

import indicator
from benchmarks import jobs
from benchmarks.local import histories
from benchmarks.served import local_solr
from benchmarks.service_apps import SAVED_MODEL, TARGET
from benchmarks.speed import SHAPES, Log
from benchmarks.timing import duration, row
from indicator.targets.target import open_target

CONNECTIONS, SECONDS, ROUNDS = 16, 2, 3
BODIES = 5_000
UVICORN = [
    "uvicorn",
    "--log-level=warning",
    "--factory",
    "--no-access-log",
    "--no-proxy-headers",
    "--no-server-header",
]
GRANIAN = ["granian", "--factory", "--interface", "asginl"]
SCRIPT = """
local requests, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    table.insert(requests, wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body))
  end
end
function request()
  turn = turn % #requests + 1
  return requests[turn]
end
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.status + errors.connect + errors.read + errors.write + errors.timeout
  print(summary.requests, failed, summary.duration, latency:percentile(50), latency:percentile(99))
end
"""


class Server(NamedTuple):
    process: int
    url: str


class Load(NamedTuple):
    server: Server
    bodies: list[dict]
    path: str = "/v1/recommend"


class Figures(NamedTuple):
    rate: float
    p50: float
    p99: float
    cpu: float


def beside_the_peer(log, solr):
    """Lists of 10, from passed histories of 10 items and for stored users."""
    saved, folder, collection = (
        log.folder / "implicit",
        log.folder / "served",
        f"{solr}/benchmark-{os.getpid()}",
    )
    jobs.implicit_model(log.parquet, saved)
    model = indicator.train(log.parquet)
    assert model.manifest.has_ranker
    for target in folder, collection:
        indicator.publish(model, target, histories=log.parquet, force=True)
    passed = [{"history": history} for history in histories(log, 10, BODIES)]
    stored = [{"user": user} for user in indicator.read_events(log.parquet).users.to_pylist()[:BODIES]]
    unranked = [body | {"rerank": False} for body in passed]

    with ExitStack() as running:
        running.callback(open_target(collection, timeout=60).destroy)
        command = [*UVICORN, "benchmarks.service_apps:peer"]
        usual = running.enter_context(server(command, {SAVED_MODEL: saved}))
        # The tuned peer also gets the service's own trick: one write for each reply.
        command += ["--http", "indicator.service.protocol:Protocol"]
        tuned = running.enter_context(server(command, {SAVED_MODEL: saved}))
        loads = {
            "FastAPI, implicit: `def`": Load(usual, passed, "/def"),
            "FastAPI, implicit: `async def`": Load(usual, passed, "/async"),
            "FastAPI, implicit: `async def`, tuned": Load(tuned, passed, "/async"),
        }
        for name, target in ("Folder", folder), ("Solr", collection):
            ours = running.enter_context(server(["indicator", "serve", target, "--workers", "1"]))
            loads[f"{name}, `rerank=false`"] = Load(ours, unranked)
            loads[f"{name}, ranked"] = Load(ours, passed)
            loads[f"{name}, ranked, stored user"] = Load(ours, stored)
        found = measured(loads, log.folder)
    peers = [figures.rate for name, figures in found.items() if name.startswith("FastAPI")]
    row("Server", "Log", "Requests a second", "p50", "p99", "CPU a request", "Against each peer")
    for name, figures in found.items():
        row(name, log.name, *cells(figures), ", ".join(f"{figures.rate / rate:.2f}x" for rate in peers))


def frameworks(log):
    """What each framework and server adds to the same call of the library."""
    commands = {
        "Plain ASGI, uvicorn": [*UVICORN, "benchmarks.service_apps:plain_asgi"],
        "Plain ASGI, Granian": [*GRANIAN, "benchmarks.service_apps:plain_asgi"],
        "Starlette, uvicorn": [*UVICORN, "benchmarks.service_apps:starlette"],
        "FastAPI, uvicorn": [*UVICORN, "benchmarks.service_apps:fastapi"],
        "`indicator serve`": ["indicator", "serve", log.target, "--workers", "1"],
    }
    bodies = [{"history": history, "rerank": False} for history in histories(log, 10, BODIES)]
    with ExitStack() as running:
        loads = {
            name: Load(running.enter_context(server(words, {TARGET: log.target})), bodies)
            for name, words in commands.items()
        }
        found = measured(loads, log.folder)
    row("Server", "Log", "Requests a second", "p50", "p99", "CPU a request")
    for name, figures in found.items():
        row(name, log.name, *cells(figures))


def cells(figures):
    return f"{figures.rate:,.0f}", *map(duration, figures[1:])


@contextmanager
def server(words, environment=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name(words[0]), *words[1:], "--port", str(port)]
    process = subprocess.Popen(command, env=os.environ | (environment or {}), stdout=subprocess.DEVNULL)
    try:
        while not is_listening(port):
            assert process.poll() is None, f"{words[0]} did not start"
            time.sleep(0.1)
        yield Server(process.pid, f"http://127.0.0.1:{port}")
    finally:
        process.terminate()
        process.wait()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def measured(loads, scratch):
    for load in loads.values():
        reply = requests.post(load.server.url + load.path, json=load.bodies[0], timeout=300).json()
        assert len(reply["hits"]) == 10
        one_round(load, scratch, seconds=1)
    rounds = [{name: one_round(load, scratch) for name, load in loads.items()} for _ in range(ROUNDS)]
    return {name: sorted(found[name] for found in rounds)[ROUNDS // 2] for name in loads}


def one_round(load, scratch, seconds=SECONDS):
    script, bodies = scratch / "load.lua", scratch / "bodies.jsonl"
    script.write_text(SCRIPT)
    bodies.write_text("\n".join(map(json.dumps, load.bodies)))
    options = [f"--connections={CONNECTIONS}", f"--duration={seconds}s", "--threads=1", f"--script={script}"]
    before = cpu_seconds(load.server.process)
    printed = subprocess.check_output(["wrk", *options, load.server.url + load.path, "--", bodies], text=True)
    cpu = cpu_seconds(load.server.process) - before
    count, failed, *microseconds = map(float, printed.splitlines()[-1].split())
    assert not failed, printed
    elapsed, p50, p99 = (value / 1e6 for value in microseconds)
    return Figures(count / elapsed, p50, p99, cpu / count)


def cpu_seconds(process):
    """Of a process and its descendants."""
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    children = [
        child
        for path in Path(f"/proc/{process}/task").glob("*/children")
        for child in path.read_text().split()
    ]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with online-retail.parquet")
    parser.add_argument("--log", default="Online Retail", choices=["Online Retail", *SHAPES])
    parser.add_argument("--solr", help="a Solr on this machine, in place of a new one")
    parser.add_argument("--frameworks", action="store_true", help="compare frameworks and servers instead")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with TemporaryDirectory() as folder:
        log = Log(arguments.log, arguments.data, Path(folder))
        if arguments.frameworks:
            frameworks(log)
            return
        with nullcontext(arguments.solr) if arguments.solr else local_solr(log.folder) as solr:
            beside_the_peer(log, solr)


if __name__ == "__main__":
    main()
