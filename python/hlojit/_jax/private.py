"""Every use of JAX's internals, so that a new version of JAX means reading one file."""

# mypy: disable-error-code="attr-defined"

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
from jax._src import config, core, dtypes, sharding_impls, tree_util, util
from jax._src.interpreters import mlir, pxla
from jax._src.lib import jax_jit, xla_client
from jax._src.random import prng

from hlojit._arrays import AnyArray

ArrayImpl: Any = xla_client.ArrayImpl
KeyArray: Any = prng.PRNGKeyArray

# Outside all transformations, `current_trace.value` is `eval_trace`.
current_trace: Any = core.trace_state_strong_ref
eval_trace: Any = core.eval_trace
# The settings that tracing depends on, such as `jax_enable_x64`.
trace_context: Callable[[], tuple[Any, ...]] = config.trace_context
debug_nans: Any = config.debug_nans
debug_infs: Any = config.debug_infs
disable_jit: Any = config.disable_jit

# Splits arguments into a hashable signature and array leaves, exactly as `jax.jit` does.
parse_arguments: Callable[..., tuple[Any, list[Any]]] = jax_jit.parse_arguments
pytree_registry: Any = tree_util.tracing_registry

# Makes `jax.clear_caches` call the object's `cache_clear`.
register_cache: Callable[[Any, str], None] = util.register_cache


def static_arguments(jitted: Any) -> tuple[tuple[int, ...], tuple[str, ...]]:
    """The static positions and names of a `jax.jit` function, each completed from the other."""
    return jitted._jit_info.static_argnums, jitted._jit_info.static_argnames


def unjitted(function: Any) -> Callable[..., Any] | None:
    """What `jax.jit` wrapped, if it made `function`."""
    return function._fun if isinstance(function, xla_client._xla.PjitFunction) else None


def key_data(key: Any) -> Any:
    return key._base_array


def key_type(key: Any) -> tuple[Any, ...]:
    """Tells typed keys apart as `jax.typeof` does, at a fraction of the cost, and by the class of their data."""
    data = key._base_array
    return key._impl, type(data), data.aval


def key_from_data(aval: Any, data: jax.Array) -> jax.Array:
    return prng.PRNGKeyArray(aval.dtype._impl, data)


def stored_aval(aval: Any) -> Any:
    """The type of the numbers behind a value, on no mesh. Typed keys are `uint32`, with an axis more."""
    stored = core.physical_aval(aval)
    return core.ShapedArray(stored.shape, stored.dtype, stored.weak_type)


def to_device(array: AnyArray, aval: Any) -> jax.Array:
    """Like `jax.device_put`, but it keeps a weak or 64-bit type, shares the memory, and is never traced."""
    device = pxla.get_default_device()
    sharding = sharding_impls.make_single_device_sharding(device)
    placed: jax.Array = xla_client.batched_device_put(aval, sharding, [array], [device], False, enable_x64=True)
    return placed


def register_array_type(cls: type, to_jax: Callable[[Any], jax.Array]) -> None:
    """Makes JAX take instances of `cls` wherever it takes arrays, by the hooks that its typed keys use."""
    core.pytype_aval_mappings[cls] = lambda array: array.aval
    dtypes.register_canonicalize_value_handler(cls, to_jax)
    mlir.register_constant_handler(cls, lambda array, aval: mlir.ir_constant(to_jax(array), aval=aval))
    pxla.shard_arg_handlers[cls] = lambda arrays, *placement: pxla.shard_args(*placement, [*map(to_jax, arrays)])
    # This keeps calls of `jax.jit` functions on their fast path.
    tree_util.dispatch_registry.register_node(cls, lambda array: ((to_jax(array),), None), lambda _, parts: parts[0])


@dataclass(frozen=True)
class Lowering:
    """A function as HLO."""

    text: str
    kept_arguments: list[int]
    """The leaves that became parameters."""
    callbacks: list[Callable[..., Sequence[Any]]]
    """Functions from arrays to arrays, by the `index` in a custom call's `backend_config`."""


def lower(traced: Any) -> Lowering:
    lowered = traced.lower(lowering_platforms=("cpu",))
    details = lowered._lowering.compile_args
    text = lowered.compiler_ir("hlo").as_hlo_text(print_large_constants=True)
    return Lowering(text, sorted(details["kept_var_idx"]), [*map(_without_token, details["host_callbacks"])])


def _without_token(callback: Callable[..., Sequence[Any]]) -> Callable[..., Sequence[Any]]:
    if "token" not in inspect.signature(callback).parameters:
        return callback
    return lambda *arrays: callback(None, *arrays)[1:]
