"""Open a text file, and report what goes wrong in any file."""

import codecs
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from indicator.errors import IndicatorError
from indicator.reading.files import compression_of


def open_bytes(path: Path) -> pa.NativeFile:
    return pa.input_stream(path, compression_of(path))


def open_text(path: Path, encoding: str, errors: str = "strict") -> TextIO:
    """The file's text, decompressed and with its line ends as they are."""
    return as_text(open_bytes(path), encoding, errors)


def as_text(stream: pa.NativeFile, encoding: str, errors: str = "strict") -> TextIO:
    codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
    return io.TextIOWrapper(stream, codec, errors, newline="")


@contextmanager
def explained(name: str, encoding: str, path: Path | None = None) -> Iterator[None]:
    """Turn the libraries' errors into messages about the file."""
    try:
        yield
    except UnicodeEncodeError as error:
        broken = error.object[error.start : error.end]
        raise IndicatorError(f"{name} holds {broken!r}, which is half a character. Correct it.") from None
    except UnicodeError:
        place = name if path is None else f"{name}, line {_first_undecodable(path, encoding)}"
        raise IndicatorError(
            f"{place}: the bytes are not {encoding!r} text. Pass the file's encoding, "
            "such as --encoding cp1252 (Windows) or --encoding utf-16 (Excel's Unicode text)."
        ) from None
    except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        raise unreadable(name, error) from None


def unreadable(name: str, cause: object) -> IndicatorError:
    return IndicatorError(
        f"{name} cannot be read: {str(cause)[:300]!r}. If it is truncated or damaged, export it again."
    )


def empty(name: str) -> IndicatorError:
    return IndicatorError(f"{name} is empty. Export it again, or leave it out.")


def no_files(location: str, *, exists: bool) -> IndicatorError:
    problem = "holds no data file" if exists else "does not exist and matches no file"
    return IndicatorError(f"{location!r} {problem}. Check the path.")


def _first_undecodable(path: Path, encoding: str) -> int:
    try:
        with open_text(path, encoding, errors="replace") as text:
            return next((number for number, line in enumerate(text, 1) if "\ufffd" in line), 1)
    except (UnicodeError, OSError):
        return 1
