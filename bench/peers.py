"""Times hlojit beside XLA:CPU, ONNX Runtime and IREE, and checks the results of each.

usage: peers.py --bin PATH [--only TEXT]

It needs the packages of peers-requirements.txt, and prints a Markdown table of milliseconds. The ratio is the best peer's
time over hlojit's. IREE compiles the StableHLO that XLA gets. ONNX Runtime runs what jax2onnx makes of the same function,
for `networks/` and `models/`. Weights are arguments on every side, so none packs them ahead of the run.

A peer runs in a process of its own, so that its threads disturb no other, and a crash or a hang costs only its cell.
"""

import argparse
import os
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from measure import ROUNDS, Job, measure, seconds  # isort: skip; sets XLA's flags, so it comes before jax

import jax
import numpy as np

import workloads
import xla_run
from agree import disagreement
from workloads.common import Program

# For converting, compiling and timing one workload.
TIMEOUT_SECONDS = 90
WRONG_RESULT = 3
THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

# A call that runs once and waits, and what turns its value into arrays.
Peer = tuple[Callable[[], Any], Callable[[Any], list[np.ndarray]]]


def use_integer_products(model: Any) -> Any:
    """jax2onnx widens `s8` operands for a plain MatMul. ONNX Runtime's fast kernel is MatMulInteger of `u8` by `s8`."""
    from onnx import TensorProto, helper, shape_inference

    model = shape_inference.infer_shapes(model)
    graph = model.graph
    are_bytes = {v.name for v in (*graph.input, *graph.value_info) if v.type.tensor_type.elem_type == TensorProto.INT8}
    widenings = (n for n in graph.node if n.op_type == "Cast" and n.attribute[0].i == TensorProto.INT32)
    narrow = {node.output[0]: node.input[0] for node in widenings if node.input[0] in are_bytes}
    nodes = []
    for node in graph.node:
        if node.op_type != "MatMul" or not all(name in narrow for name in node.input):
            nodes.append(node)
            continue
        wrapped, shifted, zero = (f"{node.output[0]}_{part}" for part in ("wrapped", "shifted", "zero"))
        graph.initializer.append(helper.make_tensor(zero, TensorProto.UINT8, [], [128]))
        nodes += [
            helper.make_node("Cast", [narrow[node.input[0]]], [wrapped], to=TensorProto.UINT8),
            helper.make_node("Add", [wrapped, zero], [shifted]),
            helper.make_node("MatMulInteger", [shifted, narrow[node.input[1]], zero], node.output),
        ]
    used = {name for node in nodes for name in node.input} | {output.name for output in graph.output}
    nodes = [node for node in nodes if node.output[0] in used or node.output[0] not in narrow]
    graph.ClearField("node")
    graph.node.extend(nodes)
    return model


def onnx_runtime(job: Job, program: Program) -> Peer:
    # Flax 0.12.12, which jax2onnx imports, reads this private table of older JAX. No workload has a Flax module.
    vars(jax._src.tree_util).setdefault("_registry", {})
    import jax2onnx
    import onnxruntime

    function, structure = program[0], jax.tree.structure(program[1])
    model = jax2onnx.to_onnx(
        lambda *leaves: tuple(jax.tree.leaves(function(*jax.tree.unflatten(structure, leaves)))),
        [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in job.inputs],
    )
    if any(array.dtype == np.int8 for array in job.inputs):
        model = use_integer_products(model)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    feed = {parameter.name: array for parameter, array in zip(session.get_inputs(), job.inputs, strict=True)}
    return lambda: session.run(None, feed), list


def iree(job: Job, _: Program) -> Peer:
    from iree import compiler, runtime

    flags = [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=host",
        "--iree-opt-level=O3",
        "--iree-opt-data-tiling",
        "--iree-input-demote-f64-to-f32=false",
    ]
    code = compiler.compile_str(job.stablehlo, input_type="stablehlo", extra_args=flags)
    runtime.flags.parse_flags(f"--task_topology_group_count={THREADS}")
    config = runtime.Config("local-task")
    module = runtime.load_vm_module(runtime.VmModule.copy_buffer(config.vm_instance, code), config)
    arguments = [runtime.asdevicearray(config.device, array) for array in job.inputs]
    return lambda: module.main(*arguments), lambda results: [result.to_host() for result in as_list(results)]


def as_list(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


# Each peer, with the prefixes of the workloads that it is tried on.
PEERS = {"ONNX Runtime": (onnx_runtime, ("networks/", "models/")), "IREE": (iree, ("",))}


def time_in_this_process(peer: str, name: str, expected: Path) -> int:
    """Prints the best round's median in seconds."""
    program = dict(workloads.programs(name))[name]
    call, to_arrays = PEERS[peer][0](Job.of(name, program), program)
    for got, want in zip(to_arrays(call()), xla_run.load(expected), strict=True):
        # Types that NumPy lacks are stored as raw bytes, and ONNX may choose another width for an integer.
        want = want.view(got.dtype) if want.dtype.kind == "V" else want
        if problem := disagreement(got.astype(want.dtype) if got.dtype.kind == want.dtype.kind else got, want):
            print(problem, file=sys.stderr)
            return WRONG_RESULT
    runs = max(2, min(100, int(0.2 / seconds(call))))
    print(min(statistics.median(seconds(call) for _ in range(runs)) for _ in range(ROUNDS)))
    return 0


def time_peer(peer: str, name: str, expected: Path) -> float | str:
    """Seconds, or why there are none."""
    if not name.startswith(PEERS[peer][1]):
        return ""
    command = [sys.executable, __file__, "--peer", peer, "--only", name, "--expected", str(expected)]
    # A session of its own lets a timeout end the peer's compiler too.
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True) as child:
        try:
            output, errors = child.communicate(timeout=TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            return "too slow"
        finally:
            if child.poll() is None:
                os.killpg(child.pid, signal.SIGKILL)
    if child.returncode == 0:
        return float(output.split()[-1])
    lines = errors.strip().splitlines()
    reason = next((line for line in reversed(lines) if "error" in line.lower()), lines[-1] if lines else "a signal")
    print(f"{name} on {peer}: {reason[:200]}", file=sys.stderr)
    return "wrong" if child.returncode == WRONG_RESULT else "fails"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", help="the hlojit program")
    parser.add_argument("--only", default="", help="only workloads whose name contains this")
    parser.add_argument("--peer", choices=PEERS, help=argparse.SUPPRESS)
    parser.add_argument("--expected", type=Path, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.peer:
        return time_in_this_process(args.peer, args.only, args.expected)
    if not args.bin:
        parser.error("--bin is required")
    print(f"| Workload | hlojit | XLA:CPU | {' | '.join(PEERS)} | Best peer over hlojit |")
    print("|---" * (len(PEERS) + 4) + "|")
    for name, program in workloads.programs(args.only):
        with tempfile.TemporaryDirectory() as folder:
            ours = measure(Job.of(name, program), args.bin, Path(folder))
            # These are hlojit's results, which `measure` has compared with XLA's.
            (expected,) = Path(folder).glob("*.out.npz")
            theirs = [ours["xla_run"], *(time_peer(peer, name, expected) for peer in PEERS)]
        best = min(time for time in theirs if not isinstance(time, str))
        cells = [time if isinstance(time, str) else f"{1e3 * time:.3f}" for time in (ours["run"], *theirs)]
        print(f"| `{name}` | {' | '.join(cells)} | {best / ours['run']:.2f} |", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
