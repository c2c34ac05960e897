"""Times hlojit beside XLA:CPU on the same HLO and inputs, in alternating rounds, and checks the results and memory.

usage: compare.py [--bin PATH] [--only TEXT] [--keep DIR]

Without --bin it times XLA alone. Ratios are XLA's time over hlojit's: above 1, hlojit is faster.
Compile time runs from program text to a callable, in a warm process for XLA. A failed workload fails the run.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import xla_run  # isort: skip; sets XLA's flags, so it comes before jax

from jax._src.lib import _jax

import workloads
from measure import Job, measure
from workloads.collectives import COLLECTIVE_WORKLOADS
from workloads.common import f32

# The scratch that XLA reports leaves out the buffers of its libraries.
SCRATCH_ALLOWANCE = 8 << 20


def jobs(only: str) -> Iterator[Job]:
    for name, program in workloads.programs(only):
        yield Job.of(name, program)
    for name, (hlo, replicas) in COLLECTIVE_WORKLOADS.items():
        if only in name:
            computation = xla_run.parse(hlo)
            inputs = [f32(replicas, *s.dimensions()) for s in xla_run.parameters(computation)]
            yield Job(name, hlo, _jax.mlir.xla_computation_to_mlir_module(computation), inputs, replicas)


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
            if t.get("scratch", 0) > t["xla_scratch"] + SCRATCH_ALLOWANCE:
                failed += 1
                print(f"{job.name:42}MEMORY {t['scratch']} bytes of scratch, where XLA reports {t['xla_scratch']}")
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
