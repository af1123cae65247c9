"""The documents that users' events are kept in. KEY is a `user_key`.

In the live store:

    user/KEY        {"id", "history", "events", "calls"}, and "into" once the user is merged into another
    log/KEY/PAGE    {"user", "rows"}: the recorded events themselves
    amended/KEY     {"id", "visitors", "retracted"}
    erased/KEY      {"time", "until", "ahead"}
    entered/KEY     the user's entry into an experiment
    actions         the names of all recorded actions
    events/KEY      format 1's recorded events: action -> item -> the latest time

The first three, and an entry, also have "began": when the document was first written.

In a generation's snapshot:

    KEY             {"user", "timed", "history"}, or in format 1 action -> item -> the latest time
"""

from hashlib import blake2b

USER, LOG, AMENDED, ERASED, ENTERED = "user/", "log/", "amended/", "erased/", "entered/"
ACTIONS = "actions"
FORMAT_1_EVENTS = "events/"


def user_key(user: str) -> str:
    """Users are stored under a hash, so that the note of an erasure does not keep the id."""
    return blake2b(user.encode(), digest_size=16).hexdigest()
