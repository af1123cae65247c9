"""JSON Lines, and JSON files that hold one array of objects."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from indicator.errors import IndicatorError
from indicator.reading.cells import column_of, shown, text_of
from indicator.reading.columns import SPELLINGS, candidates
from indicator.reading.files import EmptyError, File
from indicator.reading.header import Purpose
from indicator.reading.sheet import BATCH_ROWS, Columns, Sheet

KEYS_WITHIN = 1_000
"""Records at the top of a log whose keys are its columns."""
MAX_ARRAY = 500 << 20


@dataclass(frozen=True, kw_only=True)
class Records(Sheet):
    file: File
    purpose: Purpose

    def read(self, positions: Sequence[int], rows: int = BATCH_ROWS) -> Iterator[Columns]:
        names = [self.columns[position] for position in positions]
        records = (record for _, record in _records(self.file))
        while batch := list(islice(records, rows // 2)):
            keys, settings = list(set().union(*batch)), self.purpose.settings
            for role in SPELLINGS:
                if candidates(role, keys, settings) and not candidates(role, self.columns, settings):
                    raise IndicatorError(
                        f"{self.name}: the key for the {role} is missing from the first {KEYS_WITHIN:,} "
                        f"records. Add it to the first, or pass --{role}-column none."
                    )
            with self.file.explained():
                yield [column_of([record.get(name) for record in batch]) for name in names]

    def cells(self, column: int) -> Iterator[tuple[str, object]]:
        return ((place, text_of(record.get(self.columns[column]))) for place, record in _records(self.file))


def open_records(file: File, purpose: Purpose) -> Records:
    head = [record for _, record in islice(_records(file), None if purpose.catalogue else KEYS_WITHIN)]
    keys = list(dict.fromkeys(chain.from_iterable(head)))
    if not keys:
        raise EmptyError(file.name)
    nested = [key for key in keys if any(isinstance(record.get(key), list | dict) for record in head)]
    return Records(name=file.name, columns=keys, nested=nested, file=file, purpose=purpose)


def _records(file: File) -> Iterator[tuple[str, dict[str, Any]]]:
    for place, value in _values(file):
        if not isinstance(value, dict):
            example = '{"user": "a", "item": "b"}'
            raise IndicatorError(f"{file.name}{place}: {shown(value)} is not an object such as {example}.")
        yield place, value


def _values(file: File) -> Iterator[tuple[str, object]]:
    """Unlike faster parsers, Python's keeps whole numbers of any length and columns of mixed types."""
    with file.explained(), file.text() as text:
        start = text.read(4096)
        array = start + text.read(MAX_ARRAY) if start.lstrip().startswith("[") else ""
    if len(array) > MAX_ARRAY:
        raise file.error(1, f"the array is over the limit of {MAX_ARRAY >> 20} MB. Use JSON Lines.")
    line = 0
    try:
        if array:
            yield from ((f", record {number}", value) for number, value in enumerate(json.loads(array), 1))
        for line, content in enumerate(() if array else file.lines(), 1):
            if content.strip():
                yield file.place(line), json.loads(content)
    except (ValueError, RecursionError) as error:
        problem = "this is not whole JSON. Write one object on each line, or one array of objects."
        raise file.error(line or getattr(error, "lineno", 1), problem) from None
