"""The options that place a module on named devices."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hlojit._conversion import check_count
from hlojit._errors import ArgumentError


class Devices(NamedTuple):
    listing: int | tuple[str, ...]
    composites: tuple[tuple[str, tuple[str, ...]], ...]
    is_soft: bool


def device_set(
    devices: int | Sequence[str] | None, composites: Mapping[str, Sequence[str]] | None, soft_placement: bool
) -> Devices | None:
    """Nothing, unless some option asks for placement. Without `devices`, there is then one CPU."""
    if devices is None and not composites and not soft_placement:
        return None
    if isinstance(devices, Sequence):
        listing: int | tuple[str, ...] = _names("devices", devices)
    else:
        check_count("devices", devices)
        listing = devices or 1
    sets = tuple((name, _names("composites", members)) for name, members in (composites or {}).items())
    return Devices(listing, sets, bool(soft_placement))


def _names(option: str, names: Sequence[str]) -> tuple[str, ...]:
    if isinstance(names, str) or not all(isinstance(name, str) for name in names):
        raise ArgumentError(f"`{option}` needs a list of names such as '/cpu:0', but has {names!r}")
    return tuple(names)
