"""The requests session for one Solr: credentials, TLS, proxies, deadlines and retries."""

import http.client
import io
import os
import random
import socket
import ssl
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

import orjson
import requests
import urllib3
from requests.adapters import HTTPAdapter

from indicator.errors import IndicatorError, RejectedError, StaleError, UnavailableError

USER, PASSWORD, CA_FILE = "INDICATOR_SOLR_USER", "INDICATOR_SOLR_PASSWORD", "INDICATOR_SOLR_CA_FILE"
CONNECTIONS = 64
NOT_FOUND, CONFLICT = 404, 409
TURNED_AWAY = (429,)
"""The request was not carried out, so any may be sent again."""
BROKE_OFF = 0
OVERLOADED = (*TURNED_AWAY, 502, 503, 504, BROKE_OFF)
FIRST_PAUSE = 0.05
RETRY_SHARE = 0.25
"""Attempts may start during this share of a request's timeout."""

Attempt = Callable[[float], tuple[int, Mapping[str, str], bytes]]
"""Seconds left -> the reply's status, headers and body."""


class RefusedError(StaleError):
    """Solr answered with an error status that may pass."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class SolrSession(requests.Session):
    """Every failure becomes one of our errors, which pysolr lets through."""

    def __init__(self, url: str) -> None:
        super().__init__()
        self.url = url
        self.mount(url, _Adapter(pool_maxsize=CONNECTIONS))
        self.params = {"wt": "json"}
        self.headers.clear()
        if os.environ.get(USER):
            credentials = f"{os.environ[USER]}:{os.environ.get(PASSWORD, '')}"
            self.headers.update(urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8"))
        system = ssl.get_default_verify_paths()
        self.verify = system.cafile or True
        settings = self.merge_environment_settings(url, {}, None, os.environ.get(CA_FILE) or None, None)
        self.proxies, self.verify = settings["proxies"], settings["verify"]
        self.trust_env = False  # or requests would read the environment again for each request

    def request(  # type: ignore[override]
        self, method: str, url: str, *, timeout: float, retry_on: Collection[int] = OVERLOADED, **options: Any
    ) -> requests.Response:
        replies = []
        send = super().request

        def attempt(seconds: float) -> tuple[int, Mapping[str, str], bytes]:
            options.update(timeout=urllib3.Timeout(total=seconds), allow_redirects=False)
            reply = send(method, url, **options)
            replies.append(reply)
            return reply.status_code, reply.headers, reply.content

        self.carry_out(attempt, url.removeprefix(self.url).partition("?")[0], timeout, retry_on)
        return replies[-1]

    def pool(self) -> tuple[urllib3.HTTPConnectionPool, str]:
        """The session's own connections to Solr, and what to put before a path on them."""
        adapter: Any = self.get_adapter(self.url)
        request = requests.Request("POST", f"{self.url}/").prepare()
        pool = adapter.get_connection_with_tls_context(request, self.verify, self.proxies)
        return pool, adapter.request_url(request, self.proxies)

    def carry_out(self, attempt: Attempt, path: str, timeout: float, retry_on: Collection[int]) -> bytes:
        """The body of a successful reply, within `timeout` seconds for all attempts together."""
        started = time.monotonic()
        spent, pause, reconnect = 0.0, FIRST_PAUSE, BROKE_OFF in retry_on
        while True:
            try:
                status, headers, body = attempt(timeout - spent)
            except (OSError, urllib3.exceptions.HTTPError) as error:
                cause = _cause(error)
                # An idle connection may have died, which shows only when it is used.
                if not (reconnect and isinstance(cause, urllib3.exceptions.ProtocolError)):
                    raise UnavailableError(f"Solr at {self.url} {_failure(cause, timeout)}") from None
                reconnect = False
                continue
            if status == 200:
                return body
            asked = headers.get("Retry-After", "")
            wait = max(pause * random.uniform(0.5, 1), int(asked) if asked.isdecimal() else 0)
            spent = time.monotonic() - started + wait
            if status not in retry_on or spent > RETRY_SHARE * timeout:
                raise self._refusal(status, body, path)
            time.sleep(wait)
            pause *= 2

    def answer(self, body: bytes | str) -> Any:
        """The JSON of a successful reply, unless it reports a failure after all."""
        answer = _parsed(body)
        if answer is None:
            raise RefusedError(f"{self.url} answered, but not with Solr's JSON.")
        if "error" in answer or "failure" in answer:
            raise RefusedError(f"Solr at {self.url} failed: {_reason(answer)!r:.500}")
        if answer.get("responseHeader", {}).get("partialResults"):
            raise UnavailableError(f"Solr at {self.url} gave only part of an answer. Check its shards.")
        return answer

    def _refusal(self, status: int, body: bytes, path: str) -> IndicatorError:
        path = f"/{path.strip('/')}"
        if status in (401, 403):
            return IndicatorError(
                f"Solr at {self.url} denied access to {path} (HTTP {status}). Set {USER} and {PASSWORD} to "
                "an account that has the permission; see solr-config/security.json."
            )
        answer = _parsed(body)
        reason = "not Solr's JSON" if answer is None else f"{_reason(answer)!r:.500}"
        message = f"Solr at {self.url} answered {path} with HTTP {status}: {reason}"
        # A collection that is missing, or still loading, has each of these answers in some release.
        if status in (NOT_FOUND, 405) or "Could not find collection" in reason:
            return RefusedError(message, NOT_FOUND)
        if status >= 500 or status in (408, CONFLICT, *TURNED_AWAY):
            return RefusedError(message, status)
        return RejectedError(message)


