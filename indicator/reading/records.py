"""JSON Lines, and JSON files that hold one array of objects."""

import json
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from indicator.errors import IndicatorError
from indicator.reading.cells import column_of, shown, text_of
from indicator.reading.header import Purpose
from indicator.reading.sheet import Columns, Shape, Sheet
from indicator.reading.text import empty, open_text

Record = dict[str, Any]

KEYS_WITHIN = 1_000
"""Records at the top of a log whose keys are its columns."""
_BATCH_ROWS = 50_000


def open_records(path: Path, name: str, purpose: Purpose) -> Sheet:
    placed = partial(_placed_records, path, name, purpose.settings.encoding)
    head = islice(placed(), None if purpose.catalogue else KEYS_WITHIN)
    shape = shape_of((record for _, record in head), name)

    def read(positions: Sequence[int]) -> Iterator[Columns]:
        records = (record for _, record in placed())
        while batch := list(islice(records, _BATCH_ROWS)):
            yield columns_of(batch, shape, positions, purpose)

    def numbered(column: int) -> Iterator[tuple[str, object]]:
        for place, record in placed():
            yield place, text_of(record.get(shape.columns[column]))

    return Sheet(shape, read, numbered)


def shape_of(records: Iterable[Record], name: str) -> Shape:
    keys = list(dict.fromkeys(chain.from_iterable(records)))
    if not keys:
        raise empty(name)
    return Shape(name, keys, exact=True)


def starts_array(text: str) -> bool:
    return text.lstrip().startswith("[")


def parse_line(line: str, where: str) -> Record:
    # Unlike faster parsers, this one keeps whole numbers of any length.
    try:
        return _as_record(json.loads(line), where)
    except (ValueError, RecursionError):
        raise IndicatorError(
            f"{where}: {shown(line.strip())} is not one whole JSON object. Correct it."
        ) from None


def columns_of(
    records: Sequence[Record], shape: Shape, positions: Sequence[int], purpose: Purpose
) -> Columns:
    """The records' values under the keys at these positions."""
    late = sorted(set().union(*records).difference(shape.columns))
    if missed := purpose.roles_in(late) - purpose.roles_in(shape.columns):
        role = min(missed)
        raise IndicatorError(
            f"{shape.name}: the key for the {role} is missing from the first {KEYS_WITHIN:,} records. "
            f"Add it to the first record, or pass --{role}-column none."
        )
    keys = [shape.columns[position] for position in positions]
    columns = [[record.get(key) for record in records] for key in keys]
    for key, values in zip(keys, columns, strict=True):
        if not purpose.catalogue and {list, dict} & set(map(type, values)):
            raise IndicatorError(
                f"{shape.name}: {shown(key)} holds a list or object. Write one event a record."
            )
    return [column_of(values) for values in columns]


def _placed_records(path: Path, name: str, encoding: str) -> Iterator[tuple[str, Record]]:
    with open_text(path, encoding) as text:
        lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
        for position, (number, line) in enumerate(lines):
            if position == 0 and starts_array(line):
                yield from _array(line + text.read(), name)
            else:
                yield f"line {number}", parse_line(line, f"{name}, line {number}")


def _array(text: str, name: str) -> Iterator[tuple[str, Record]]:
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise IndicatorError(f"{name} is not valid JSON: {error}. Correct it.") from None
    for number, value in enumerate(values, 1):
        yield f"record {number}", _as_record(value, f"{name}, record {number}")


def _as_record(value: object, where: str) -> Record:
    if not isinstance(value, dict):
        raise IndicatorError(
            f'{where}: {shown(value)} is not an object such as {{"user": "a", "item": "b"}}.'
        )
    return value
