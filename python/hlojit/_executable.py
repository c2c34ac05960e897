"""Modules of HLO text as functions on NumPy arrays."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hlojit import _native
from hlojit._arrays import wrap
from hlojit._conversion import ArraySpec, check_count, convert, describe_parameter
from hlojit._devices import device_set
from hlojit._errors import ArgumentError


class Executable:
    """A compiled module, made by `hlojit.compile`. Any number of threads may call it at once."""

    __module__ = "hlojit"

    def __init__(self, text: str, options: dict[str, Any]) -> None:
        rest = dict(options)
        devices = device_set(rest.pop("devices"), rest.pop("composites"), rest.pop("soft_placement"))
        self._native = native = _native.Executable(text, devices=devices, **rest)
        self._recipe = text, options
        self.device_count = native.device_count
        """The number of replicas times the number of partitions."""
        self.scratch_bytes = native.scratch_bytes
        """The memory for intermediate values that each device needs during a call."""
        self.parameters = tuple(ArraySpec(element, tuple(dims), name) for name, (element, dims) in native.parameters)
        """The arrays that each device takes. Tuples are flattened depth first, and tokens are left out."""
        self.results = tuple(ArraySpec(element, tuple(dims)) for element, dims in native.results)
        """The arrays that each device returns, flattened likewise."""

        device_axis = (self.device_count,) if self.device_count > 1 else ()
        self._result_types = [(device_axis + result.shape, result.dtype) for result in self.results]
        self._argument_axis = (self.device_count,) if options["replicas"] or options["partitions"] else device_axis
        self._parameter_types = [
            ((parameter.shape, self._argument_axis + parameter.shape), parameter.dtype) for parameter in self.parameters
        ]

    def __call__(self, *arguments: Any) -> Any:
        """Runs the module on one array for each parameter. Returns its only result, or else a tuple of them.

        With several devices every result has a leading device axis. An argument may have that axis too; without it,
        every device gets the same array.
        """
        arrays = list(arguments) if len(arguments) == len(self.parameters) else self._match(arguments)
        for index, (shapes, dtype) in enumerate(self._parameter_types):
            array = arrays[index]
            if type(array) is not np.ndarray or array.dtype != dtype or array.shape not in shapes:
                arrays[index] = convert(array, index, self.parameters[index], self._argument_axis)
        buffers = self._native.run(arrays)
        results = [wrap(buffer, shape, dtype) for buffer, (shape, dtype) in zip(buffers, self._result_types)]
        return results[0] if len(results) == 1 else tuple(results)

    def _match(self, arguments: tuple[Any, ...]) -> list[Any]:
        arrays, count = list(_flatten(arguments)), len(self.parameters)
        if len(arrays) < count:
            raise ArgumentError(f"no input for {describe_parameter(len(arrays), self.parameters[len(arrays)])}")
        if len(arrays) > count:
            raise ArgumentError(f"argument {count}: no parameter is left for this array; the module takes {count}")
        return arrays

    def __reduce__(self) -> tuple[Any, ...]:
        text, options = self._recipe
        return functools.partial(compile, **options), (text,)

    def __repr__(self) -> str:
        parameters = ", ".join(f"{parameter.name}: {parameter}" for parameter in self.parameters)
        devices = f" on {self.device_count} devices" if self.device_count > 1 else ""
        return f"<hlojit.Executable ({parameters}) -> ({', '.join(map(str, self.results))}){devices}>"


def _flatten(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        yield from _flatten(value) if isinstance(value, tuple) else [value]


def compile(
    text: str,
    *,
    replicas: int | None = None,
    partitions: int | None = None,
    threads: int | None = None,
    devices: int | Sequence[str] | None = None,
    composites: Mapping[str, Sequence[str]] | None = None,
    soft_placement: bool = False,
    name: str = "<string>",
) -> Executable:
    """Compiles HLO text to a function on NumPy arrays.

    Args:
        text: The module, as JAX and XLA print it.
        replicas: The number of replicas. The default is the header's `replica_count`, else 1.
        partitions: The number of partitions in each replica. The default is the header's `num_partitions`, else 1.
        threads: The most threads that one device keeps busy. The results do not depend on it.
        devices: A count of CPU devices, or a list of names, to place the instructions on as they request.
        composites: Sets of those devices, by name. An instruction that requests one runs on each member.
        soft_placement: Whether a request that cannot be met falls back to another device.
        name: What errors call the text, such as the path of its file.

    Raises:
        ModuleError: If the module is invalid, or hlojit cannot run it.
        ArgumentError: If a count makes no sense.
    """
    if not isinstance(text, str):
        raise ArgumentError(f"expected HLO text as a str, but got {type(text).__name__}")
    counts = {"replicas": replicas, "partitions": partitions, "threads": threads}
    for option, count in counts.items():
        check_count(option, count)
    placement = {"devices": devices, "composites": composites, "soft_placement": soft_placement}
    return Executable(text.removeprefix("\ufeff"), {"name": str(name), **counts, **placement})
