"""Whatever the installed JAX can emit for a CPU either runs, or is listed here with the reason why it need not."""

import ast
import re
from fnmatch import fnmatchcase
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax._src.lax import parallel
from jax.experimental import sparse
from jax.experimental.buffer_callback import buffer_callback
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxlib import _hlo, xla_client
from support import ROOT

import hlojit

# Patterns of targets, by the reason why no program that XLA:CPU runs brings them to hlojit.
UNREACHABLE_TARGETS = {
    "only lowered for a GPU": [
        "AllocateBuffer",
        "cu_*",
        "cusolver_*",
        "fused",
        "hip_*",
        "thunky.*",
        "{platform}*",
        "{target_name_prefix}*",
    ],
    "only lowered for a TPU": ["compute-on-start", "compute-on-done", "tpu_custom_call", "xla.async_*"],
    "a CPU has a LAPACK rule instead": ["Eigh", "LuDecomposition", "ProductOfElementaryHouseholderReflectors", "Qr"],
    "only lowered for polymorphic shapes, which HLO cannot hold": ["shape_assertion", "stablehlo.dynamic_*"],
    "replaced by opcodes on the way from StableHLO to HLO": ["ApproxTopK", "ragged_all_to_all"],
    "stands for targets that jaxlib registers, which are checked": ["xla_ffi{partition}_python_{device}_callback"],
}

UNREACHABLE_OPCODES = {"dot-general": "XLA:CPU does not run it"}

# The spellings that do not follow from the names in `HloOpcode`.
SPELLINGS = {
    "kClz": "count-leading-zeros",
    "kCos": "cosine",
    "kExp": "exponential",
    "kExpm1": "exponential-minus-one",
    "kLog1p": "log-plus-one",
    "kOptimizationBarrier": "opt-barrier",
    "kPopulationCount": "popcnt",
    "kSin": "sine",
    "kTopK": "topk",
}

# The functions by which a lowering rule makes a custom call. Each takes the target first, or by keyword.
EMITTERS = {"CustomCallOp", "build_ffi_lowering_function", "custom_call", "ffi_call", "ffi_lowering"}

# Folders of rules for accelerators and other frameworks, and of stored test modules.
OTHER_FOLDERS = {"cudnn", "internal_test_util", "jax2tf", "mosaic", "pallas"}


