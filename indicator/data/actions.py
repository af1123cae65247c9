"""Which of a model's actions a name stands for."""

from collections.abc import Collection, Iterable

from indicator.errors import UnknownNameError

PURCHASES = {"purchase", "purchased", "buy", "bought", "order", "transaction"}


def own_name(action: str, actions: Collection[str], primary: str) -> str:
    """A shop may record "purchase" while its log says "buy". Any other action keeps its name.

    >>> [own_name(action, ["buy", "view"], "buy") for action in ("purchase", "view", "like")]
    ['buy', 'view', 'like']
    """
    is_synonym = action not in actions and action in PURCHASES and primary in PURCHASES
    return primary if is_synonym else action


def named_in(exclude_seen: bool | tuple[str, ...] | None) -> tuple[str, ...]:
    return exclude_seen if isinstance(exclude_seen, tuple) else ()


def refuse_typos(named: Iterable[str], known: Collection[str]) -> None:
    """Any other unknown action passes, as one night's log may lack it."""
    for action in sorted(set(named).difference(known)):
        for meant in known:
            if _is_typo(action, meant):
                raise UnknownNameError(f"The model has no action {action!r:.80}. Did you mean {meant!r}?")


def _is_typo(given: str, meant: str) -> bool:
    """Whether letters are swapped, or one is wrong, missing or extra. A digit names another action.

    >>> [_is_typo(given, "view") for given in ("veiw", "viev", "vew", "views", "review", "view2")]
    [True, True, True, True, False, False]
    """
    while given and given[0] == meant[:1]:
        given, meant = given[1:], meant[1:]
    if given[:1].isdigit() or meant[:1].isdigit():
        return False
    return sorted(given) == sorted(meant) or given[1:] in (meant, meant[1:]) or given == meant[1:]
