"""Every stored user's history."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from indicator.data.histories import History
from indicator.errors import IndicatorError
from indicator.model.manifest import Generation
from indicator.targets.histories.keys import AMENDED, USER
from indicator.targets.histories.stored import PREFIXES, Customer, history_of, is_format_1
from indicator.targets.store import Document, Store

if TYPE_CHECKING:
    from indicator.targets.target import Target

KEY_DIGITS = "0123456789abcdef"
"""Keys are hashes, so each first digit has a sixteenth of the users, and only those are held at once."""


def stored_histories(target: Target, generation: Generation) -> Iterator[tuple[str, History]]:
    """Each customer's id and history, as a request sees it. Merged visitors count with their customer."""
    snapshot = target.snapshot(generation.name)
    for digit in KEY_DIGITS:
        # On Solr the snapshot's store also holds the model, under keys with a slash.
        logged = {key: document for key, document in _scanned(snapshot, digit).items() if "/" not in key}
        if any(map(is_format_1, logged.values())):
            raise IndicatorError(
                "The serving generation was published by an earlier release, which did not keep users' "
                "ids. Train again first."
            )
        ids = {key: document["user"] for key, document in logged.items()}
        live: dict[str, Document] = {}
        for prefix in PREFIXES:
            found = _scanned(target.live, prefix + digit)
            live |= found
            if prefix in (USER, AMENDED):
                ids |= {key.removeprefix(prefix): document["id"] for key, document in found.items()}
        customers = [Customer(user, key, live) for key, user in ids.items()]
        customers = [customer for customer in customers if "into" not in customer.own(USER)]
        logged |= snapshot.get([key for customer in customers for key in customer.members[1:]])
        for customer in customers:
            if history := history_of(customer, logged, generation.manifest):
                yield customer.id, history


def _scanned(store: Store, prefix: str) -> dict[str, Document]:
    return {stored.key: stored.document for stored in store.scan(prefix) if stored.document}
