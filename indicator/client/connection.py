"""What every method of the client shares: the target, and work on one generation."""

from collections.abc import Callable

from indicator.errors import RejectedError, StaleError, UnknownNameError
from indicator.serving.index import Index
from indicator.targets.target import DEFAULT_TIMEOUT, Location, open_target

ATTEMPTS = 3


class Connection:
    def __init__(self, target: Location, *, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._target = open_target(target, timeout=timeout)

    def _on_serving[Result](self, work: Callable[[Index], Result]) -> Result:
        """Do all of the work on one generation. Start again if that one may be out of date."""
        index = self._target.index()
        for _ in range(ATTEMPTS - 1):
            try:
                return work(index)
            except StaleError, RejectedError, UnknownNameError:
                index = self._target.index(fresh=True)
        return work(index)
