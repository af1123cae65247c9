"""Requests to one Solr node."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from types import SimpleNamespace
from typing import Any

import orjson
import pysolr
import urllib3

from indicator.targets.solr.session import OVERLOADED, TURNED_AWAY, SolrSession

SLOW_WORK_TIMEOUT = 300.0
"""Seconds for bulk loading and for creating collections."""
PAGE = 5_000

Parameters = Mapping[str, Any]
Fields = dict[str, Any]


class Solr:
    """Thread-safe. A pickled copy holds no credentials: it reads its own environment."""

    def __init__(self, url: str, timeout: float) -> None:
        self.url = url
        self.timeout = timeout
        self._connect()

    def __reduce__(self) -> tuple[Any, ...]:
        return Solr, (self.url, self.timeout)

    def read(self, path: str, parameters: Parameters, *, timeout: float | None = None) -> Any:
        """A search or a get. Customers wait for these, so they go straight to the session's pool."""
        session = self._own_session()
        url, body = self._prefix + path, _form(parameters)

        def attempt(seconds: float) -> tuple[int, Mapping[str, str], bytes]:
            reply = self._pool.urlopen(
                "POST",
                url,
                body,
                self._form_headers,
                retries=False,
                redirect=False,
                assert_same_host=False,
                timeout=urllib3.Timeout(total=seconds),
            )
            return reply.status, reply.headers, reply.data

        return session.answer(session.carry_out(attempt, path, timeout or self.timeout, OVERLOADED))

    def write(
        self,
        path: str,
        parameters: Parameters,
        body: Any = None,
        *,
        timeout: float | None = None,
        retry_on: Collection[int] = TURNED_AWAY,
    ) -> Any:
        """A request that is by default not sent again once it may have been carried out.

        The body is bytes, or goes as JSON.
        """
        session = self._own_session()
        is_json = not isinstance(body, bytes)
        reply = session.request(
            "POST",
            f"{self.url}/{path}",
            params=parameters,
            data=orjson.dumps(body or []) if is_json else body,
            headers={"Content-Type": "application/json" if is_json else "application/octet-stream"},
            timeout=timeout or self.timeout,
            retry_on=retry_on,
        )
        return session.answer(reply.content)

    def add(
        self,
        collection: str,
        documents: Sequence[Fields],
        *,
        commit: bool = False,
        timeout: float | None = None,
    ) -> None:
        """Index whole documents, or updates that set fields."""
        self._session.answer(self._client(collection, timeout).add(list(documents), commit=commit))

    def commit(self, collection: str, *, optimize: bool = False) -> None:
        client = self._client(collection, SLOW_WORK_TIMEOUT)
        self._session.answer(client.optimize() if optimize else client.commit())

    def scan(self, collection: str, query: str, fields: str) -> Iterator[Fields]:
        """Every committed document that matches, in pages."""
        client = self._client(collection, SLOW_WORK_TIMEOUT)
        found = client.search(query, fl=fields, sort="id asc", rows=PAGE, cursorMark="*")
        # Iterating asks for one page past the last, which a short scan can do without.
        yield from found if len(found.docs) == PAGE else found.docs

    def _client(self, collection: str, timeout: float | None) -> pysolr.Solr:
        session = self._own_session()
        return pysolr.Solr(
            f"{self.url}/{collection}",
            session=session,
            timeout=timeout or self.timeout,
            encoder=SimpleNamespace(encode=lambda documents: orjson.dumps(documents).decode()),
            decoder=SimpleNamespace(decode=session.answer),
        )

    def _own_session(self) -> SolrSession:
        if self._process != os.getpid():
            # A forked worker that shared its parent's sockets would get other users' answers.
            self._connect()
        return self._session

    def _connect(self) -> None:
        self._session = SolrSession(self.url)
        self._pool, self._prefix = self._session.pool()
        self._form_headers = {name: str(value) for name, value in self._session.headers.items()}
        self._form_headers["Content-Type"] = "application/x-www-form-urlencoded"
        self._process = os.getpid()


def _form(parameters: Parameters) -> bytes:
    """Only the characters that a form gives a meaning are escaped: `urlencode` takes a step per byte."""
    pairs = []
    for name, given in parameters.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            text = str(value).replace("%", "%25").replace("&", "%26").replace("+", "%2B")
            pairs.append(f"{name}={text}")
    return "&".join(pairs).replace(" ", "+").encode()


def to_hex(text: str) -> str:
    """Users' text reaches Solr only in this form, which sorts as the text does."""
    return text.encode().hex()


def from_hex(digits: str) -> str:
    return bytes.fromhex(digits).decode()


def all_from_hex(texts: Sequence[str]) -> list[str]:
    """As one text, which is several times as quick. UTF-8 never has the byte ff, so that can part them.

    >>> all_from_hex([to_hex("mug"), to_hex("ÿ,")]), all_from_hex([])
    (['mug', 'ÿ,'], [])
    """
    joined = bytes.fromhex("ff".join([*texts, ""])).decode(errors="surrogateescape")
    return joined.split("\udcff")[:-1]
