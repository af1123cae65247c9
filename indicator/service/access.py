"""Who may call: keys, and the checks that keep web pages out."""

import os
from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from typing import Self
from urllib.parse import urlsplit

from indicator.errors import IndicatorError
from indicator.service.refusals import Refusal

READ_KEY, WRITE_KEY = "INDICATOR_READ_KEY", "INDICATOR_WRITE_KEY"

Headers = Mapping[bytes, bytes]
"""With names in lower case."""


@dataclass(frozen=True, repr=False)
class Access:
    """A key that is not set is empty, and matches nothing."""

    read_key: bytes
    write_key: bytes

    @classmethod
    def from_environment(cls) -> Self:
        read_key, write_key = (
            os.fsencode(os.environ.get(name, "")).strip() for name in (READ_KEY, WRITE_KEY)
        )
        if read_key and read_key == write_key:
            raise IndicatorError(f"{READ_KEY} and {WRITE_KEY} are the same, so a reader could write.")
        return cls(read_key, write_key)

    @property
    def has_keys(self) -> bool:
        return bool(self.read_key or self.write_key)

    def check_origin(self, headers: Headers) -> None:
        """Refuse a call that a page of another site made and, with no keys, any from another machine."""
        host = headers.get(b"host", b"")
        if b"origin" in headers and headers[b"origin"].partition(b"://")[2] != host:
            raise Refusal(403, "A page of another site may not call this service. Call it from your server.")
        is_own = headers.get(b"sec-fetch-site", b"none") in (b"none", b"same-origin")
        if not is_own and headers.get(b"sec-fetch-dest") != b"document":  # following a link is harmless
            raise Refusal(403, "A page of another site may not load anything from this service.")
        # A site can point its own name at 127.0.0.1, but the browser still sends that name as the Host.
        is_local = _names_loopback(host) and b"x-forwarded-for" not in headers and b"forwarded" not in headers
        if not is_local and not self.has_keys:
            raise Refusal(
                403,
                "With no keys, the Host must be localhost or a loopback address, with no proxy between. "
                f"Set {READ_KEY} and {WRITE_KEY}.",
            )

    def check_call(self, headers: Headers, needs_write_key: bool) -> None:
        if not self.has_keys:
            return
        key = _credentials(headers, b"bearer")
        if _matches(key, self.write_key):
            return
        if not _matches(key, self.read_key):
            raise Refusal(
                401, "Send a valid key, as Authorization: Bearer KEY.", {"WWW-Authenticate": "Bearer"}
            )
        if needs_write_key:
            raise Refusal(403, f"This call needs the write key, {WRITE_KEY}.")

    def check_console(self, headers: Headers) -> None:
        """A browser asks for the write key as a password. It resends that by itself, so no call takes it."""
        password = b""
        with suppress(ValueError):
            password = b64decode(_credentials(headers, b"basic")).partition(b":")[2]
        if self.has_keys and not _matches(password or _credentials(headers, b"bearer"), self.write_key):
            challenge = {"WWW-Authenticate": 'Basic realm="indicator", charset="UTF-8"'}
            raise Refusal(401, "The console takes the write key as its password, with any name.", challenge)


def is_loopback(host: str) -> bool:
    """
    >>> is_loopback("::1"), is_loopback("0.0.0.0"), is_loopback("127.0.0.1.shop.example")
    (True, False, False)
    """
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(16)
def _names_loopback(host_header: bytes) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host_header.decode()}").hostname or "")
    except ValueError:
        return False


def _credentials(headers: Headers, scheme: bytes) -> bytes:
    given, _, credentials = headers.get(b"authorization", b"").partition(b" ")
    return credentials.strip() if given.lower() == scheme else b""


def _matches(given: bytes, key: bytes) -> bool:
    return bool(key) and compare_digest(given, key)
