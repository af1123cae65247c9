"""A log's histories, encoded for a generation's snapshot store."""

from collections.abc import Iterator

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Ints, chunks, offsets_of
from indicator.core.compiled import compiled
from indicator.data.events import Events
from indicator.data.histories import TIMES_PER_ITEM
from indicator.limits import MAX_STORED_ITEMS
from indicator.targets.histories.keys import user_key
from indicator.targets.histories.times import bounded

EVENTS_PER_CHUNK = 500_000


def encoded(events: Events) -> Iterator[tuple[str, str]]:
    """Each user's key and document as JSON. Arrow builds the text, with no Python step per event."""
    actions, items = _openings(events.actions, b":{"), _openings(events.items.to_pylist(), b":[")
    counts = np.bincount(events.user, minlength=len(events.users))
    offsets = offsets_of(counts)
    by_user = np.empty(len(events), np.int32)
    _group(events.user, offsets[1:].copy(), by_user)
    timed = orjson.dumps(events.timed).decode()
    for users in chunks(counts, EVENTS_PER_CHUNK) if len(events) else ():
        chosen = by_user[offsets[users[0]] : offsets[users[-1] + 1]]
        # One number for a user, an action and an item, which sorts in that order.
        user_action = (events.user[chosen] - users[0]).astype(np.int64) * len(actions) + events.action[chosen]
        entry, time = _latest_times(user_action * len(items) + events.item[chosen], events.time[chosen])
        user_action, texts = _nested(entry, pa.array(time).cast(pa.large_string()), items, "]")
        user, texts = _nested(user_action, texts, actions, "}")
        user, texts = _listed(user, texts)
        ids = events.users.take(user + users[0]).to_pylist()
        for one, text, count in zip(ids, texts.to_pylist(), counts[user + users[0]].tolist(), strict=True):
            history = f"{{{text}}}"
            if count > MAX_STORED_ITEMS:
                history = orjson.dumps(bounded(orjson.loads(history))).decode()
            yield (
                user_key(one),
                f'{{"user":{orjson.dumps(one).decode()},"timed":{timed},"history":{history}}}',
            )


@compiled
def _group(user: Ints, ends: Ints, by_user: Ints) -> None:
    """Each user's places fill from their end, so a log in time order comes out newest first."""
    for event, owner in enumerate(user):
        ends[owner] -= 1
        by_user[ends[owner]] = event


def _latest_times(entry: Ints, time: Ints) -> tuple[Ints, Ints]:
    """Sort by entry, and keep each one's latest times, newest first."""
    order = np.argsort(entry)
    entry, time = entry[order], time[order]
    size = _keep_latest(entry, time)
    return entry[:size], time[:size]


@compiled
def _keep_latest(entry: Ints, time: Ints) -> int:
    size = start = 0
    while start < len(entry):
        own, stop = entry[start], start + 1
        while stop < len(entry) and entry[stop] == own:
            stop += 1
        if stop - start > 1:
            time[start:stop].sort()
        latest = time[start:stop].copy() if stop - start > 1 else time[start:stop]
        first = size
        for place in range(len(latest) - 1, -1, -1):
            if size - first < TIMES_PER_ITEM:
                entry[size], time[size] = own, latest[place]
                size += 1
        start = stop
    return size


def _nested(codes: Ints, texts: pa.Array, openings: pa.Array, closing: str) -> tuple[Ints, pa.Array]:
    """Wrap each code's texts in the name that its last digit picks, and return the other digits."""
    distinct, listed = _listed(codes, texts)
    outer, name = np.divmod(distinct, len(openings))
    return outer, pc.binary_join_element_wise(openings.take(name), listed, _text(closing), _text(""))


def _listed(codes: Ints, texts: pa.Array) -> tuple[Ints, pa.Array]:
    """The distinct codes, which are sorted, and each one's texts with commas between."""
    starts = np.flatnonzero(np.diff(codes, prepend=-1))
    lists = pa.LargeListArray.from_arrays(np.append(starts, len(codes)), texts)
    return codes[starts], pc.binary_join(lists, _text(","))


def _openings(names: list[str] | tuple[str, ...], bracket: bytes) -> pa.Array:
    return pa.array([orjson.dumps(name) + bracket for name in names], pa.large_string())


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())
