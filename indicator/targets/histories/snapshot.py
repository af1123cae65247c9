"""A log's histories, encoded for a generation's snapshot store."""

from collections.abc import Iterator, Sequence

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import chunks
from indicator.data.timelines import TimelinesByAction
from indicator.limits import MAX_STORED_ITEMS
from indicator.targets.histories.stored import user_key

EVENTS_PER_CHUNK = 500_000


def encoded(users: pa.Array, items: Sequence[str], histories: TimelinesByAction) -> Iterator[tuple[str, str]]:
    """Each user's key and `History` as JSON. Arrow builds the text, with no Python step per event."""
    keys = pa.array([orjson.dumps(item) + b":" for item in items], pa.large_binary()).cast(pa.large_string())
    bounded = {action: timelines.latest(MAX_STORED_ITEMS) for action, timelines in histories.items()}
    lengths = np.sum([timelines.lengths for timelines in bounded.values()], axis=0)
    for rows in chunks(lengths, EVENTS_PER_CHUNK):
        parts = []
        for action, timelines in bounded.items():
            chosen = timelines.take(rows)
            entries = _joined(keys.take(chosen.item), pa.array(chosen.time).cast(pa.large_string()))
            lists = pa.LargeListArray.from_arrays(chosen.offsets, entries, mask=pa.array(chosen.lengths == 0))
            opening = _text(f",{orjson.dumps(action).decode()}:{{")
            parts.append(_joined(opening, pc.binary_join(lists, _text(",")), _text("}")).fill_null(""))
        for user, text in zip(users.take(rows).to_pylist(), _joined(*parts).to_pylist(), strict=True):
            if text:
                yield user_key(user), f"{{{text[1:]}}}"


def _text(text: str) -> pa.Scalar:
    return pa.scalar(text, pa.large_string())


def _joined(*columns: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*columns, _text(""))
