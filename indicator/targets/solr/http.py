"""Requests to one Solr node, and what their failures mean."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any, TypeVar
from urllib.parse import urlencode

import orjson
import urllib3

from indicator.errors import IndicatorError, StaleError, UnavailableError

USER, PASSWORD, CA_FILE = "INDICATOR_SOLR_USER", "INDICATOR_SOLR_PASSWORD", "INDICATOR_SOLR_CA_FILE"
SLOW_WORK_TIMEOUT = 300.0
"""Seconds for bulk loading and for creating collections."""

Parameters = Mapping[str, Any]
Element = TypeVar("Element")


class RefusedError(StaleError):
    """Solr answered with an error status."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Solr:
    """Thread-safe. A pickled copy holds no credentials: it reads its own environment."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url = url
        self.timeout = timeout
        self._path = urllib3.util.parse_url(url).path or ""
        credentials = f"{os.environ[USER]}:{os.environ.get(PASSWORD, '')}" if os.environ.get(USER) else None
        self._headers = urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8")
        self._open_pool()

    def __reduce__(self) -> tuple[Any, ...]:
        return Solr, (self.url, self.timeout)

    def read(self, path: str, parameters: Parameters, *, timeout: float | None = None) -> Any:
        """A request that changes nothing, and so is sent again if an idle connection has died."""
        body = urlencode(parameters, doseq=True).encode()
        return self._post(path, body, "application/x-www-form-urlencoded", timeout, attempts=2)

    def write(
        self, path: str, parameters: Parameters, body: Any = None, *, timeout: float | None = None
    ) -> Any:
        """A request that is sent once. The body is bytes, or goes as JSON."""
        path = f"{path}?{urlencode(parameters)}"
        if isinstance(body, bytes):
            return self._post(path, body, "application/octet-stream", timeout, attempts=1)
        return self._post(path, orjson.dumps(body or []), "application/json", timeout, attempts=1)

    def _open_pool(self) -> None:
        tls = {"ca_certs": os.environ.get(CA_FILE)} if self.url.lower().startswith("https") else {}
        self._pool = urllib3.connection_from_url(self.url, maxsize=64, retries=False, **tls)
        self._process = os.getpid()

    def _post(self, path: str, body: bytes, content_type: str, timeout: float | None, attempts: int) -> Any:
        if self._process != os.getpid():
            # A forked worker that shared its parent's sockets would get other users' answers.
            self._open_pool()
        limit = timeout or self.timeout
        try:
            response = self._pool.urlopen(
                "POST",
                f"{self._path}/{path}",
                body,
                self._headers | {"Content-Type": content_type},
                timeout=urllib3.Timeout(total=limit),
                redirect=False,
                assert_same_host=False,
            )
        except urllib3.exceptions.HTTPError as error:
            if attempts > 1 and isinstance(error, urllib3.exceptions.ProtocolError):
                return self._post(path, body, content_type, timeout, attempts - 1)
            raise UnavailableError(f"Solr at {self.url} {_failure(error, limit)}") from None
        return self._answer(response.status, response.data)

    def _answer(self, status: int, data: bytes) -> Any:
        if status in (401, 403):
            raise IndicatorError(
                f"Solr at {self.url} denied access (HTTP {status}). Set {USER} and {PASSWORD} to an account "
                "that has the permission."
            )
        try:
            answer = orjson.loads(data)
        except orjson.JSONDecodeError:
            answer = None
        if not isinstance(answer, dict):
            raise RefusedError(f"{self.url} answered HTTP {status}, and not with Solr's JSON.", status)
        if status != 200 or "error" in answer or "failure" in answer:
            reason = answer.get("failure") or answer.get("error", {}).get("msg")
            raise RefusedError(f"Solr at {self.url} answered HTTP {status}: {reason!r:.500}", status)
        header = answer.get("responseHeader", {})
        if header.get("partialResults"):
            raise UnavailableError(f"Solr at {self.url} gave only part of an answer. Check its shards.")
        return answer


def _failure(error: Exception, timeout: float) -> str:
    if isinstance(error, urllib3.exceptions.NewConnectionError):
        return "cannot be reached. Check the URL, or start a local one with: indicator solr start"
    if isinstance(error, urllib3.exceptions.TimeoutError):
        return f"did not answer within {timeout:g} s."
    if isinstance(error, urllib3.exceptions.SSLError):
        return f"failed the TLS handshake: {error}. For a private certificate authority, set {CA_FILE}."
    return f"broke off: {error}"


def to_hex(text: str) -> str:
    """Users' text reaches Solr only in this form, which sorts as the text does."""
    return text.encode().hex()


def from_hex(digits: str) -> str:
    return bytes.fromhex(digits).decode()


def batched(elements: Iterable[Element], size: int) -> Iterator[list[Element]]:
    remaining = iter(elements)
    while batch := list(islice(remaining, size)):
        yield batch
