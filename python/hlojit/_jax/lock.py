"""The lock under which a function is traced and compiled."""

import contextlib
import os
import threading
from collections.abc import Iterator

from hlojit._jax import forks


class CompileLock:
    """A reentrant lock that a forked child finds free, since the thread that held it is not there to release it."""

    def __init__(self) -> None:
        self._by_process: dict[int, threading.RLock] = {}

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        forks.prepare_to_trace()
        with self._by_process.setdefault(os.getpid(), threading.RLock()):
            yield
