"""Times programs from other fields through `hlojit.jit` and `jax.jit`, at a small and a large size.

usage: fields.py [--only TEXT]

It prints the rows of a table. Ratios are JAX's time over hlojit's, and a wrong result fails the run.
"""

import argparse
import functools
import statistics
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

import hlojit
from agree import disagreement
from measure import seconds
from workloads.common import Program, reseed
from workloads.fields import FIELDS

SIZES = 1, 100
ROUNDS = 3
CALLS = 7


def finish(function: Callable[..., Any], arguments: Any) -> Any:
    return jax.block_until_ready(function(*arguments))


def times(program: Program) -> list[float]:
    """The best round's median for each side, in seconds."""
    function, arguments = program[0], jax.device_put(program[1])
    calls = [functools.partial(finish, jit(function), arguments) for jit in (jax.jit, hlojit.jit)]
    for wanted, found in zip(*(jax.tree.leaves(call()) for call in calls), strict=True):
        if problem := disagreement(np.asarray(found), np.asarray(wanted)):
            sys.exit(problem)
    rounds = [[statistics.median(seconds(call) for _ in range(CALLS)) for call in calls] for _ in range(ROUNDS)]
    return list(np.min(rounds, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="only programs whose name contains this")
    only = parser.parse_args().only
    jax.config.update("jax_enable_x64", True)
    for build in (build for build in FIELDS if only in build.__name__):
        cells = []
        for size in SIZES:
            reseed()
            theirs, ours = times(build(size))
            cells += [f"{1e3 * theirs:.3f}", f"{1e3 * ours:.3f}", f"{theirs / ours:.2f}"]
        print(f"| `{build.__name__}` | {' | '.join(cells)} |", flush=True)
