"""Keep a thread that serves many callers, such as an event loop's, from waiting on behalf of one."""

from contextvars import ContextVar

MUST_NOT_WAIT = ContextVar("must_not_wait", default=False)


class WouldWaitError(Exception):
    """The call has changed nothing. Make it again on a thread that may wait."""


def about_to_wait() -> None:
    """Call this before a write, a long load, or a pause for a lock."""
    if MUST_NOT_WAIT.get():
        raise WouldWaitError
