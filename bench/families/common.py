"""The register of families."""

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from workloads.common import Program

Builder = Callable[[int], Program]


class Family(NamedTuple):
    build: Builder
    size: int
    """The smaller of the two sizes that are measured."""


# The families of each module, in the order of their definitions.
REGISTER: dict[str, list[Family]] = defaultdict(list)


def family(size: int) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        REGISTER[build.__module__].append(Family(build, size))
        return build

    return register
