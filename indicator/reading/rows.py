"""The rules that turn a batch of a log's rows into events. The local and Spark readers both run them."""

from collections.abc import Mapping
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from indicator.core.vocabulary import DEFAULT_ACTION, normal_name
from indicator.reading.cells import (
    TEXT,
    CellError,
    Reading,
    filled,
    is_number,
    is_text,
    only,
    refuse,
)
from indicator.reading.ids import count_nobodies, read_ids
from indicator.reading.numbers import read_numbers
from indicator.reading.plan import Plan, Tally, check_actions
from indicator.reading.sheet import Columns, Sheet
from indicator.reading.times import read_times, with_days

_NOT_A_VALUE = (
    "is not a number. Correct it, name another column with --value-column, or pass --value-column none."
)


@dataclass(frozen=True)
class Rows:
    """The valid rows of a batch."""

    user: pa.LargeStringArray
    item: pa.LargeStringArray
    action: pa.DictionaryArray
    """Its dictionary may hold a name that no row has."""
    time: Reading | None
    value: Reading | None
    kept: pa.BooleanArray
    """Which rows of the batch these are."""
    tally: Tally


def read_rows(columns: Columns, plan: Plan, sheet: Sheet | None = None) -> Rows:
    """Apply the rules to the columns at `plan.positions`. Given the sheet, errors name their line."""
    cells = _by_role(columns, plan)
    ids = {}
    for role in ("user", "item"):
        with plan.blame(role, sheet):
            ids[role] = read_ids(cells[role], exact=plan.shape.exact)
    if plan.settings.guest:
        ids["user"] = only(ids["user"], pc.not_equal(ids["user"], plan.settings.guest))
    action = _default_actions(len(columns[0]))
    time = value = None
    if "action" in cells:
        with plan.blame("action", sheet):
            action = _actions(cells["action"])
    if "time" in cells:
        with plan.blame("time", sheet):
            times = with_days(cells["time"], cells["day"]) if "day" in cells else cells["time"]
            time = read_times(times, plan.settings)
    if "value" in cells:
        with plan.blame("value", sheet):
            value = _values(cells["value"])

    tally = Tally(actions=set(action.dictionary.to_pylist()))
    check_actions(tally.actions, plan)
    tests = {
        "no user": ids["user"].is_valid(),
        "no item": ids["item"].is_valid(),
        "no action": action.is_valid(),
    }
    if time:
        tally.time_clues = time.clues
        tests["no time"] = time.first.is_valid()
    if value:
        tally.value_clues = value.clues
        tests["value of 0 or less"] = pc.greater(value.first, 0)
    kept = _apply(tests, tally)
    user, item = ids["user"], ids["item"]
    if tally.kept < len(kept):
        positions = pc.indices_nonzero(kept)
        user, item, action = user.take(positions), item.take(positions), action.take(positions)
        time = time and time.take(positions)
        value = value and value.take(positions)
    if plan.settings.guest is None:
        tally.nobodies.update(count_nobodies(user))
    if time and tally.kept:
        tally.span = tuple(pc.min_max(time.first).as_py().values())
    return Rows(user, item, action, time, value, kept, tally)


def _by_role(columns: Columns, plan: Plan) -> dict[str, pa.Array]:
    by_position = dict(zip(plan.positions, columns, strict=True))
    for position, cell in enumerate(plan.shape.partition.values(), len(plan.shape.columns)):
        if position in plan.roles.values():
            by_position[position] = pa.repeat(cell, len(columns[0]))
    return {role: by_position[position] for role, position in plan.roles.items()}


def _actions(cells: pa.Array) -> pa.DictionaryArray:
    coded = read_ids(cells, exact=True).dictionary_encode()
    names = pa.array([normal_name(name) or None for name in coded.dictionary.to_pylist()], TEXT)
    return names.dictionary_encode().take(coded.indices)


def _default_actions(count: int) -> pa.DictionaryArray:
    zeros = pa.repeat(pa.scalar(0, pa.int8()), count)
    return pa.DictionaryArray.from_arrays(zeros, pa.array([DEFAULT_ACTION], TEXT), safe=False)


def _values(cells: pa.Array) -> Reading:
    """An empty value counts as 1: views have no quantity, and Mahout's files may omit it."""
    if is_text(cells):
        coded = pc.fill_null(cells, "").dictionary_encode()
        numbers = read_numbers(coded.dictionary)
        unreadable = pc.and_(filled(coded.dictionary).is_valid(), numbers.first.is_null())
        refuse(coded.dictionary, unreadable, _NOT_A_VALUE)
        numbers = Reading(numbers.first.fill_null(1), numbers.second.fill_null(1), numbers.clues)
        return numbers.take(coded.indices)
    if not (is_number(cells) or pa.types.is_boolean(cells.type)):
        raise CellError(cells[0].as_py(), _NOT_A_VALUE)
    values = cells.cast(pa.float64(), safe=False)
    refuse(cells, pc.is_inf(values), _NOT_A_VALUE)
    return Reading.certain(only(values, pc.invert(pc.is_nan(values))).fill_null(1))


def _apply(tests: Mapping[str, pa.BooleanArray], tally: Tally) -> pa.BooleanArray:
    """The rows that pass every test. Each other row is counted under the first test that it fails."""
    kept = pa.repeat(True, len(tests["no user"]))
    for reason, passed in tests.items():
        tally.left_out[reason] = pc.and_not(kept, passed).true_count
        kept = pc.and_(kept, passed)
    tally.kept = kept.true_count
    return kept
