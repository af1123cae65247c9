"""Threads for work that may wait. Each kind of work has its own, so that none can stall another."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from indicator.service.refusals import overloaded


class Pool:
    """Work is shed if `places` are taken, or if no thread starts on it within `patience` seconds."""

    def __init__(self, *, threads: int, places: int, patience: float) -> None:
        self._threads = ThreadPoolExecutor(threads)
        self._free = places
        self._patience = patience

    async def run[Result](self, work: Callable[[], Result]) -> Result:
        if not self._free:
            raise overloaded()
        deadline = time.monotonic() + self._patience

        def start() -> Result:
            if time.monotonic() > deadline:
                raise overloaded()
            return work()

        self._free -= 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, start)
        finally:
            self._free += 1
