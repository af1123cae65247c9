"""Whether this worker can answer, kept up to date off the path of requests."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from indicator.errors import IndicatorError
from indicator.model.manifest import Generation
from indicator.service.refusals import refusal_for
from indicator.service.shop import Shop

log = logging.getLogger(__name__)

SECONDS_BETWEEN_PROBES = 2
PATIENCE = 0.25
"""Seconds after which a caller gets the result of the probe before."""


class Health:
    def __init__(self, shop: Shop) -> None:
        self.is_up = False
        self.generation: Generation | None = None
        """The latest that was seen to serve."""
        self._shop = shop
        self._thread = ThreadPoolExecutor(1)
        self._probing: asyncio.Future[None] | None = None
        self._logged: str | None = None

    async def refresh(self, patience: float | None = PATIENCE) -> None:
        if self._probing is None or self._probing.done():
            self._probing = asyncio.get_running_loop().run_in_executor(self._thread, self._probe)
        await asyncio.wait([self._probing], timeout=patience)

    async def watch(self) -> None:
        """An idle worker, too, loads a new generation before a customer needs it."""
        while True:
            await asyncio.sleep(SECONDS_BETWEEN_PROBES)
            await self.refresh()

    def _probe(self) -> None:
        try:
            self.generation = self._shop.probe()
        except Exception as error:
            self.is_up = False
            news = f"Not ready. {error if isinstance(error, IndicatorError) else refusal_for(error)}"
        else:
            self.is_up = True
            news = f"Serving generation {self.generation.name}"
        if news != self._logged:
            log.log(logging.INFO if self.is_up else logging.WARNING, "%s", news)
            self._logged = news
