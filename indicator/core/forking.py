"""Locks that a forked child never inherits in the middle of another thread's work."""

import os
from threading import RLock
from weakref import WeakSet

_locks: WeakSet[RLock] = WeakSet()
_registry = RLock()
_held: list[RLock] = []


def fork_safe_lock() -> RLock:
    """A re-entrant lock that a fork waits for, so the child finds it free and what it guards whole."""
    lock = RLock()
    with _registry:
        _locks.add(lock)
    return lock


def _take_all() -> None:
    """Another thread may hold one lock and want a second, so a long wait lets go of all and starts again."""
    while True:
        _registry.acquire()
        locks = list(_locks)
        for lock in locks:
            if not lock.acquire(timeout=0.05):
                break
            _held.append(lock)
        if len(_held) == len(locks):
            return
        _release_all()


def _release_all() -> None:
    while _held:
        _held.pop().release()
    _registry.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_take_all, after_in_parent=_release_all, after_in_child=_release_all)
