"""`hlojit.export`: a JAX function and its arguments as files for `hlojit run`."""

import os
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax

from hlojit._arrays import AnyArray, is_numpy_type
from hlojit._errors import ArgumentError, ModuleError
from hlojit._jax import export_files, forks, private
from hlojit._jax.export_files import Exported
from hlojit._jax.jit import Jitted
from hlojit._jax.leaves import to_numpy
from hlojit._jax.program import check_types
from hlojit._versions import uses_jax_internals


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
        fn: A function. If `hlojit.jit` or `jax.jit` has wrapped it, its static and donated arguments stay so.
        *args: The arguments. Each leaf that is not static becomes a parameter, whether `fn` uses it or not.
        path: `model.hlo` or `model` gives `model.hlo` and `model.npz`. A folder gets `module.hlo` and `module.npz`.
        static_argnums: As for `jax.jit`.
        static_argnames: As for `jax.jit`.
        **kwargs: Keyword arguments. Their leaves follow those of `args`, sorted by name.

    Raises:
        ModuleError: If `fn` calls back into Python.
        FileExistsError: If either file is there already, and is not as an export left it. Nothing is written then.
    """
    if isinstance(fn, types.MethodType) and isinstance(fn.__func__, Jitted):
        args, fn = (fn.__self__, *args), fn.__func__
    fn = fn._jax_jitted if isinstance(fn, Jitted) else fn
    donation: dict[str, Any] = {}
    if (plain := private.unjitted(fn)) and static_argnums is None and static_argnames is None:
        donation["donate_argnums"], donation["donate_argnames"] = private.donated_arguments(fn)
        fn, (static_argnums, static_argnames) = plain, private.static_arguments(fn)
    jitted = jax.jit(fn, static_argnums=static_argnums, static_argnames=static_argnames, keep_unused=True, **donation)

    forks.prepare_to_trace()
    traced = jitted.trace(*args, **kwargs)
    check_types(traced)
    lowering = private.lower(traced, embed_constants=True)
    if lowering.callbacks:
        raise ModuleError(
            f"`{traced.fun_name}` calls back into Python, which an exported module cannot do; remove "
            "`jax.debug.print`, `jax.pure_callback` and their kin, and return the values instead "
            "(for Equinox and Diffrax, set the environment variable EQX_ON_ERROR=nan)"
        )
    static = private.static_arguments(jitted)
    _, leaves = private.parse_arguments(args, (*kwargs.values(),), (*kwargs,), *static, private.pytree_registry)
    arrays = [*map(_to_stored, leaves, traced.jaxpr.in_avals)]

    files = export_files.choose_files(path)
    export_files.write(files, lowering.text, arrays)
    return files


@uses_jax_internals
def _to_stored(leaf: Any, aval: Any) -> AnyArray:
    if isinstance(leaf, jax.ShapeDtypeStruct):
        raise ArgumentError(f"hlojit.export writes the inputs too, so it needs an array instead of {leaf}")
    array = to_numpy(leaf, aval)
    return array if is_numpy_type(array.dtype) else array.view(f"V{array.itemsize}")
