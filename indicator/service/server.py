"""Listen on an address, and keep workers running."""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
import webbrowser
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from threadpoolctl import threadpool_limits
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from indicator.errors import IndicatorError, UnavailableError
from indicator.service.access import READ_KEY, WRITE_KEY, Access, is_loopback
from indicator.service.app import Service
from indicator.service.protocol import Protocol
from indicator.service.shop import Shop
from indicator.targets.target import DEFAULT_TIMEOUT, open_target

BACKLOG = 2_048
SERVER_OPTIONS = {
    "access_log": False,  # the console's addresses hold user ids
    "log_config": None,
    "log_level": "warning",
    "proxy_headers": False,
    "server_header": False,
    "http": Protocol,
    "ws": "none",
    "lifespan": "on",
    "backlog": BACKLOG,
    "timeout_keep_alive": 75,  # longer than a load balancer's, so that it is the one to close
    "timeout_graceful_shutdown": 30,
    "timeout_worker_healthcheck": 60,
}


def serve(
    target: str,
    *,
    host: str = "127.0.0.1",
    port: int = 8080,
    workers: int = 2,
    timeout: float = DEFAULT_TIMEOUT,
    show: str | None = None,
) -> None:
    """Answer over HTTP until SIGTERM or Ctrl-C. In a terminal, open the page `show` in a browser."""
    if not Access.from_environment().has_keys and not is_loopback(host):
        raise IndicatorError(
            f"With no keys, the service answers only on loopback. To listen on {host!r}, "
            f"set {READ_KEY} and {WRITE_KEY}."
        )
    with suppress(UnavailableError):  # it may come up later
        open_target(target, timeout=timeout).check()
    with _listen(host, port) as listener, TemporaryDirectory(prefix="indicator-metrics-") as counters:
        name = f"[{host}]" if ":" in host else host
        address = f"http://{name}:{listener.getsockname()[1]}{show or ''}"
        worker = partial(_start_worker, target, timeout, Path(counters))
        config = uvicorn.Config(worker, factory=True, workers=workers, **SERVER_OPTIONS)  # type: ignore[arg-type]
        supervisor = Multiprocess(config, [listener])
        print(f"Serving on {address}", flush=True)
        if show and sys.stdout.isatty():
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise IndicatorError("A worker could not start. The cause is above.")


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        raise IndicatorError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None


def _start_worker(target: str, timeout: float, counters: Path) -> Service:
    logging.basicConfig(format="%(asctime)s worker %(process)d: %(message)s")
    logging.getLogger("indicator.service").setLevel(logging.INFO)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    # A list lets go of the GIL several times, and each time would wait 5 ms for a thread with bulk work.
    sys.setswitchinterval(0.0005)
    gc.set_threshold(20_000)
    try:
        service = Service(Shop(target, timeout=timeout), Access.from_environment(), counters)
    except Exception:
        logging.exception("Cannot start")
        sys.exit(STARTUP_FAILURE)  # after any other status, the worker is started again without end
    threadpool_limits(1)  # the workers fill the cores
    return service


def _stop_with_parent() -> None:
    """Workers that outlived a killed parent would hold the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
