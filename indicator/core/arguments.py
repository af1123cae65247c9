"""Check the ids and numbers that a caller passes."""

import operator
from collections.abc import Iterable
from typing import Any

from indicator.errors import IndicatorError
from indicator.limits import MAX_ID_LENGTH, MAX_REQUEST_IDS

Id = str | int


def as_id(given: Any, what: str) -> str:
    """Text is kept exactly. A whole number stands for its digits."""
    if not isinstance(given, str):
        if isinstance(given, bool) or not hasattr(given, "__index__"):
            raise IndicatorError(f"The {what} id must be text or a whole number, not {given!r:.80}.")
        given = operator.index(given)
    text = str(given)
    if not 0 < len(text) <= MAX_ID_LENGTH:
        raise IndicatorError(f"The {what} id must have 1 to {MAX_ID_LENGTH:,} characters, not {len(text):,}.")
    try:
        text.encode()
    except UnicodeEncodeError:
        raise IndicatorError(f"The {what} id {text!r:.80} is not valid Unicode.") from None
    return text


def as_ids(given: Any, what: str) -> list[str]:
    """One id, or several."""
    is_several = type(given) is list or (isinstance(given, Iterable) and not isinstance(given, str | bytes))
    listed = list(given) if is_several else [given]
    if len(listed) > MAX_REQUEST_IDS:
        raise IndicatorError(f"A request may pass {MAX_REQUEST_IDS:,} {what} ids, not {len(listed):,}.")
    return [
        one if type(one) is str and one.isascii() and 0 < len(one) <= MAX_ID_LENGTH else as_id(one, what)
        for one in listed
    ]


def as_count(given: Any, name: str, least: int, most: int) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__") or not least <= given <= most:
        raise IndicatorError(f"{name} must be a whole number from {least} to {most:,}, not {given!r:.80}.")
    return operator.index(given)
