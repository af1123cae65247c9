"""Delete the recorded events that are older than the shop wants to keep."""

from collections.abc import Callable

from indicator.targets.histories import log
from indicator.targets.histories.keys import ACTIONS, FORMAT_1_EVENTS, LOG, USER
from indicator.targets.histories.times import from_format_1, times_in, to_format_1, without
from indicator.targets.store import Document, Store

KEYS_AT_ONCE = 1_000
"""Requests wait while a folder's store is written, so each write is kept short."""


def expire(live: Store, start: int) -> None:
    """Delete the events before `start`. Merges, retractions and erasures stay."""

    def is_old(item: str, time: int) -> bool:
        return time < start

    def from_page(page: Document) -> Document:
        return log.less(page, lambda row: row.time < start)

    def from_summary(stored: Document) -> Document:
        if all(time >= start for time in times_in(stored.get("history", {}))):
            return stored
        history = without(stored["history"], is_old)
        return stored | {"history": history} if history or "into" in stored else {}

    def from_earlier_release(stored: Document) -> Document:
        return to_format_1(without(from_format_1(stored), is_old))

    unused = set(log.recorded_actions(live))
    for prefix, edit in (LOG, from_page), (USER, from_summary), (FORMAT_1_EVENTS, from_earlier_release):
        stale = []
        for stored in live.scan(prefix):
            kept = edit(stored.document)
            if kept != stored.document:
                stale.append(stored.key)
            if prefix == USER:
                unused -= kept.get("history", {}).keys()
        _change(live, stale, edit)
    _change(live, [ACTIONS], lambda actions: {name: True for name in actions if name not in unused})


def _change(live: Store, keys: list[str], edit: Callable[[Document], Document]) -> None:
    for start in range(0, len(keys), KEYS_AT_ONCE):
        live.change(keys[start : start + KEYS_AT_ONCE], lambda _, document: edit(document))
