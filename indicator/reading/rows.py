"""How a sheet becomes a log's rows: its plan, the rules for a batch, and their tally. Spark runs them too."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DAY, DEFAULT_ACTION, key
from indicator.errors import IndicatorError, shown
from indicator.limits import MAX_ACTIONS
from indicator.reading import rules
from indicator.reading.columns import (
    ACTION_WORDS,
    ROLES,
    SPELLINGS,
    candidates,
    choose_columns,
    column_error,
    spelled,
)
from indicator.reading.files import Sheet
from indicator.reading.formats import Parquet
from indicator.reading.rules import TEXT, Ambiguity, CellError, only, refuse
from indicator.reading.times import check_times, read_times, with_days
from indicator.settings import InputSettings

log = logging.getLogger(__name__)

Cells = dict[str, pa.Array]

SAMPLE_ROWS = 2_000
_RECORDED = ["user", "item", "action", "time", "value", "order"]
"""The columns of `indicator recorded`. Its values are prices, and a free item is an event too."""
STATUSES = ("status", "payment", "cancelled")
_PURCHASE = pa.array([DEFAULT_ACTION], TEXT).dictionary_encode()
_NAMES = {"user": "user|customer|visitor", "item": "item|product|sku"}


@dataclass(frozen=True)
class SheetPlan:
    sheet: Sheet
    settings: InputSettings
    roles: Mapping[str, int]
    """Each role's position among the sheet's columns, which those of its partition follow."""

    @classmethod
    def of(cls, sheet: Sheet, settings: InputSettings) -> Self:
        options, where = settings, sheet.file.name
        if sheet.headerless:
            taken = {getattr(settings, role) for role in ROLES}
            usual = zip(("user", "item", "value", "time"), sheet.columns, strict=False)
            free = {role: name for role, name in usual if name not in taken and not getattr(settings, role)}
            options = settings.but(**free)
        names = ["" if column in sheet.nested else column for column in sheet.columns]
        has_times = candidates("time", names, options)
        for folder in sheet.partition:
            # A date=... folder must not compete with the file's own, finer times.
            competes = has_times and candidates("time", [folder], options)
            names.append("" if competes or folder in sheet.columns else folder)
        if sheet.nested and not all(candidates(role, names, options) for role in ("user", "item")):
            lists = spelled(["(line)?items?|products|events|lines"], sheet.nested) or [0]
            name = re.sub(r"\W", "_", sheet.nested[lists[0]][:60])
            query = f"SELECT * EXCLUDE ({name}), unnest({name}, recursive := true) FROM log"
            fix = f'Name a plain --user-column and --item-column, or give each event a row: --sql "{query}".'
            raise column_error(where, sheet.columns, [(f"nested lists or objects in {name!r}", fix)])
        plan = cls(sheet, settings, choose_columns(names, options, where))
        plan._refuse_unused_actions()
        plan._refuse_line_numbers()
        return plan

    def column(self, role: str) -> str:
        return [*self.sheet.columns, *self.sheet.partition][self.roles[role]] if role in self.roles else ""

    def blame(self, role: str) -> AbstractContextManager[None]:
        return self.sheet.blame(self.roles[role])

    def batches(self) -> Iterator[dict[str, pa.Array]]:
        """The cells of each role."""
        stored = {role: place for role, place in self.roles.items() if place < len(self.sheet.columns)}
        folders = {role: self.sheet.partition[self.column(role)] for role in self.roles if role not in stored}
        for columns in self.sheet.read(list(stored.values())):
            if rows := len(columns[0]):
                constant = {role: pa.repeat(pa.scalar(cell, TEXT), rows) for role, cell in folders.items()}
                yield dict(zip(stored, columns, strict=True)) | constant

    def _sample(self, positions: Sequence[int]) -> Iterator[tuple[int, list[str]]]:
        """The first cells of each of these columns, without the empty ones."""
        batch = next(self.sheet.read(positions, SAMPLE_ROWS), ()) if positions else ()
        for position, cells in zip(positions, batch, strict=False):
            if not pa.types.is_temporal(cells.type):
                yield position, [str(cell).strip() for cell in cells[:SAMPLE_ROWS].to_pylist() if cell]

    def _refuse_unused_actions(self) -> None:
        if "action" in self.roles or self.settings.action is not None:
            return
        unused = [place for place in range(len(self.sheet.columns)) if place not in self.roles.values()]
        for position, cells in self._sample(unused):
            counts = Counter(map(str.lower, cells))
            actions = [word for word in counts if ACTION_WORDS.fullmatch(word)]
            if 4 * sum(counts[word] for word in actions) > len(cells) and list(counts) != ["purchase"]:
                name = shown(self.sheet.columns[position])
                advice = f"Pass --action-column {name}, or --action-column none if every row is a purchase."
                raise self.sheet.file.error(f"{name} holds actions, such as {shown(actions[0])}. {advice}")

    def _refuse_line_numbers(self) -> None:
        """In exports of orders, `Item #` often counts the lines of each order: 1, 2, 1, 1, 2, 3."""
        name, columns = self.column("item"), self.sheet.columns
        others = ["" if column == name else column for column in columns]
        rivals = spelled([*SPELLINGS["item"], "(line)?(item|product)(name|title)"], others)
        is_suspect = re.fullmatch("item(no|number)?", key(name)) and (rivals or "#" in name)
        for _, cells in self._sample([self.roles["item"]] if is_suspect and not self.settings.item else []):
            counts = Counter(cell.removesuffix(".0").lstrip("0") for cell in cells)
            for step in 1, 10:
                lines = [counts[str(step * (line + 1))] for line in range(len(counts))]
                if all(lines) and max(lines, default=0) > 1 and lines[0] + 1 >= max(lines):
                    choices = " or ".join(shown(columns[rival]) for rival in rivals) or "another column"
                    advice = f"Name {choices} with --item-column, or {shown(name)} if it does hold item ids."
                    raise self.sheet.file.error(f"{shown(name)} seems to number each order's lines. {advice}")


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

    def add(self, other: Self, plan: SheetPlan) -> None:
        self.date_orders.examples = other.date_orders.examples | self.date_orders.examples
        self.decimal_marks.examples = other.decimal_marks.examples | self.decimal_marks.examples
        self.left_out.update(other.left_out)
        self.days.update(other.days)
        self.time_cells += other.time_cells
        self.actions |= other.actions
        if len(self.actions) > MAX_ACTIONS:
            advice = "Name another column with --action-column, or pass --action-column none."
            raise plan.sheet.file.error(f"the log passes its limit of {MAX_ACTIONS} actions. {advice}")

    def check(self, plans: Sequence[SheetPlan]) -> None:
        """Refuse times or values that the whole log leaves in doubt."""
        for plan in [plan for plan in plans if "time" in plan.roles][:1]:
            with plan.blame("time"):
                check_times(self.time_cells, plan.settings, self.date_orders)
        for plan in (plan for plan in plans if "value" in plan.roles):
            with plan.blame("value"):
                rules.check_decimal_mark(self.decimal_marks, plan.settings.decimal_mark, plan.sheet.separator)


def start_reading(plans: Sequence[SheetPlan]) -> Tally:
    """Say which columns are taken, and give the log's empty tally."""
    names = {"time" in plan.roles: plan.sheet.file.name for plan in plans}
    if len(names) > 1:
        advice = "Give each a time column, or pass --time-column none."
        raise IndicatorError(f"{names[True]} has times but {names[False]} has none. {advice}")
    chosen = (", ".join(f"{role} {shown(plan.column(role))}" for role in plan.roles) for plan in plans)
    untimed = "" if "time" in plans[0].roles else "; none for the time, so row order is time"
    for columns in dict.fromkeys(chosen):
        log.info("Columns: %s%s", columns, untimed)
    return Tally(decimal_marks=Ambiguity(plans[0].settings.decimal_mark == "comma"))


