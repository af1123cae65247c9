"""Which rows of a whole log are events. The Spark reader takes the same steps in SQL."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from time import time as now
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.arrays import Ints, Mask
from indicator.core.vocabulary import DAY, key
from indicator.data.events import Events
from indicator.errors import IndicatorError
from indicator.reading.rows import SheetPlan, Tally
from indicator.reading.rules import TEXT, CellError, in_one_form

Arrays = dict[str, Any]

MISSING = np.iinfo(np.int64).min
"""The time of a row that has none."""
SALES = "purchas|buy|bought|order|sale|sold|transaction|invoice|return|refund|cancel"
"""Part of the name of each action whose quantities a return offsets."""
_NO_ID = r"null|\\n|#?n/?a|nan|none|nil|unknown|not set|-|guest|anonymous"
NOBODY = {"user": f"(?i)^({_NO_ID}|0|-1)$", "item": f"(?i)^({_NO_ID})$"}
LEAST_SHARE = {"user": 0.01, "item": 0.0}
"""Of the rows: what such an id needs before it can be taken for a placeholder."""


def clean(columns: Arrays, ids: dict[str, pa.Array], plans: Sequence[SheetPlan], tally: Tally) -> Events:
    """The events among these rows. `ids` holds the text of each number in user, item and action."""
    if not len(columns["user"]):
        raise no_events(plans, tally.left_out)
    for role in ids:
        renumber(_merged(role, ids[role], columns[role], plans[0]), columns[role])
    timed = "time" in columns
    if "order" in columns:
        _fill_orders(columns)
    faults = {f"no {role}": columns[role] < 0 for role in ids}
    if timed:
        faults["no time"] = columns["time"] == MISSING
    if "value" in columns:
        faults["value of 0 or less"] = columns["value"] <= 0
    if "cancelled" in columns:
        faults["cancelled"] = columns.pop("cancelled") == 1
    if timed:
        first, last = usual_days(tally.days)
        faults["stray date"] = (columns["time"] < first * DAY) | (columns["time"] >= (last + 1) * DAY)
    count = sum(fault.view(np.int8) for fault in faults.values())
    is_guest = faults["no user"] & (count == 1) & (columns.get("order", 0) != 0)
    if has_quantities(plans):
        faults["returned"] = _returned(columns, ids["action"], count == faults["value of 0 or less"])
    kept = np.ones(len(is_guest), bool)
    for reason in list(faults):
        tally.left_out[reason] += int(np.count_nonzero(kept & faults[reason]))
        kept &= ~faults.pop(reason)
    if not kept.any():
        raise no_events(plans, tally.left_out)
    if not timed:
        columns["time"] = np.arange(len(kept))
    return replace(_events(columns, ids, kept, is_guest, timed=timed), left_out=dict(+tally.left_out))


def _events(columns: Arrays, ids: dict[str, pa.Array], kept: Mask, is_guest: Mask, *, timed: bool) -> Events:
    """The kept rows. Each column is replaced in its turn, so the log is never in memory twice."""
    guests = {role: column[is_guest] for role, column in columns.items()}
    for role in columns if not kept.all() else ():
        columns[role] = columns[role][kept]
    for role in ids:
        # The ids that still occur: users as first seen, and the others by code point.
        numbers = np.full(len(ids[role]), -1, columns[role].dtype)
        for part in np.array_split(columns[role], 100):  # As one index, the column would be copied.
            numbers.put(part, 0)
        used = np.flatnonzero(numbers == 0)
        used = used if role == "user" else used[pc.sort_indices(ids[role].take(used)).to_numpy()]
        ids[role], numbers[used] = ids[role].take(used), np.arange(len(used))
        renumber(numbers, columns[role])
        guests[role] = numbers[guests[role]]
    columns.setdefault("value", None)
    events = Events(ids["user"], ids["item"], tuple(ids["action"].to_pylist()), **columns, timed=timed)
    if not (known := (guests["item"] >= 0) & (guests["action"] >= 0)).any():
        return events
    guests = {role: column[known] for role, column in guests.items()}
    orders = pa.array(guests["order"]).dictionary_encode()
    guests["user"] = orders.indices.to_numpy()
    return replace(events, guests=replace(events, users=orders.dictionary.cast(TEXT), **guests))


def no_events(plans: Sequence[SheetPlan], left_out: Counter[str]) -> IndicatorError:
    name = plans[0].sheet.file.name + (" with the other files" if len(plans) > 1 else "")
    reasons = ", ".join(f"{reason}: {count:,}" for reason, count in (+left_out).items())
    cause = f"Every row was left out ({reasons}). Check the columns." if reasons else "It has no rows."
    return IndicatorError(f"{name} holds no events. {cause}")


def has_quantities(plans: Sequence[SheetPlan]) -> bool:
    """Whether a negative value is a return. A negative rating is not."""
    return any(re.search("qty|quanti|units|menge|cantidad", key(plan.column("value"))) for plan in plans)


def usual_days(days: Mapping[int, int]) -> tuple[int, int]:
    """The first and last day that is not a stray, given the rows on each day since 1970."""
    day, rows = np.array(sorted(days.items()) or [(0, 0)]).T
    possible = (day > 365) & (day < now() // 86_400 + 365)
    if rows[~possible].sum() <= rows.sum() / 10 and possible.any():
        # A log that merely runs on into those years has no gap before them.
        near = (day > day[possible][0] - 365) & (day < day[possible][-1] + 365)
        day, rows = day[near], rows[near]
    few = min(rows.sum() / 1000, max(3, np.median(rows) / 20))
    gaps, before = np.diff(day), np.cumsum(rows)[:-1]
    early, late = before <= few, rows.sum() - before <= few
    usual_gaps = gaps[~early & ~late]
    is_wide = gaps > max(7, 3 * np.quantile(usual_gaps, 0.9) if len(usual_gaps) else 0)
    # A slow start is common and does no harm, unless it doubles the log's span.
    first = day[1:][early & is_wide & (gaps > usual_gaps.sum())].max(initial=day[0])
    return int(first), int(day[:-1][late & is_wide].min(initial=day[-1]))


def placeholders(role: str, commonest: Sequence[tuple[str, int]], rows: int, plan: SheetPlan) -> list[str]:
    """Of the five commonest ids, the items that stand for none. A user who may be all guests is refused."""
    found = []
    for name, count in commonest:
        runner_up = max((rival for other, rival in commonest if other != name), default=0)
        is_word = not name.lstrip("-").isdigit()
        # Numbered users start at 0 in data sets, but not in a shop's table of orders.
        lead, share = (2, LEAST_SHARE[role]) if is_word or "order" in plan.roles else (3, 0.2)
        stands_out = len(commonest) == 5 and count >= max(5, lead * runner_up, share * rows)
        is_large = is_word and count >= max(500, 0.05 * rows)
        if not re.match(NOBODY[role], name):
            continue
        if role == "item" and count >= 5 and count > runner_up > 0:
            found.append(name)
        if role == "user" and plan.settings.guest is None and (stands_out or is_large):
            with plan.blame(role):
                advice = f"To leave them out, pass --guest '{name}'; if it is one customer, --guest ''."
                raise CellError(name, f"has {count / rows:.0%} of the rows, and may be guests. {advice}")
    return found


def renumber(numbers: Ints, column: Ints) -> None:
    """Replace each n in the column by numbers[n]. In a clean log that is mostly n itself."""
    if (numbers != np.arange(len(numbers))).any():
        for part in np.array_split(column, 100):
            part[:] = numbers.take(part)


def _merged(role: str, ids: pa.Array, numbers: Ints, plan: SheetPlan) -> Ints:
    """For each id, the number that it goes by, which is -1 if it stands for none."""
    nobody = [""]
    if role in NOBODY and pc.match_substring_regex(ids, NOBODY[role]).true_count:
        counts = np.zeros(len(ids), np.int64)
        np.add.at(counts, numbers, 1)
        counts[np.asarray(pc.equal(ids, ""))] = 0
        commonest = [(ids[one].as_py(), int(counts[one])) for one in np.argsort(-counts)[:5] if counts[one]]
        nobody += placeholders(role, commonest, int(counts.sum()), plan)
    usual = in_one_form(ids)
    merged = np.arange(len(ids)) if usual is ids else pc.index_in(usual, ids).to_numpy()
    return np.where(pc.is_in(ids, pa.array(nobody, TEXT)), -1, merged).astype(numbers.dtype)


def _fill_orders(columns: Arrays) -> None:
    """Give a line the user, time and status that its order has on other lines, if those all agree."""
    empty = {"user": -1, "time": MISSING, "cancelled": -1}
    gaps = {role: columns[role] == empty[role] for role in empty if role in columns}
    if not any(gap.any() for gap in gaps.values()):
        return
    order = pa.array(columns["order"]).dictionary_encode().indices.to_numpy()
    agrees, known = columns["order"] != 0, {}
    for role, gap in gaps.items():
        cells, limits = columns[role], np.iinfo(columns[role].dtype)
        low = np.full(order.max() + 1, limits.max, cells.dtype)
        known[role] = np.full_like(low, empty[role])
        np.minimum.at(low, order[~gap], cells[~gap])
        np.maximum.at(known[role], order[~gap], cells[~gap])
        agrees &= (low >= known[role])[order]
    for role, gap in gaps.items():
        columns[role][gap & agrees] = known[role][order[gap & agrees]]


def _returned(columns: Arrays, actions: pa.Array, valid: Mask) -> Mask:
    """The rows up to the last return that leaves its user with none of the item."""
    is_sale = np.asarray(pc.match_substring_regex(actions, SALES)) | (len(actions) == 1)
    value, valid = columns["value"], valid & is_sale[columns["action"]] & (columns["value"] != 0)
    returned = np.zeros(len(value), bool)
    if not (valid & (value < 0)).any():
        return returned
    pair = columns["user"].astype(np.int64) << 32 | columns["item"]
    rows = np.flatnonzero(valid & np.asarray(pc.is_in(pair, pa.array(pair[valid & (value < 0)]))))
    time = columns["time"][rows] if "time" in columns else rows
    rows = rows[np.lexsort((value[rows] < 0, time, pair[rows]))]
    for group in np.split(rows, np.flatnonzero(np.diff(pair[rows])) + 1):
        # Nobody holds less than nothing, so they hold nothing wherever the running sum is at its lowest.
        held = np.cumsum(value[group]).round(6)
        returned[group[: len(group) - held[::-1].argmin()]] = held.min() <= 0
    return returned
