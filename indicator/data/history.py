"""One user's history, as it is stored and as a request passes it."""

History = dict[str, dict[str, list[int]]]
"""Action -> item -> the times of the latest such events, newest first and at most `TIMES_PER_ITEM`."""

TIMES_PER_ITEM = 32
