"""The rules for a batch of a log's rows, and what the batches show together. Both engines run them."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, DEFAULT_ACTION, normal_name
from indicator.errors import IndicatorError
from indicator.limits import MAX_ACTIONS
from indicator.reading.cells import TEXT, Ambiguity, CellError, filled, is_number, only, refuse, without
from indicator.reading.columns import key
from indicator.reading.ids import PLACEHOLDERS, as_text, read_ids, read_orders
from indicator.reading.numbers import check_decimal_mark, read_numbers
from indicator.reading.plan import Plan
from indicator.reading.times import check_times, read_times, with_days

log = logging.getLogger(__name__)

Cells = dict[str, pa.Array]

_NOT_A_VALUE = "is not a number. Correct it, or pass --value-column with another column or none."
_CALLED_OFF = r"(?i)^(wc-)?(cancell?ed|void(ed)?|(fully[ _])?refunded|returned|failed|declined|trash)$"
_RECORDED = ["user", "item", "action", "time", "value", "order"]
"""The columns of `indicator recorded`. Its values are prices, and a free item is an event too."""
STATUSES = ("status", "payment", "cancelled")
_PURCHASE = pa.array([DEFAULT_ACTION], TEXT).dictionary_encode()
_NAMES = {"user": "user|customer|visitor", "item": "item|product|sku"}


@dataclass
class Tally:
    """What the batches of a log have shown so far."""

    date_orders: Ambiguity = field(default_factory=Ambiguity)
    decimal_marks: Ambiguity = field(default_factory=Ambiguity)
    left_out: Counter[str] = field(default_factory=Counter)
    actions: set[str] = field(default_factory=set)
    days: Counter[int] = field(default_factory=Counter)
    """The rows on each day since 1970."""
    time_cells: list[object] = field(default_factory=list)
    """A sample."""

    def fresh(self) -> Self:
        """An empty tally that prefers the readings that this one has found right."""
        return type(self)(self.date_orders.corrected(), self.decimal_marks.corrected())

    @property
    def chose_wrongly(self) -> bool:
        return self.date_orders.chose_wrongly or self.decimal_marks.chose_wrongly

    def add(self, other: Self, plan: Plan) -> None:
        self.date_orders.examples = other.date_orders.examples | self.date_orders.examples
        self.decimal_marks.examples = other.decimal_marks.examples | self.decimal_marks.examples
        self.left_out.update(other.left_out)
        self.days.update(other.days)
        self.time_cells += other.time_cells
        self.actions |= other.actions
        if len(self.actions) > MAX_ACTIONS:
            raise IndicatorError(
                f"{plan.sheet.name} brings the log over its limit of {MAX_ACTIONS} different actions. "
                "Name another column with --action-column, or pass --action-column none."
            )

    def check(self, plans: Sequence[Plan]) -> None:
        """Refuse times or values that the whole log leaves in doubt."""
        for plan in [plan for plan in plans if "time" in plan.roles][:1]:
            with plan.blame("time"):
                check_times(self.time_cells, plan.settings, self.date_orders)
        for plan in (plan for plan in plans if "value" in plan.roles):
            with plan.blame("value"):
                semicolons = plan.sheet.separator == ";"
                check_decimal_mark(self.decimal_marks, plan.settings.decimal_mark, semicolons=semicolons)


def start_reading(plans: Sequence[Plan]) -> Tally:
    """Say which columns are taken, and give the log's empty tally."""
    names = {"time" in plan.roles: plan.sheet.name for plan in plans}
    if len(names) > 1:
        raise IndicatorError(
            f"{names[True]} has times but {names[False]} has none, so their events have no order. "
            "Give each a time column, or pass --time-column none."
        )
    for columns in dict.fromkeys(map(str, plans)):
        log.info("Columns: %s", columns)
    return Tally(decimal_marks=Ambiguity(plans[0].settings.decimal_mark == "comma"))


def read_rows(cells: Cells, plan: Plan, tally: Tally) -> Cells:
    """The columns user, item and action; and time, value, order and cancelled if the table has them.

    Empty cells are null. Users and items are text, which `valid_ids` has yet to see.
    """
    if not (plan.sheet.exact or plan.sheet.headerless):
        cells = _without_headers(cells, plan, tally)
    rules: dict[str, Callable[[pa.Array], pa.Array]] = {"user": as_text, "item": as_text, "action": _actions}
    rules["value"] = partial(_values, tally.decimal_marks)
    rules["time"] = partial(_times, cells.get("day"), plan, tally)
    rows = {"action": _PURCHASE.take(np.zeros(len(cells["user"]), np.int8))}
    for role in (role for role in rules if role in cells):
        with plan.blame(role):
            rows[role] = rules[role](cells[role])
    if list(plan.sheet.columns) == _RECORDED and "value" in rows:
        rows["value"] = pc.if_else(pc.equal(rows["value"], 0), 1.0, rows["value"])
    tally.actions.update(rows["action"].dictionary.to_pylist())
    with suppress(CellError, pa.ArrowException):  # These columns never keep a log from reading.
        if flags := [_is_cancelled(role, cells[role]) for role in STATUSES if role in cells]:
            rows["cancelled"] = pc.max_element_wise(*flags)
        if "order" in cells:
            rows["order"] = read_orders(cells["order"])
    return rows