def read_rows(cells: Cells, plan: SheetPlan, tally: Tally) -> Cells:
    """The columns user, item and action; and time, value, order and cancelled if the table has them.

    Empty cells are null. Users and items are text or Parquet's integers, which `valid_ids` has yet to see.
    """
    if not (plan.sheet.exact or plan.sheet.headerless):
        cells = _without_headers(cells, plan, tally)
    readers: dict[str, Callable[[pa.Array], pa.Array]] = dict.fromkeys(_NAMES, partial(_ids, plan.sheet))
    readers |= {"action": rules.read_actions, "value": partial(rules.read_values, tally.decimal_marks)}
    readers["time"] = partial(_times, cells.get("day"), plan, tally)
    rows = {"action": _PURCHASE.take(np.zeros(len(cells["user"]), np.int8))}
    for role in (role for role in readers if role in cells):
        with plan.blame(role):
            rows[role] = readers[role](cells[role])
    if list(plan.sheet.columns) == _RECORDED and "value" in rows:
        rows["value"] = pc.if_else(pc.equal(rows["value"], 0), 1.0, rows["value"])
    tally.actions.update(rows["action"].dictionary.to_pylist())
    with suppress(CellError, pa.ArrowException):  # These columns never keep a log from reading.
        if flags := [rules.read_cancelled(role, cells[role]) for role in STATUSES if role in cells]:
            rows["cancelled"] = pc.max_element_wise(*flags)
        if "order" in cells:
            rows["order"] = rules.on_distinct(cells["order"], rules.read_orders)
    return rows


def valid_ids(ids: pa.Array, role: str, plan: SheetPlan) -> pa.Array:
    """The distinct users or items of one file, null where a cell stands for none."""
    ids = rules.without(rules.read_ids(ids, exact=plan.sheet.exact), rules.PLACEHOLDERS)
    return only(ids, pc.not_equal(ids, plan.settings.guest or "")) if role == "user" else ids


def _ids(sheet: Sheet, cells: pa.Array) -> pa.Array:
    return cells if isinstance(sheet, Parquet) and pa.types.is_integer(cells.type) else rules.as_text(cells)


def _times(days: pa.Array | None, plan: SheetPlan, tally: Tally, cells: pa.Array) -> pa.Array:
    cells = cells if days is None else with_days(cells, days)
    times = read_times(cells, plan.settings, tally.date_orders)
    if not pa.types.is_temporal(cells.type):
        tally.time_cells += cells.take(np.arange(0, len(cells), len(cells) // 50 + 1)).to_pylist()
    day, rows = pc.value_counts(times.drop_null().to_numpy() // DAY).flatten()
    tally.days.update(dict(zip(day.to_numpy().tolist(), rows.to_numpy().tolist(), strict=True)))
    return times


def _without_headers(cells: Cells, plan: SheetPlan, tally: Tally) -> Cells:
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
