"""Decide from a table's header and first rows how it becomes events."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from indicator.errors import IndicatorError
from indicator.reading.cells import shown
from indicator.reading.columns import ROLES, SPELLINGS, candidates, choose_columns, column_error, key, spelled
from indicator.reading.header import ACTION_WORDS
from indicator.reading.options import InputSettings
from indicator.reading.sheet import Sheet

SAMPLE_ROWS = 2_000


@dataclass(frozen=True)
class Plan:
    sheet: Sheet
    settings: InputSettings
    roles: Mapping[str, int]
    """Each role's position among the sheet's columns, which those of its partition follow."""

    @classmethod
    def of(cls, sheet: Sheet, settings: InputSettings) -> Self:
        options = _by_position(settings, len(sheet.columns)) if sheet.headerless else settings
        names = ["" if column in sheet.nested else column for column in sheet.columns]
        has_times = candidates("time", names, options)
        for folder in sheet.partition:
            # A date=... folder must not compete with the file's own, finer times.
            competes = has_times and candidates("time", [folder], options)
            names.append("" if competes or folder in sheet.columns else folder)
        if sheet.nested and not all(candidates(role, names, options) for role in ("user", "item")):
            raise _nested(sheet)
        plan = cls(sheet, settings, choose_columns(names, options, sheet.name))
        plan._refuse_unused_actions()
        plan._refuse_line_numbers()
        return plan

    def __str__(self) -> str:
        chosen = ", ".join(f"{role} {shown(self.column(role))}" for role in self.roles)
        return chosen if "time" in self.roles else f"{chosen}; none for the time, so row order is time"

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
                constant = {role: pa.repeat(cell, rows) for role, cell in folders.items()}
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
                raise IndicatorError(
                    f"{self.sheet.name}: the column {name} holds actions, such as {shown(actions[0])}. Pass "
                    f"--action-column {name}, or --action-column none if every row is a purchase."
                )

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
                    raise IndicatorError(
                        f"{self.sheet.name}: the column {shown(name)} seems to number each order's lines. "
                        f"Name {choices} with --item-column, or {shown(name)} if it does hold item ids."
                    )


def _by_position(settings: InputSettings, width: int) -> InputSettings:
    """The settings for a file with no header, whose columns are named 1, 2 and so on."""
    taken = {getattr(settings, role) for role in ROLES}
    usual = dict(zip(("user", "item", "value", "time")[:width], "1234", strict=False))
    free = {role: number for role, number in usual.items() if number not in taken}
    return settings.but(**{role: number for role, number in free.items() if getattr(settings, role) is None})


def _nested(sheet: Sheet) -> IndicatorError:
    lists = spelled(["(line)?items?|products|events|lines"], sheet.nested) or [0]
    name = re.sub(r"\W", "_", sheet.nested[lists[0]][:60])
    query = f"SELECT * EXCLUDE ({name}), unnest({name}, recursive := true) FROM log"
    advice = f'Name a plain --user-column and --item-column, or give each event a row: --sql "{query}".'
    return column_error(sheet.name, sheet.columns, [(f"nested lists or objects in {shown(name)}", advice)])
