"""A traced function as native code."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax

from hlojit import _native
from hlojit._arrays import AnyArray, dtype_of, wrap
from hlojit._devices import Devices
from hlojit._errors import ModuleError
from hlojit._jax import constants, private

_CALLBACK_TARGETS = ("xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback")


@dataclass(frozen=True)
class Program:
    """An executable that takes some leaves of the arguments, and then `constants`."""

    executable: _native.Executable
    kept_leaves: list[int]
    constants: list[AnyArray]


def check_types(traced: Any) -> None:
    """Refuses a function that takes, returns or closes over anything but arrays."""
    jaxpr = traced.jaxpr
    for aval in (*jaxpr.in_avals, *jaxpr.out_avals, *map(jax.typeof, jaxpr.consts)):
        if not isinstance(aval, jax.core.ShapedArray):
            raise ModuleError(
                f"hlojit passes only arrays to and from `{traced.fun_name}`, but it uses a {aval}; "
                "pass an array and return the new value, or keep `jax.jit` for this function"
            )


def compile_traced(traced: Any, leaves: list[Any], threads: int | None, devices: Devices | None) -> Program:
    check_types(traced)
    name = f"<jit {traced.fun_name}>"
    traced, hoisted = constants.hoist(traced, leaves)
    lowering = private.lower(traced)
    executable = _native.Executable(
        lowering.text,
        name,
        threads=threads,
        devices=devices,
        custom_calls=dict.fromkeys(_CALLBACK_TARGETS, _dispatcher(lowering.callbacks)),
        has_effects=bool(lowering.callbacks and traced.jaxpr.effects),
    )
    kept, count = lowering.kept_arguments, len(leaves)
    kept_constants = [hoisted[index - count] for index in kept if index >= count]
    return Program(executable, [index for index in kept if index < count], kept_constants)


def _dispatcher(callbacks: list[Callable[..., Sequence[Any]]]) -> Callable[..., list[object]]:
    def dispatch(config: str, inputs: list[tuple[str, list[int], _native.Buffer]]) -> list[object]:
        [index] = re.findall(r"\bindex = (\d+)", config)
        arrays = [wrap(buffer, dims, dtype_of(element)) for element, dims, buffer in inputs]
        return [result.tobytes() for result in callbacks[int(index)](*arrays)]

    return dispatch
