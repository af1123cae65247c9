"""Why a request gets no answer, as an HTTP status."""

import logging
import traceback
from collections.abc import Mapping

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
    if isinstance(error, UnavailableError | NoModelError | BusyError):
        return Refusal(503, str(error), RETRY_SOON)
    if isinstance(error, RejectedError):
        return Refusal(502, str(error))
    if isinstance(error, IndicatorError):
        return Refusal(400, str(error))
    if isinstance(error, RecursionError):
        return Refusal(400, "The body is nested too deeply.")
    # The error's own text may hold a user id, so only its kind and its frames are logged.
    frames = traceback.extract_tb(error.__traceback__)
    places = ", ".join(f"{frame.filename}:{frame.lineno}" for frame in reversed(frames))
    log.error("Unexpected %s at %s", type(error).__name__, places)
    return Refusal(500, "The service failed. Its log says where.")