def spelled(node, assignments):
    """The text of a literal, perhaps within an MLIR attribute or behind a name. An f-string keeps its braces."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.JoinedStr():
            return ast.unparse(node)[2:-1]
        case ast.Call(ast.Attribute(attr="get"), [argument]):
            return spelled(argument, assignments)
        case ast.Name(name):
            return spelled(assignments.get(name), {})
    return None


def targets_in(source):
    nodes = list(ast.walk(ast.parse(source)))
    assignments = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(tuple(EMITTERS)):
            named = [keyword.value for keyword in node.keywords if keyword.arg == "call_target_name"]
            yield from filter(None, (spelled(target, assignments) for target in named or node.args[:1]))


def targets_of_lowering_rules():
    root = Path(jax.__file__).parent
    paths = [path for path in root.rglob("*.py") if OTHER_FOLDERS.isdisjoint(path.relative_to(root).parts)]
    sources = [path.read_text(encoding="utf-8") for path in paths]
    return {target for source in sources if any(name in source for name in EMITTERS) for target in targets_in(source)}


def registered_targets():
    jax.devices()  # Starting the back end registers the targets.
    return set(xla_client.custom_call_targets("cpu"))


def is_built_in(target):
    try:
        hlojit.compile(f'r = () custom-call(), custom_call_target="{target}"')
    except hlojit.ModuleError as error:
        return "unknown custom-call target" not in str(error)
    return True


def mesh():
    return Mesh(np.array(jax.devices()), ("i",))


def on_each_device(function):
    return lambda x: jax.shard_map(function, mesh=mesh(), in_specs=PartitionSpec("i"), out_specs=PartitionSpec("i"))(x)


def by_callback(x):
    return jax.pure_callback(np.negative, x, x)


def by_buffer_callback(x):
    return buffer_callback(lambda _, out, own: np.copyto(np.asarray(out), own), jax.typeof(x))(x)


def with_partitioned_print(x):
    jax.debug.print("{}", x[0, 0], partitioned=True)
    return x


def with_inspection(x):
    x = lax.with_sharding_constraint(x * 2, NamedSharding(mesh(), PartitionSpec("i")))
    jax.debug.inspect_array_sharding(x, callback=lambda _: None)
    return x


def with_pinned_reference(x):
    reference = jax.new_ref(x, pin=True)
    reference[0] += 1
    return reference[...]


def with_sink(x):
    jax._src.lax.lax.dce_sink(x * 2, prevent_mlir_dce=True)
    return x


@custom_partitioning
def row_sums(x):
    return jnp.cumsum(x, axis=1)


row_sums.def_partition(
    partition=lambda mesh, operands, result: (mesh, row_sums.fun, result.sharding, (operands[0].sharding,)),
    sharding_rule="i j -> i j",
)


def with_custom_partitioning(x):
    x = lax.with_sharding_constraint(x, NamedSharding(mesh(), PartitionSpec("i")))
    return lax.fori_loop(0, 2, lambda _, x: jax.jit(row_sums)(x) / 8, row_sums(x))


def sparse_product(x):
    return sparse.BCSR.fromdense(jnp.tril(x), nse=48) @ x


# A program for each target that takes more than its name: attributes, a Python function, or a partner.
PROGRAMS = {
    "CustomSPMDPartitioning": with_custom_partitioning,
    "InspectSharding": with_inspection,
    "Pin": with_pinned_reference,
    "all-gather-start": on_each_device(lambda x: parallel.all_gather_start(x, "i", axis=1, tiled=True).done()),
    "all-reduce-start": on_each_device(lambda x: parallel.psum_start(x, "i").done()),
    "all-to-all-start": on_each_device(lambda x: parallel.all_to_all_start(x, "i", 1, 0, tiled=True).done()),
    "collective-permute-start": on_each_device(lambda x: parallel.ppermute_start(x, "i", [(0, 1), (1, 3)]).done()),
    "cpu_csr_sparse_dense_ffi": sparse_product,
    "cpu_digamma_ffi": lax.digamma,
    "cpu_lgamma_ffi": lax.lgamma,
    "dce_sink": with_sink,
    "reduce-scatter-start": on_each_device(
        lambda x: parallel.psum_scatter_start(x, "i", scatter_dimension=1, tiled=True).done()
    ),
    "xla_buffer_python_cpu_callback": by_buffer_callback,
    "xla_ffi_partitioned_python_cpu_callback": with_partitioned_print,
    "xla_ffi_python_cpu_callback": by_callback,
}


@pytest.fixture(scope="module")
def targets():
    return registered_targets() | targets_of_lowering_rules()


def test_the_search_finds_targets_in_every_form(targets):
    assert {"lapack_sgetrf_ffi", "LayoutConstraint", "InspectSharding", "AllocateBuffer"} <= targets


def test_every_target_runs_or_has_a_reason(targets):
    patterns = [pattern for group in UNREACHABLE_TARGETS.values() for pattern in group]
    reachable = {target for target in targets if not any(fnmatchcase(target, pattern) for pattern in patterns)}
    assert sorted(target for target in reachable - {*PROGRAMS} if not is_built_in(target)) == []


@pytest.mark.parametrize("target", PROGRAMS)
def test_a_program_with_the_target_agrees_with_jax(target, targets):
    if target not in targets or (target == "Pin" and jax.__version_info__ < (0, 12)):
        pytest.skip("XLA:CPU does not run this target for this JAX")
    x = np.linspace(-3.3, 9.4, 64, dtype=np.float32).reshape(8, 8)
    theirs = jax.jit(PROGRAMS[target])
    assert f'custom_call_target="{target}"' in theirs.lower(x).as_text("hlo")
    np.testing.assert_allclose(hlojit.jit(PROGRAMS[target])(x), theirs(x), rtol=1e-5, atol=1e-5)


def test_every_opcode_runs_or_has_a_reason():
    # The Rust tests run each opcode that the manual lists, compiled and interpreted.
    manual = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")
    section = manual.split("\n## Opcodes")[1].split("\n## ")[0]
    rows = [line.split("|")[1] for line in section.splitlines() if line.startswith("| `")]
    listed = {name for row in rows for name in re.findall("`(.+?)`", row)}

    names = [name for name in dir(_hlo.HloOpcode) if re.match("k[A-Z]", name)]
    opcodes = {SPELLINGS.get(name) or "-".join(re.findall("[A-Z][^A-Z]*", name)).lower() for name in names}
    assert "add" in opcodes
    assert sorted(opcodes - listed - set(UNREACHABLE_OPCODES)) == []
