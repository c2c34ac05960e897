"""The lock under which a function is traced and compiled."""

import contextlib
import os
import threading
from collections.abc import Iterator

import jax

# The process of each thread that holds such a lock, or waits for one.
_users: dict[object, int] = {}


class CompileLock:
    """A reentrant lock that a forked child finds free, since the thread that held it is not there to release it."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        process, user = os.getpid(), object()
        _forget_unfinished_traces(process)
        _users[user] = process
        try:
            with self._by_process.setdefault(process, threading.RLock()):
                yield
        finally:
            _users.pop(user, None)


def _forget_unfinished_traces(process: int) -> None:
    """JAX's caches make a thread wait for an entry that another is working on, even one that a fork left behind."""
    left_behind = [user for user, owner in _users.copy().items() if owner != process]
    if left_behind:
        jax.clear_caches()
    for user in left_behind:
        _users.pop(user, None)
