"""How to read a file. This module is light: the settings and the command line import it."""

import io
from typing import Literal
from zoneinfo import ZoneInfo

from pydantic import field_validator

from indicator.core.frozen import SettingsGroup

NO_COLUMN = "none"
"""Given as the time, action or value column, it says that the log has none."""

NUMBER_FORMATS = ("seconds", "milliseconds", "microseconds", "nanoseconds", "spreadsheet")
DATE_ORDERS = ("day-first", "month-first")


class InputSettings(SettingsGroup):
    """Which column is which, and how its cells are spelled. What is left unset is read from the file."""

    user: str | None = None
    """The column of user ids."""
    item: str | None = None
    """The column of item ids."""
    time: str | None = None
    """The column of times, or "none". With none, row order is time."""
    action: str | None = None
    """The column of action names, or "none". With none, every event is a purchase."""
    value: str | None = None
    """The column of quantities or ratings, or "none". Rows with 0 or less are left out."""
    order: str | None = None
    """The column of order ids, or "none". It tells what is bought together."""
    sql: str | None = None
    """A query that shapes the log. The files are its table `log`."""
    items_sql: str | None = None
    """A query that shapes the catalogue. The files are its table `items`."""
    catalogue_id: str | None = None
    """The catalogue's column of item ids."""
    guest: str | None = None
    """A user id that stands for nobody, such as NULL or 0. Its rows are left out."""
    encoding: str = "utf-8"
    """The encoding of text files."""
    time_format: str | None = None
    """day-first, month-first, seconds, milliseconds, spreadsheet, or a format such as "%d/%m/%Y %H:%M"."""
    time_zone: str = "UTC"
    """The zone of times that carry no offset."""
    decimal_mark: Literal["point", "comma"] | None = None
    """Whether 1,234 has a decimal comma or 1.234 a decimal point, where the file does not show it."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), name)
        except LookupError:
            raise ValueError("pass --encoding a name such as utf-8, cp1252 or utf-16") from None
        return name

    @field_validator("time_format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        words = DATE_ORDERS + NUMBER_FORMATS
        if name is not None and "%" not in name and name not in words:
            raise ValueError(f"pass --time-format a format such as '%d/%m/%Y', or one of {', '.join(words)}")
        if name is not None and "%Z" in name:
            raise ValueError("in place of %Z, write the zone as the file does and pass --time-zone")
        return name

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("pass --time-zone a name such as UTC or Europe/London") from None
        return name
