"""A table's plan before its rows are read, its tally while they are, and what is settled after."""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Self

from indicator.errors import IndicatorError
from indicator.limits import MAX_ACTIONS
from indicator.reading.cells import (
    CellError,
    Clue,
    Clues,
    shown,
    verdict,
)
from indicator.reading.columns import candidates, choose_columns, with_positions
from indicator.reading.numbers import settle_decimal_mark
from indicator.reading.options import InputSettings
from indicator.reading.sheet import Shape, Sheet, blame
from indicator.reading.times import check_span, settle_date_order

log = logging.getLogger(__name__)

GUEST_SHARE, GUEST_ROWS = 0.05, 500
"""With this much of a log, a user called NULL is more likely all the guests than one customer."""


@dataclass(frozen=True)
class Plan:
    """How one table's rows become events."""

    shape: Shape
    settings: InputSettings
    roles: Mapping[str, int]
    """Each role's position among the table's columns, which those of its partition follow."""

    @classmethod
    def of(cls, shape: Shape, settings: InputSettings) -> Self:
        options = with_positions(settings, len(shape.columns)) if shape.headerless else settings
        has_times = bool(candidates("time", shape.columns, options))
        names = list(shape.columns)
        for folder in shape.partition:
            # A date=... folder must not compete with the file's own, finer times.
            competes = has_times and candidates("time", [folder], options)
            names.append("" if competes or folder in shape.columns else folder)
        return cls(shape, settings, choose_columns(names, options, shape.name))

    @property
    def positions(self) -> list[int]:
        """The columns to read."""
        return [position for position in self.roles.values() if position < len(self.shape.columns)]

    def __str__(self) -> str:
        names = [*self.shape.columns, *self.shape.partition]
        chosen = ", ".join(f"{role} {shown(names[position])}" for role, position in self.roles.items())
        return chosen if "time" in self.roles else f"{chosen}; none for the time, so row order is time"

    def blame(self, role: str, sheet: Sheet | None = None) -> AbstractContextManager[None]:
        """Report a bad cell as one of this role's column."""
        return blame(self.shape, self.roles[role], sheet)


@dataclass
class Tally:
    """What the batches of one table have shown so far."""

    left_out: Counter[str] = field(default_factory=Counter)
    kept: int = 0
    actions: set[str] = field(default_factory=set)
    nobodies: Counter[str] = field(default_factory=Counter)
    """The rows of each user whose id is spelled like a missing value."""
    time_clues: Clues = field(default_factory=dict)
    value_clues: Clues = field(default_factory=dict)
    span: tuple[int, ...] = ()
    """The earliest and the latest time, if there is any."""

    def add(self, other: Self) -> None:
        self.left_out.update(other.left_out)
        self.kept += other.kept
        self.actions |= other.actions
        self.nobodies.update(other.nobodies)
        self.time_clues = {**other.time_clues, **self.time_clues}
        self.value_clues = {**other.value_clues, **self.value_clues}
        if ends := self.span + other.span:
            self.span = min(ends), max(ends)


def settle_values(plan: Plan, tally: Tally, sheet: Sheet | None = None) -> Clue:
    """Which reading of one table's values holds."""
    if "value" not in plan.roles:
        return "first"
    with plan.blame("value", sheet):
        return settle_decimal_mark(
            tally.value_clues, plan.settings.decimal_mark, semicolons=plan.shape.semicolons
        )


def settle_times(plan: Plan, tally: Tally, total: Tally, sheet: Sheet | None = None) -> Clue:
    """Which reading of one table's times holds. A file of one day's events may need the other files."""
    if verdict(tally.time_clues) != "either":
        return verdict(tally.time_clues)
    with plan.blame("time", sheet):
        return settle_date_order({**total.time_clues, **tally.time_clues})


def total_of(plans: Sequence[Plan], tallies: Sequence[Tally]) -> Tally:
    """The sum of the tables' tallies, once the log as a whole is found sound."""
    timed = is_timed(plans)
    for columns in dict.fromkeys(map(str, plans)):
        log.info("Columns: %s", columns)
    total = Tally()
    for plan, tally in zip(plans, tallies, strict=True):
        total.add(tally)
        check_actions(total.actions, plan)
    total.left_out = +total.left_out
    if not total.kept:
        name = plans[0].shape.name + (" with the other files" if len(plans) > 1 else "")
        reasons = ", ".join(f"{reason}: {count:,}" for reason, count in total.left_out.items())
        cause = f"Every row was left out ({reasons}). Check the columns." if reasons else "It has no rows."
        raise IndicatorError(f"{name} holds no events. {cause}")
    for user, rows in total.nobodies.items():
        if rows >= max(GUEST_ROWS, GUEST_SHARE * total.kept):
            with plans[0].blame("user"):
                raise CellError(
                    user,
                    f"has {rows / total.kept:.0%} of the rows, and may stand for guests. To leave them out, "
                    f"pass --guest '{user}'; if it is one customer, --guest ''.",
                )
    if timed:
        with plans[0].blame("time"):
            check_span(total.span[0], total.span[1], plans[0].settings)
    return total


def is_timed(plans: Sequence[Plan]) -> bool:
    names = {"time" in plan.roles: plan.shape.name for plan in plans}
    if len(names) > 1:
        raise IndicatorError(
            f"{names[True]} has times but {names[False]} has none, so their events have no order. "
            "Give each a time column, or pass --time-column none."
        )
    return True in names


def check_actions(actions: Collection[str], plan: Plan) -> None:
    if len(actions) > MAX_ACTIONS:
        raise IndicatorError(
            f"{plan.shape.name} brings the log over its limit of {MAX_ACTIONS} different actions. "
            "Name another column with --action-column, or pass --action-column none."
        )
