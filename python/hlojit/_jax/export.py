"""`hlojit.export`: a JAX function and its arguments as files for `hlojit run`."""

import contextlib
import os
import types
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import jax
import numpy as np

from hlojit._arrays import AnyArray
from hlojit._errors import ArgumentError, ModuleError
from hlojit._jax import private
from hlojit._jax.jit import Jitted
from hlojit._jax.leaves import to_numpy
from hlojit._jax.program import check_types


class Exported(NamedTuple):
    """The files for `hlojit run MODULE --inputs INPUTS`."""

    module: Path
    inputs: Path


def export(
    fn: Callable[..., Any],
    /,
    *args: Any,
    path: str | os.PathLike[str],
    static_argnums: int | Sequence[int] | None = None,
    static_argnames: str | Iterable[str] | None = None,
    **kwargs: Any,
) -> Exported:
    """Writes `fn` as HLO text with all its constants, and the leaves of its arguments as an `.npz` file.

    Args:
        fn: A function. If `hlojit.jit` or `jax.jit` has wrapped it, its static arguments stay static.
        *args: The arguments. Each leaf that is not static becomes a parameter, whether `fn` uses it or not.
        path: `model.hlo` or `model` gives `model.hlo` and `model.npz`. A folder gets `module.hlo` and `module.npz`.
        static_argnums: As for `jax.jit`.
        static_argnames: As for `jax.jit`.
        **kwargs: Keyword arguments. Their leaves follow those of `args`, sorted by name.

    Raises:
        ModuleError: If `fn` calls back into Python.
    """
    if isinstance(fn, types.MethodType) and isinstance(fn.__func__, Jitted):
        args, fn = (fn.__self__, *args), fn.__func__
    fn = fn._jax_jitted if isinstance(fn, Jitted) else fn
    if (plain := private.unjitted(fn)) and static_argnums is None and static_argnames is None:
        fn, (static_argnums, static_argnames) = plain, private.static_arguments(fn)
    jitted = jax.jit(fn, static_argnums=static_argnums, static_argnames=static_argnames, keep_unused=True)

    traced = jitted.trace(*args, **kwargs)
    check_types(traced)
    lowering = private.lower(traced)
    if lowering.callbacks:
        raise ModuleError(
            f"`{traced.fun_name}` calls back into Python, which an exported module cannot do; remove "
            "`jax.debug.print`, `jax.pure_callback` and their kin, and return the values instead "
            "(for Equinox and Diffrax, set the environment variable EQX_ON_ERROR=nan)"
        )
    static = private.static_arguments(jitted)
    _, leaves = private.parse_arguments(args, (*kwargs.values(),), (*kwargs,), *static, private.pytree_registry)
    arrays = [*map(_to_stored, leaves, traced.jaxpr.in_avals)]

    files = _choose_files(path)
    files.module.parent.mkdir(parents=True, exist_ok=True)
    with _whole(files.module) as module, _whole(files.inputs) as inputs:
        module.write(lowering.text.encode())
        np.savez(inputs, *arrays)
    return files


def _to_stored(leaf: Any, aval: Any) -> AnyArray:
    if isinstance(leaf, jax.ShapeDtypeStruct):
        raise ArgumentError(f"hlojit.export writes the inputs too, so it needs an array instead of {leaf}")
    array = to_numpy(leaf, aval)
    is_numpy_type = array.dtype.type.__module__ == "numpy"
    return array if is_numpy_type else array.view(f"V{array.itemsize}")


def _choose_files(path: str | os.PathLike[str]) -> Exported:
    module = Path(path)
    if module.is_dir() or os.fspath(path).endswith(os.sep):
        module /= "module.hlo"
    elif module.suffix == ".npz":
        module = module.with_suffix(".hlo")
    elif module.suffix not in (".hlo", ".txt"):
        module = module.with_name(f"{module.name}.hlo")
    return Exported(module, module.with_suffix(".npz"))


@contextlib.contextmanager
def _whole(path: Path) -> Iterator[BinaryIO]:
    """Opens a file that appears whole or not at all."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
