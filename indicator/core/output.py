"""Write results so that a failure leaves the earlier output whole, and users' text stays text."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from indicator.errors import IndicatorError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise IndicatorError(f"Cannot write {str(path)!r}: {error.strerror or error}.") from error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def for_spreadsheet(text: str) -> str:
    """An apostrophe before text that a spreadsheet would run as a formula. Negative ids are safe."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and not text.removeprefix("-").isdigit()
    return f"'{text}" if is_formula else text


def for_terminal(text: str) -> str:
    """Control characters spelled out, so that no id can move the cursor or start a line."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
