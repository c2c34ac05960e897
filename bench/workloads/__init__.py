"""The benchmark programs, with a module for each group. All but `collectives` are written in JAX."""

from collections.abc import Iterator

from . import arrays, compute, irregular, linalg, loops, models, networks, science
from .common import REGISTER, Program, reseed


def programs(only: str) -> Iterator[tuple[str, Program]]:
    """Builds each JAX program whose name, such as `loops/lstm`, contains `only`."""
    for group in loops, arrays, compute, models, networks, linalg, irregular, science:
        for build in REGISTER[group.__name__]:
            name = f"{group.__name__.removeprefix('workloads.')}/{build.__name__}"
            if only in name:
                reseed()
                yield name, build()
