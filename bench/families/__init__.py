"""Programs with a size, whose cost may be of a lower order than their text suggests. There is a module for each kind."""

from collections.abc import Iterator

from . import control, parts, reductions, unrolled, updates
from .common import REGISTER, Family


def families(only: str) -> Iterator[tuple[str, Family]]:
    """Each family whose name, such as `updates/masked_write`, contains `only`."""
    for group in updates, parts, reductions, control, unrolled:
        for family in REGISTER[group.__name__]:
            name = f"{group.__name__.removeprefix('families.')}/{family.build.__name__}"
            if only in name:
                yield name, family
