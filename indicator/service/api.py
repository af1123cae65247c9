"""From a call's HTTP request to its reply.

A small list from a folder is made on the event loop, as handing it to a thread would cost more than the
list does. Everything else, and such a list if it would have to wait, goes to a pool of threads.
"""

import asyncio
from typing import Any

import orjson
from starlette.types import Receive

from indicator.core.waiting import MUST_NOT_WAIT, WouldWaitError
from indicator.service.access import Headers
from indicator.service.calls import Call, CallResult
from indicator.service.pools import Pool
from indicator.service.refusals import Refusal, overloaded
from indicator.service.shop import Shop

MAX_BODY_BYTES = 16 * 2**20
MAX_HELD_BYTES = 4 * MAX_BODY_BYTES
"""Of all the bodies that one worker holds."""
BODY_SECONDS = 60
SMALL_BODY_BYTES, SMALL_LIST = 32_000, 500
MAX_WAITING_FOR_LOOP = 1_000
JSON_TYPES = (b"application/json", b"application/x-www-form-urlencoded", b"")
"""The second is what `curl -d` sends. A web form can make its body look like JSON only as plain text."""


class Api:
    def __init__(self, shop: Shop) -> None:
        self._shop = shop
        # A folder's reads wait while a new generation loads. That is no overload.
        self._reads = Pool(threads=32, places=512, patience=30 if shop.is_local else 5)
        self._writes = Pool(threads=16, places=512, patience=20)
        self._large_reads = Pool(threads=2, places=64, patience=20)
        self._large_writes = Pool(threads=2, places=64, patience=60)
        self._held_bytes = 0
        self._lists_this_turn = 0

    async def result(self, call: Call, headers: Headers, receive: Receive) -> CallResult:
        if headers.get(b"content-type", b"").partition(b";")[0].strip().lower() not in JSON_TYPES:
            raise Refusal(415, "Send the body with Content-Type: application/json.")
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise _too_large()
        body = bytearray()
        try:
            if self._add(body, await receive()):
                await self._add_the_rest(body, receive)
            options = _options(body)
            if len(body) > SMALL_BODY_BYTES or _depth(options) > SMALL_LIST:
                pool = self._large_writes if call.writes else self._large_reads
            elif result := self._on_the_loop(call, options):
                return result
            else:
                pool = self._writes if call.writes else self._reads
            return await pool.run(lambda: call.run(self._shop, call.body.of(options)))
        finally:
            self._held_bytes -= len(body)

    def _add(self, body: bytearray, message: Any) -> bool:
        """Whether more is to come."""
        if message["type"] == "http.disconnect":
            raise Refusal(400, "The caller hung up.")
        body += message["body"]
        self._held_bytes += len(message["body"])
        if len(body) > MAX_BODY_BYTES:
            raise _too_large()
        if len(body) > SMALL_BODY_BYTES and self._held_bytes > MAX_HELD_BYTES:
            raise overloaded()
        return bool(message.get("more_body"))

    async def _add_the_rest(self, body: bytearray, receive: Receive) -> None:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while self._add(body, await receive()):
                    pass
        except TimeoutError:
            raise Refusal(408, f"The body did not arrive within {BODY_SECONDS} seconds.") from None

    def _on_the_loop(self, call: Call, options: dict[str, Any]) -> CallResult | None:
        """None if the call needs a thread. Reasons do, as their cost grows with hits times history."""
        if not (self._shop.is_local and call.is_placement) or options.get("explain"):
            return None
        self._take_turn()
        token = MUST_NOT_WAIT.set(True)
        try:
            return call.run(self._shop, call.body.of(options))
        except WouldWaitError:
            return None
        finally:
            MUST_NOT_WAIT.reset(token)

    def _take_turn(self) -> None:
        """Each turn of the loop starts every request that has arrived, so those of one turn are its queue."""
        if not self._lists_this_turn:
            asyncio.get_running_loop().call_soon(self._end_turn)
        self._lists_this_turn += 1
        if self._lists_this_turn > MAX_WAITING_FOR_LOOP:
            raise overloaded()

    def _end_turn(self) -> None:
        self._lists_this_turn = 0


def _options(body: bytearray) -> dict[str, Any]:
    try:
        options = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise Refusal(400, f"The body is not JSON: {error}.") from None
    if not isinstance(options, dict):
        raise Refusal(400, "The body must be a JSON object.")
    return options


def _depth(options: dict[str, Any]) -> int:
    """How many hits the options ask to be made. They are not validated yet."""
    k, offset = options.get("k"), options.get("offset")
    return (k if isinstance(k, int) else 0) + (offset if isinstance(offset, int) else 0)


def _too_large() -> Refusal:
    return Refusal(413, f"A body may have {MAX_BODY_BYTES:,} bytes. Send it in several calls.")
