"""A store in one Solr collection."""

import random
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import batched
from typing import Any

import orjson

from indicator.errors import UnavailableError
from indicator.targets.solr.http import SLOW_WORK_TIMEOUT, Solr, from_hex, to_hex
from indicator.targets.solr.session import CONFLICT, RefusedError
from indicator.targets.store import Document, Edit, Stored

KEYS_PER_REQUEST = 1_000
BYTES_PER_REQUEST = 4_000_000
CONTENTION_SECONDS = 30
FASTEST_RESTART_SECONDS = 2
MUST_BE_NEW = -1
VERSION_SLACK = 10_000 << 20
"""Ten seconds, as a version is milliseconds times 2^20. Writes can become visible out of order."""


class SolrStore:
    is_remote = True

    def __init__(self, solr: Solr, collection: str) -> None:
        self._solr = solr
        self.collection = collection

    def get(self, keys: Sequence[str]) -> dict[str, Document]:
        return {stored.key: stored.document for stored in self.versioned(keys) if stored.document}

    def versioned(self, keys: Sequence[str]) -> Iterator[Stored]:
        """A real-time get, which needs no commit."""
        for batch in batched(keys, KEYS_PER_REQUEST):
            ids = {"ids": ",".join(map(to_hex, batch))}
            answer = self._solr.read(
                f"{self.collection}/get",
                ids,
            )
            yield from map(_stored, answer["response"]["docs"])

    def change(self, keys: Sequence[str], edit: Edit) -> None:
        for batch in batched(keys, KEYS_PER_REQUEST):
            deadline = time.monotonic() + CONTENTION_SECONDS
            while not self._try_change(batch, edit):
                if time.monotonic() > deadline:
                    raise UnavailableError(f"Too many writers at once on one document of {self.collection}.")
                time.sleep(random.uniform(0, 0.01))

    def put(self, rows: Iterable[tuple[str, str]]) -> None:
        batch, size = [], 0
        for key, text in rows:
            batch.append({"id": to_hex(key), "json": text})
            size += len(text) + 100
            if size > BYTES_PER_REQUEST:
                self._solr.add(self.collection, batch, timeout=SLOW_WORK_TIMEOUT)
                batch, size = [], 0
        if batch:
            self._solr.add(self.collection, batch, timeout=SLOW_WORK_TIMEOUT)

    def fill(self, rows: Iterable[tuple[str, str]]) -> None:
        self.put(rows)

    def commit(self) -> None:
        self._solr.commit(self.collection)

    def scan(self, prefix: str, since: int = 0) -> Iterator[Stored]:
        query = f"+id:{to_hex(prefix)}* {_changed_after(since) if since else ''}"
        return (stored for stored in self._matching(query) if stored.document)

    def scan_except(self, prefixes: Iterable[str]) -> Iterator[Stored]:
        query = "*:* " + " ".join(f"-id:{to_hex(prefix)}*" for prefix in prefixes)
        return (stored for stored in self._matching(query) if stored.document)

    def at_one_moment(self) -> Iterator[Stored]:
        """Another's commit may show later pages a later state, so a short scan of the changes follows."""
        self.commit()
        newest = {"q": "*:*", "sort": "_version_ desc", "rows": 1, "fl": "_version_"}
        before = self._solr.read(f"{self.collection}/select", newest)["response"]["docs"]
        yield from self.scan("")
        yield from self._matching(_changed_after(before[0]["_version_"] if before else 0))

    def _matching(self, query: str) -> Iterator[Stored]:
        self.commit()
        yield from map(_stored, self._solr.scan(self.collection, query, "id,json,_version_"))

    def _try_change(self, keys: Sequence[str], edit: Edit) -> bool:
        """Write each document on condition that nobody else has since it was read."""
        current = {stored.key: stored for stored in self.versioned(keys)}
        updates = []
        for key in dict.fromkeys(keys):
            _, document, version = current.get(key, Stored(key, {}, MUST_BE_NEW))
            edited = edit(key, document)
            if edited != document:
                # An emptied document stays, as the check of a replay looks for the latest write.
                updates.append(
                    {"id": to_hex(key), "json": orjson.dumps(edited).decode(), "_version_": version}
                )
        try:
            if updates:
                self._solr.add(self.collection, updates, timeout=timeout_for(updates))
        except RefusedError as error:
            if error.status != CONFLICT:
                raise
            return False
        return True


class ReplayCheckedStore(SolrStore):
    """A store whose latest writes may be only in Solr's transaction log.

    After a crash, Solr answers from older data while it replays that log, and gives no sign of it.
    A read would then miss events, and a write based on it would lose them.
    """

    _trusted_until = 0.0

    def versioned(self, keys: Sequence[str]) -> Iterator[Stored]:
        self._require_replayed()
        return super().versioned(keys)

    def commit(self) -> None:
        self._require_replayed()
        super().commit()

    def _require_replayed(self) -> None:
        now = time.monotonic()
        if now < self._trusted_until:
            return
        # The status leaves out a core that is still loading, but a search of every shard fails on one.
        self._solr.read(f"{self.collection}/select", {"q": "id:0", "rows": 0})
        every = self._solr.read("admin/cores", {"action": "STATUS", "indexInfo": "false"})["status"]
        cores = [core for core in every if core.startswith(f"{self.collection}_shard")]
        loaded = all("cloud" in every[core] for core in cores)
        if not loaded or (not self._is_healthy() and any(map(self._is_behind, cores))):
            raise UnavailableError(f"Solr at {self._solr.url} is still starting.")
        self._trusted_until = now + FASTEST_RESTART_SECONDS

    def _is_healthy(self) -> bool:
        """False while any loaded core is starting. Mostly that is another, such as a new generation's."""
        try:
            self._solr.write("admin/info/health", {"requireHealthyCores": "true"})
        except RefusedError:
            return False
        return True

    def _is_behind(self, core: str) -> bool:
        """Whether a commit fails to show the log's latest write. During a replay, commits are ignored."""
        versions = self._solr.read(f"{core}/get", {"getVersions": 1, "distrib": "false"})["versions"]
        if not versions:
            return False
        self._solr.write(f"{core}/update", {"softCommit": "true"})
        latest = {"q": f"_version_:[{versions[0]} TO *]", "rows": 0, "distrib": "false"}
        return not self._solr.read(f"{core}/select", latest)["response"]["numFound"]


def timeout_for(batch: Sized) -> float | None:
    """A client's own timeout is meant for small writes."""
    return SLOW_WORK_TIMEOUT if len(batch) > 100 else None


def _changed_after(version: int) -> str:
    return f"+_version_:[{version - VERSION_SLACK} TO *]"


def _stored(document: dict[str, Any]) -> Stored:
    return Stored(from_hex(document["id"]), orjson.loads(document["json"]), document["_version_"])
