"""Merge, retract and forget. Each changes several documents in an order that is safe to repeat.

Recorded events are moved or deleted on the spot. A shop's own log cannot be, so each leaves a note that
requests apply to the snapshot, and training to the log.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import partial

from indicator.data.histories import History
from indicator.errors import IndicatorError
from indicator.targets.histories import log
from indicator.targets.histories.keys import AMENDED, ENTERED, ERASED, FORMAT_1_EVENTS, LOG, USER, user_key
from indicator.targets.histories.stored import PREFIXES, Customer, customer_of, logged_in
from indicator.targets.histories.times import ZONE_SLACK, Cutoff, now, times_in
from indicator.targets.store import Document, Store


def merge(live: Store, visitor: str, into: str) -> None:
    customer = customer_of(live, into).id
    if customer == visitor:
        return
    pointer = {"id": visitor, "began": now(), "into": customer}
    live.change([USER + user_key(visitor)], lambda _, stored: pointer | stored)
    if customer_of(live, visitor).id != customer_of(live, customer).id:
        # Joining the two would show each customer what the other bought.
        raise IndicatorError(
            f"The visitor {visitor!r:.80} is already merged into another customer. "
            "Give the browser a new visitor id at each logout."
        )
    hand_over(live, visitor)


def hand_over(live: Store, user: str) -> None:
    """Move all that a merged user still holds to the customer, who may be merged meanwhile too."""
    while (customer := customer_of(live, user)).id != user:
        key = user_key(user)
        _move(live, Customer(user, key, live.get([prefix + key for prefix in PREFIXES])), customer)
        user = customer.id


def _move(live: Store, visitor: Customer, customer: Customer) -> None:
    pages = live.get(log.page_keys({visitor.key: visitor.own(USER)}))
    rows = list(log.rows_in(pages.values()))
    history, count = visitor.recorded, customer.own(USER).get("events", 0)
    notes = visitor.own(AMENDED)

    def take_notes(stored: Document) -> Document:
        visitors = stored.get("visitors", {}) | notes.get("visitors", {}) | {visitor.key: visitor.id}
        visitors.pop(customer.key, None)
        cutoffs = {item: Cutoff.of(cutoff) for item, cutoff in notes.get("retracted", {}).items()}
        return _with_retractions(customer.id, cutoffs, stored) | {"visitors": visitors}

    edits: log.Edits = {AMENDED + customer.key: take_notes}
    if history:
        edits[USER + customer.key] = partial(log.summed_up, customer.id, count + len(rows), history)
    log.apply(live, edits | log.appended(customer.id, count, rows))

    def empty(stored: Document) -> Document:
        """Whoever recorded more in the meantime hands that over in turn."""
        is_unchanged = stored.get("history") == visitor.own(USER).get("history")
        return stored and stored | {"into": customer.id} | ({"history": {}} if is_unchanged else {})

    if pages:
        log.remove(live, list(pages), set(rows).__contains__)
    # Pointing the visitor's own visitors at the customer keeps every request to one step.
    edits = {USER + key: lambda stored: stored and stored | {"into": customer.id} for key in visitor.members}
    edits[USER + visitor.key] = empty
    edits[AMENDED + visitor.key] = lambda stored: {} if stored == notes else stored
    edits[FORMAT_1_EVENTS + visitor.key] = lambda _: {}
    log.apply(live, edits)


def retract(live: Store, customer: Customer, items: Collection[str], known: History) -> None:
    """Take items out of a history. `known` is that history."""
    gone, until = set(items), now() + ZONE_SLACK
    cutoffs = {item: Cutoff(until, times_in(known, item)) for item in gone}

    def without_them(by_action: Document) -> Document:
        kept = {action: {i: t for i, t in own.items() if i not in gone} for action, own in by_action.items()}
        return {action: own for action, own in kept.items() if own}

    def from_summary(stored: Document) -> Document:
        return stored and stored | {"history": without_them(stored.get("history", {})), "calls": {}}

    log.remove(live, log.page_keys({customer.key: customer.own(USER)}), lambda row: row.item in gone)
    edits: log.Edits = {
        AMENDED + customer.key: partial(_with_retractions, customer.id, cutoffs),
        USER + customer.key: from_summary,
        FORMAT_1_EVENTS + customer.key: without_them,
    }
    log.apply(live, edits)


def note_erasure(live: Store, customer: Customer, snapshots: Sequence[Store]) -> bool:
    """Keep the customer and their visitors out of every later snapshot. Return whether any was known."""
    logged = [document for snapshot in snapshots for document in snapshot.get(customer.members).values()]
    histories = [customer.recorded, *map(logged_in, logged)]
    present = now()
    cutoff = Cutoff(present + ZONE_SLACK, [time for history in histories for time in times_in(history)])
    keys = [ERASED + key for key in customer.members]
    live.change(keys, lambda _, stored: cutoff.joined(stored) | {"time": present})
    return any(histories) or len(customer.members) > 1


def erase(live: Store, customer: Customer, snapshots: Sequence[Store]) -> None:
    """Delete every document that holds their ids. What leads to a document goes after it."""
    for snapshot in snapshots:
        snapshot.change(customer.members, _deleted)
    live.change(log.page_keys(live.get([USER + key for key in customer.members])), _deleted)
    prefixes = FORMAT_1_EVENTS, ENTERED, USER, AMENDED
    live.change([prefix + key for prefix in prefixes for key in customer.members], _deleted)


def apply_erasures(live: Store) -> None:
    """Finish every erasure in a store that may hold older documents beside the notes, as after a restore."""
    notes = {stored.key.removeprefix(ERASED): stored.document for stored in live.scan(ERASED)}
    # Format 1's notes concern only format 1's events, which are cut as they are read.
    erased_at = {key: note["time"] for key, note in notes.items() if "until" in note}
    if not erased_at:
        return
    stale = [FORMAT_1_EVENTS + key for key in erased_at]
    for prefix in LOG, USER, AMENDED, ENTERED:
        for stored in live.scan(prefix):
            if stored.document.get("began", 0) < erased_at.get(stored.key.split("/")[1], 0):
                stale.append(stored.key)
    live.change(stale, _deleted)


def _with_retractions(user: str, cutoffs: Mapping[str, Cutoff], notes: Document) -> Document:
    earlier = notes.get("retracted", {})
    added = {item: cutoff.joined(earlier.get(item)) for item, cutoff in cutoffs.items()}
    return {"began": now()} | notes | {"id": user, "retracted": earlier | added}


def _deleted(key: str, document: Document) -> Document:
    return {}
