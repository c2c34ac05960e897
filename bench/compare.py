"""Times hlojit beside XLA:CPU on the same HLO and inputs, in alternating rounds, and checks the results and memory.

usage: compare.py [--bin PATH] [--only TEXT] [--keep DIR]

Without --bin it times XLA alone. Ratios are XLA's time over hlojit's: above 1, hlojit is faster.
Compile time runs from program text to a callable, in a warm process for XLA. A failed workload fails the run.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import xla_run  # isort: skip; sets XLA's flags, so it comes before jax

import jax
import numpy as np
from jax._src.lib import _jax

import workloads
from agree import disagreement
from workloads.collectives import COLLECTIVE_WORKLOADS
from workloads.common import f32

ROUNDS = 3

# The scratch that XLA reports leaves out the buffers of its libraries.
SCRATCH_ALLOWANCE = 8 << 20


@dataclass
class Job:
    name: str
    hlo: str
    stablehlo: str
    inputs: list[np.ndarray]
    replicas: int = 1


def jobs(only: str) -> Iterator[Job]:
    for name, (function, arguments) in workloads.programs(only):
        lowered = jax.jit(function, keep_unused=True).lower(*arguments)
        hlo = lowered.compiler_ir("hlo").as_hlo_text(True)
        yield Job(name, hlo, lowered.as_text(), [np.asarray(a) for a in jax.tree.leaves(arguments)])
    for name, (hlo, replicas) in COLLECTIVE_WORKLOADS.items():
        if only in name:
            computation = xla_run.parse(hlo)
            inputs = [f32(replicas, *s.dimensions()) for s in xla_run.parameters(computation)]
            yield Job(name, hlo, _jax.mlir.xla_computation_to_mlir_module(computation), inputs, replicas)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(job: Job, binary: str | None, folder: Path) -> dict[str, float]:
    """The best round's median run time and the best compile time, for each side."""
    stem = folder / job.name.replace("/", "-")
    module, inputs, outputs = (Path(f"{stem}{end}") for end in (".hlo", ".in.npz", ".out.npz"))
    module.write_text(job.hlo)
    xla_run.save(inputs, job.inputs)
    flags = [str(module), "--inputs", str(inputs), "--replicas", str(job.replicas)]
    per_replica = [[a[r] for a in job.inputs] for r in range(job.replicas)] if job.replicas > 1 else [job.inputs]
    executable = xla_run.compile_stablehlo(job.stablehlo, job.replicas)
    call = xla_run.bind(executable, per_replica)
    xla_scratch = executable.get_compiled_memory_stats().temp_size_in_bytes
    expected = [np.stack(r) if job.replicas > 1 else np.asarray(r[0]) for r in call()]
    if binary:
        subprocess.run([binary, "run", *flags, "--output", outputs], check=True, capture_output=True, timeout=300)
        for got, want in zip(xla_run.load(outputs), expected, strict=True):
            if problem := disagreement(got, want):
                raise ValueError(problem)
    runs = max(5, min(100, int(0.2 / seconds(call))))
    samples = defaultdict(list)
    for _ in range(ROUNDS):
        samples["xla_compile"].append(seconds(lambda: xla_run.compile_stablehlo(job.stablehlo, job.replicas)))
        samples["xla_run"].append(statistics.median(seconds(call) for _ in range(runs)))
        if binary:
            command = [binary, "bench", *flags, "--runs", str(runs), "--json"]
            report = json.loads(subprocess.run(command, check=True, capture_output=True, timeout=300).stdout)
            if report["scratch_bytes"] > xla_scratch + SCRATCH_ALLOWANCE:
                raise ValueError(f"{report['scratch_bytes']} bytes of scratch, where XLA needs {xla_scratch}")
            samples["compile"].append(report["compile_seconds"])
            samples["run"].append(statistics.median(report["run_seconds"]))
    return {key: min(values) for key, values in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", help="the hlojit program")
    parser.add_argument("--only", default="", help="only workloads whose name contains this")
    parser.add_argument("--keep", type=Path, help="leave each workload's HLO and inputs in this folder")
    args = parser.parse_args()
    ratios, failed = defaultdict(list), 0
    print(
        f"{'ms':42}{'XLA run':>10}{'XLA comp.':>10}"
        + (f"{'run':>10}{'compile':>10}{'run x':>8}{'comp. x':>8}" if args.bin else "")
    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for job in jobs(args.only):
            try:
                t = measure(job, args.bin, folder)
            except (ValueError, OSError, subprocess.SubprocessError) as error:
                failed += 1
                print(f"{job.name:42}FAILED {(getattr(error, 'stderr', b'') or str(error).encode()).decode()[:200]!r}")
                continue
            row = f"{job.name:42}{1e3 * t['xla_run']:10.3f}{1e3 * t['xla_compile']:10.1f}"
            if args.bin:
                pair = t["xla_run"] / t["run"], t["xla_compile"] / t["compile"]
                ratios[job.name.split("/")[0]].append(pair)
                row += f"{1e3 * t['run']:10.3f}{1e3 * t['compile']:10.1f}{pair[0]:8.2f}{pair[1]:8.1f}"
            print(row, flush=True)
    for group, pairs in ratios.items():
        run, compiled = zip(*pairs)
        mean = statistics.geometric_mean
        print(
            f"{group}: run {mean(run):.2f}x (worst {min(run):.2f}x), "
            f"compile {mean(compiled):.1f}x (worst {min(compiled):.1f}x)"
        )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
