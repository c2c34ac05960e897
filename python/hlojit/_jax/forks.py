"""Lets a forked child trace and lower, although JAX would wait there for threads that only the parent has."""

import os
import sys
import threading
import traceback

import jax

from hlojit._jax import private

_is_fork_during_trace = False
_has_unfinished_traces = False


def prepare_to_trace() -> None:
    """JAX's caches make a thread wait for an entry that another is working on, even one that a fork left behind."""
    global _has_unfinished_traces
    if _has_unfinished_traces:
        jax.clear_caches()
        _has_unfinished_traces = False


def _is_another_thread_in_jax() -> bool:
    others = (top for thread, top in sys._current_frames().items() if thread != threading.get_ident())
    frames = (frame for top in others for frame, _line in traceback.walk_stack(top))
    return any(str(frame.f_globals.get("__name__")).startswith("jax.") for frame in frames)


def _before_fork() -> None:
    global _is_fork_during_trace
    _is_fork_during_trace = _is_another_thread_in_jax()


def _in_child() -> None:
    global _has_unfinished_traces
    # Clearing the caches in every child would have XLA compile there, which may hang.
    _has_unfinished_traces |= _is_fork_during_trace
    private.replace_mlir_threads()


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
