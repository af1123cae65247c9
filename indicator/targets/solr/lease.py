"""One publisher at a time: a lock that lapses when its holder's heartbeat stops. No clocks are compared."""

import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

from indicator.errors import BusyError, IndicatorError
from indicator.targets.store import Document, Store

KEY = "publisher"
HEARTBEAT_SECONDS = 0.5
LAPSE_SECONDS = 10


@contextmanager
def leased(store: Store, target: str) -> Iterator[Callable[[], None]]:
    """Hold the lock. The function renews it, and raises if another publisher has taken it."""
    holder = uuid.uuid4().hex
    _acquire(store, holder, target)

    def beat(_: str, lease: Document) -> Document:
        if lease.get("holder") != holder:
            raise BusyError(target)
        return lease | {"beats": lease["beats"] + 1}

    def renew() -> None:
        store.change([KEY], beat)

    done = Event()

    def keep_alive() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            with suppress(IndicatorError):
                renew()

    heart = Thread(target=keep_alive, daemon=True)
    heart.start()
    try:
        yield renew
    finally:
        done.set()
        heart.join()
        with suppress(IndicatorError):
            store.change([KEY], lambda _, lease: {} if lease.get("holder") == holder else lease)


def _acquire(store: Store, holder: str, target: str) -> None:
    found = store.get([KEY]).get(KEY, {})
    deadline = time.monotonic() + LAPSE_SECONDS
    while found and time.monotonic() < deadline and store.get([KEY]).get(KEY) == found:
        time.sleep(HEARTBEAT_SECONDS)

    def take(_: str, lease: Document) -> Document:
        if lease and lease != found:
            raise BusyError(target)
        return {"holder": holder, "beats": 0}

    store.change([KEY], take)
