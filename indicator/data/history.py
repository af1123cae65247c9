"""One user's history, as it is stored and as a request passes it."""

History = dict[str, dict[str, list[int]]]
"""Action -> item -> the times of the latest such events, newest first and at most `TIMES_PER_ITEM`.

A time may repeat: in a log that has only dates, ten views in a day say more than one.
"""

TIMES_PER_ITEM = 32
