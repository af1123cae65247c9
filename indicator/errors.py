"""The errors that a user can cause or must handle."""


class IndicatorError(Exception):
    """Something that the user can fix. The message names the cause and the fix."""


class UnavailableError(IndicatorError):
    """The target is down, slow or answered in part. The same call may work later."""


class StaleError(UnavailableError):
    """A request failed in a way that a change of generation would explain."""


class DamagedError(StaleError):
    """Something that the target stored is missing or has changed."""


class RejectedError(IndicatorError):
    """Solr will not carry out a request, however often it is sent."""


class UnknownNameError(IndicatorError):
    """A request names a property or an action that the target does not have."""


class NoModelError(IndicatorError):
    def __str__(self) -> str:
        return f"No model is published at {self.args[0]!r}. Run: indicator train EVENTS --to TARGET"


class BusyError(IndicatorError):
    def __str__(self) -> str:
        return f"Another publisher is at work on {self.args[0]!r}. Try again when it has finished."


def shown(cell: object) -> str:
    """A user's text as it appears in a message: quoted, escaped and short."""
    text = str(cell)
    return repr(text if len(text) <= 60 else text[:60] + "...")