class _TimedReader(io.RawIOBase):
    """A socket's timeout starts again with each byte. This one runs out once for the whole reply."""

    def __init__(self, raw: Any, connection: socket.socket) -> None:
        self._raw = raw
        self._connection = connection
        self._deadline = time.monotonic() + (connection.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> Any:
        left = self._deadline - time.monotonic()
        if left <= 0:
            raise TimeoutError
        self._connection.settimeout(left)
        return self._raw.readinto(buffer)

    def close(self) -> None:
        self._raw.close()
        super().close()


class _TimedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *arguments: Any, **options: Any) -> None:
        super().__init__(sock, *arguments, **options)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), sock))


class _Adapter(HTTPAdapter):
    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)
        plain = pool.ConnectionCls
        if plain.response_class is not _TimedResponse:
            pool.ConnectionCls = type(plain.__name__, (plain,), {"response_class": _TimedResponse})
        return pool


def _parsed(body: bytes | str) -> dict[str, Any] | None:
    try:
        answer = orjson.loads(body)
    except orjson.JSONDecodeError:
        return None
    return answer if isinstance(answer, dict) else None


def _reason(answer: Mapping[str, Any]) -> Any:
    error = answer.get("error")
    return answer.get("failure") or (error.get("msg") if isinstance(error, dict) else error)


def _cause(error: BaseException) -> BaseException:
    """urllib3's own error, from inside those that requests and a retry wrap it in."""
    if isinstance(error, requests.RequestException) and isinstance(error.args[0], BaseException):
        error = error.args[0]
    return error.reason or error if isinstance(error, urllib3.exceptions.MaxRetryError) else error


def _failure(error: BaseException, timeout: float) -> str:
    if isinstance(error, urllib3.exceptions.ProxyError):
        return "cannot be reached through the proxy. Check HTTP_PROXY, HTTPS_PROXY and NO_PROXY."
    if isinstance(error, urllib3.exceptions.NewConnectionError):
        return "cannot be reached. Check the URL, or start a local one with: indicator solr start"
    if isinstance(error, urllib3.exceptions.TimeoutError):
        return f"did not answer within {timeout:g} s."
    if isinstance(error, urllib3.exceptions.SSLError):
        return f"failed the TLS handshake: {error}. For a private certificate authority, set {CA_FILE}."
    return f"broke off: {error}"