def valid_ids(ids: pa.Array, role: str, plan: Plan) -> pa.Array:
    """The distinct users or items of one file, null where a cell stands for none."""
    ids = without(read_ids(ids, exact=plan.sheet.exact), PLACEHOLDERS)
    return only(ids, pc.not_equal(ids, plan.settings.guest or "")) if role == "user" else ids


def _times(days: pa.Array | None, plan: Plan, tally: Tally, cells: pa.Array) -> pa.Array:
    cells = cells if days is None else with_days(cells, days)
    times = read_times(cells, plan.settings, tally.date_orders)
    if not pa.types.is_temporal(cells.type):
        tally.time_cells += cells.take(np.arange(0, len(cells), len(cells) // 50 + 1)).to_pylist()
    day, rows = pc.value_counts(times.drop_null().to_numpy() // DAY).flatten()
    tally.days.update(dict(zip(day.to_numpy().tolist(), rows.to_numpy().tolist(), strict=True)))
    return times


def _actions(cells: pa.Array) -> pa.DictionaryArray:
    coded = as_text(cells).dictionary_encode()
    names = [normal_name(name or "") or None for name in read_ids(coded.dictionary, exact=True).to_pylist()]
    return pa.array(names, TEXT).dictionary_encode().take(coded.indices)


def _values(marks: Ambiguity, cells: pa.Array) -> pa.Array:
    """An empty value counts as 1: views have no quantity, and Mahout's files may omit it."""
    if is_number(cells) or pa.types.is_boolean(cells.type):
        values = cells.cast(pa.float64(), safe=False)
        refuse(cells, pc.is_inf(values), _NOT_A_VALUE)
        return only(values, pc.invert(pc.is_nan(values))).fill_null(1)
    coded = as_text(cells).dictionary_encode()
    values = read_numbers(coded.dictionary, marks)
    refuse(coded.dictionary, pc.and_(filled(coded.dictionary).is_valid(), values.is_null()), _NOT_A_VALUE)
    return values.take(coded.indices).fill_null(1)


def _is_cancelled(role: str, cells: pa.Array) -> pa.Array:
    """1 or 0, and null where the cell is empty. A column such as `Cancelled at` holds a time or a flag."""
    coded = as_text(cells).dictionary_encode()
    words = filled(coded.dictionary)
    if role == "cancelled":
        flags = pc.invert(pc.match_substring_regex(words, r"(?i)^(false|no|n|f|0)$"))
    else:
        flags = pc.match_substring_regex(words, _CALLED_OFF)
    return flags.cast(pa.int8()).take(coded.indices)


def _without_headers(cells: Cells, plan: Plan, tally: Tally) -> Cells:
    """Files that were joined end to end repeat their header, and may spell it another way."""
    own = {role: r"[\W_]*".join(key(plan.column(role))) for role in _NAMES}
    user, item = (rf"(?i)^\W*({own[role]}|({_NAMES[role]})[\W_]*(id)?)(:token)?\W*$" for role in _NAMES)
    fits = pc.match_substring_regex
    if not fits(_without_last_digits(cells["user"]), f"{user}|{item}").true_count:
        return cells
    with plan.blame("user"):
        is_swapped = pc.and_(fits(cells["user"], item), fits(cells["item"], user))
        refuse(cells["user"], is_swapped, "is in a second header, with another order. Split the file there.")
    is_header = pc.and_(fits(cells["user"], user), fits(cells["item"], item))
    tally.left_out["repeated header"] += is_header.true_count
    return {role: column.filter(pc.invert(is_header)) for role, column in cells.items()}


def _without_last_digits(cells: pa.Array) -> pa.Array:
    """Most ids end in a digit and few names do, which is far quicker to test than a pattern."""
    _, offsets, text = cells.cast(TEXT).buffers()
    ends = np.frombuffer(offsets, np.int64)[cells.offset + 1 :][: len(cells)]
    last = np.frombuffer(text or b" ", np.uint8)[ends - 1]
    return cells.filter((last < ord("0")) | (last > ord("9")))
