"""Which of a model's actions a recorded action stands for."""

from collections.abc import Collection

PURCHASES = {"purchase", "purchased", "buy", "bought", "order", "transaction"}


def own_name(action: str, actions: Collection[str], primary: str) -> str:
    """A shop may record "purchase" while its log says "buy". Any other action keeps its name.

    >>> [own_name(action, ["buy", "view"], "buy") for action in ("purchase", "view", "like")]
    ['buy', 'view', 'like']
    """
    is_synonym = action not in actions and action in PURCHASES and primary in PURCHASES
    return primary if is_synonym else action
