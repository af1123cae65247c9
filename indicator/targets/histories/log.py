"""The log of recorded events: numbered pages of rows for each user, summed up in the user's document.

Requests read only that summary, whose size is bounded. Writing the same rows twice changes nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from hashlib import blake2b

import orjson

from indicator.core.arguments import as_id
from indicator.core.vocabulary import DAY, SECOND
from indicator.data.histories import TIMES_PER_ITEM, History
from indicator.errors import IndicatorError
from indicator.limits import MAX_ACTIONS, MAX_REQUEST_IDS
from indicator.targets.histories.event import Event, Row, row_of
from indicator.targets.histories.keys import ACTIONS, ERASED, LOG, USER, user_key
from indicator.targets.histories.times import bounded, now, union, with_latest_repeats
from indicator.targets.store import Document, Store

ROWS_PER_PAGE = 256
CALLS_REMEMBERED = 20
REPEAT_WINDOW = 10 * 60 * SECOND
"""For this long, a user's latest call made again is a retry. With orders, it is one for a day."""

Edits = dict[str, Callable[[Document], Document]]


def record(live: Store, events: Sequence[Event], primary: str, known: Sequence[str]) -> list[str]:
    """Store events. Those with no time happen now, in the order given. `known` is the model's actions.

    Return the users among them who are merged into another, whose events must be handed over.
    """
    if len(events) > MAX_REQUEST_IDS:
        raise IndicatorError(f"One call may record {MAX_REQUEST_IDS:,} events, not {len(events):,}.")
    # Until the call's start is known, an event with no time has its place in the call.
    checked = [
        (as_id(event.user, "user"), event.time is None, row_of(event, primary, place))
        for place, event in enumerate(events)
    ]
    call = blake2b(orjson.dumps(checked, default=tuple), digest_size=12).hexdigest()
    by_user = defaultdict(list)
    for user, is_undated, row in checked:
        by_user[user].append((is_undated, row))
    keys = {user: user_key(user) for user in by_user}
    stored = live.get([ACTIONS, *(prefix + key for key in keys.values() for prefix in (USER, ERASED))])

    edits = _new_actions(stored.get(ACTIONS, {}), {row.action for _, _, row in checked}, known)
    merged, present = set(), now()

    def sum_up(user: str, count: int, rows: list[Row], start: int, document: Document) -> Document:
        if "into" in document:
            merged.add(user)
        has_orders = all(row.order for row in rows)
        calls = _remembered(document.get("calls", {}), present) | {call: [start, has_orders]}
        return summed_up(user, count, history_in(rows), document) | {"calls": calls}

    for user, own in by_user.items():
        document = stored.get(USER + keys[user], {})
        start = _start(document.get("calls", {}), call, present)
        rows = [row._replace(time=start + row.time) if is_undated else row for is_undated, row in own]
        erased_at = stored.get(ERASED + keys[user], {}).get("time")
        # Format 1 dated an erasure by the user's latest event, which may lie far ahead.
        if erased_at is not None and erased_at < present:
            rows = [row for row in rows if row.time > erased_at]
        if rows:
            count = document.get("events", 0)
            edits[USER + keys[user]] = partial(sum_up, user, count + len(rows), rows, start)
            edits |= appended(user, count, rows)
    apply(live, edits)
    return sorted(merged)


def apply(store: Store, edits: Edits) -> None:
    if edits:
        store.change(list(edits), lambda key, document: edits[key](document))


def summed_up(user: str, count: int, history: History, document: Document) -> Document:
    """The user's document with this history added, and pages for at least `count` events."""
    return document | {
        "id": user,
        "began": document.get("began") or now(),
        "events": max(count, document.get("events", 0)),
        "history": with_latest_repeats(bounded(union(document.get("history", {}), history))),
    }


def appended(user: str, count: int, rows: Sequence[Row]) -> Edits:
    """The edits that put these rows after a user's first `count`."""
    pages = defaultdict(list)
    for place, row in enumerate(rows, count):
        pages[place // ROWS_PER_PAGE].append(row)

    def extend(added: list[Row], page: Document) -> Document:
        distinct = dict.fromkeys(map(tuple, [*page.get("rows", ()), *added]))
        return {"user": user, "began": page.get("began") or now(), "rows": [list(row) for row in distinct]}

    prefix = f"{LOG}{user_key(user)}/"
    return {f"{prefix}{number}": partial(extend, added) for number, added in pages.items()}


def page_keys(users: Mapping[str, Document]) -> list[str]:
    """The pages of the users with these documents, which are by key."""
    return [
        f"{LOG}{key.removeprefix(USER)}/{number}"
        for key, document in users.items()
        for number in range(document.get("events", 0) // ROWS_PER_PAGE + 1)
    ]


def rows_in(pages: Iterable[Document]) -> Iterator[Row]:
    return (Row(*row) for page in pages for row in page["rows"])


def less(page: Document, is_gone: Callable[[Row], bool]) -> Document:
    kept = [row for row in page.get("rows", ()) if not is_gone(Row(*row))]
    return page | {"rows": kept} if kept else {}


def remove(live: Store, pages: Sequence[str], is_gone: Callable[[Row], bool]) -> None:
    live.change(pages, lambda _, page: less(page, is_gone))


def history_in(rows: Iterable[Row]) -> History:
    history: History = {}
    for row in rows:
        history.setdefault(row.action, {}).setdefault(row.item, []).append(row.time)
    return {
        action: {item: sorted({*times}, reverse=True)[:TIMES_PER_ITEM] for item, times in items.items()}
        for action, items in history.items()
    }


def recorded_actions(live: Store) -> list[str]:
    """Every action that the log has, from one small document."""
    return sorted(live.get([ACTIONS]).get(ACTIONS, {}))


def _new_actions(recorded: Document, actions: set[str], known: Sequence[str]) -> Edits:
    new = dict.fromkeys(actions - recorded.keys(), True)
    if (unknown := new.keys() - set(known)) and len(recorded) + len(new) > MAX_ACTIONS:
        raise IndicatorError(
            f"A target may record {MAX_ACTIONS} different actions, and {min(unknown)!r:.80} would be too "
            'many. An action is a kind of event, such as "view".'
        )
    return {ACTIONS: lambda document: document | new} if new else {}


def _start(calls: Document, call: str, present: int) -> int:
    """When a call was first made, if this is a retry, and otherwise the present."""
    start, has_orders = calls.get(call, (present, False))
    return int(start) if present - start < (DAY if has_orders else REPEAT_WINDOW) else present


def _remembered(calls: Document, present: int) -> Document:
    """Once another call follows, only an order can tell a retry from a user who does the same again."""
    with_orders = [
        call for call, (start, has_orders) in calls.items() if has_orders and present - start < DAY
    ]
    return {call: calls[call] for call in with_orders[-CALLS_REMEMBERED:]}
