"""Why a request gets no answer, as an HTTP status."""

import logging
import time
import traceback
from collections.abc import Mapping
from functools import lru_cache

from starlette.responses import JSONResponse

from indicator.errors import BusyError, IndicatorError, NoModelError, RejectedError, UnavailableError

log = logging.getLogger(__name__)

RETRY_SOON = {"Retry-After": "1"}


class Refusal(Exception):
    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers

    def response(self) -> JSONResponse:
        return JSONResponse({"error": str(self)}, self.status, self.headers)


def overloaded() -> Refusal:
    return Refusal(503, "The service is overloaded, and did not start on this request.", RETRY_SOON)


def refusal_for(error: Exception) -> Refusal:
    """
    >>> refusal_for(UnavailableError("Solr did not answer.")).status
    503
    """
    if isinstance(error, Refusal):
        return error
    if isinstance(error, UnavailableError | NoModelError | BusyError | RejectedError):
        # The cause names folders and Solr's address, which are not for callers.
        _log_once(str(error), minute=int(time.monotonic() // 60))
        if isinstance(error, RejectedError):
            return Refusal(502, "Solr refused the service's request. The service's log says why.")
        what = "No model is published" if isinstance(error, NoModelError) else "The target is unavailable"
        return Refusal(503, f"{what}. The service's log says more.", RETRY_SOON)
    if isinstance(error, IndicatorError):
        return Refusal(400, str(error))
    if isinstance(error, RecursionError):
        return Refusal(400, "The body is nested too deeply.")
    # The error's own text may hold a user id, so only its kind and its frames are logged.
    frames = traceback.extract_tb(error.__traceback__)
    places = ", ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    log.error("Unexpected %s at %s", type(error).__name__, places)
    return Refusal(500, "The service failed. Its log says where.")


@lru_cache(maxsize=64)
def _log_once(cause: str, minute: int) -> None:
    """An outage fails every request in the same way."""
    log.warning("A request failed. %s", cause)
