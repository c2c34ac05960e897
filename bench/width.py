"""Times five workloads beside the same loops in C, on one thread, at each vector width of this x86-64 processor.

usage: width.py --bin PATH [--only TEXT]

The loops are in loops.c, and CC names their compiler. Both sides must give the same bits. Prints a Markdown table,
whose ratios are hlojit's time over C's, and fails if one is above 1.5.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import ROUNDS, Job, Runner, seconds  # isort: skip; sets XLA's flags, so it comes before jax

import numpy as np

import workloads

NAMES = "batched_lorenz", "chebyshev_f64", "sharpen_u8", "hamming_distances", "dropout_mask"
MAX_RATIO = 1.5
RUNS = 30
CACHE_LINE = 64
COMPILER = os.environ.get("CC", "cc")

# Without `-fno-trapping-math`, which changes no value, GCC keeps a branch around a division.
FLAGS = "-O3", "-ffp-contract=off", "-fno-trapping-math", "-shared", "-fPIC"


@dataclass
class Width:
    bits: int
    isa: str
    march: str
    # What the C compiler defines on a processor that has this width.
    macro: str

    def build(self, folder: Path) -> ctypes.CDLL:
        library = folder / f"loops-{self.bits}.so"
        target = f"-march={self.march}", f"-mprefer-vector-width={self.bits}"
        subprocess.run([COMPILER, *FLAGS, *target, Path(__file__).with_name("loops.c"), "-o", library], check=True)
        return ctypes.CDLL(str(library))


# At 512 bits both sides use the extensions that the processor has, such as population counts.
WIDTHS = (
    Width(128, "baseline", "x86-64-v2", "__SSE4_2__"),
    Width(256, "avx2", "x86-64-v3", "__AVX2__"),
    Width(512, "avx512", "native", "__AVX512BW__"),
)


def present_widths() -> list[Width]:
    macros = subprocess.check_output([COMPILER, "-march=native", "-dM", "-E", "-xc", os.devnull], text=True).split()
    return [width for width in WIDTHS if width.macro in macros]


def aligned_copy(array: np.ndarray) -> np.ndarray:
    """hlojit's arrays start on a cache line, and NumPy's need not."""
    memory: np.ndarray = np.empty(array.nbytes + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def race(job: Job, runner: Runner, library: ctypes.CDLL) -> tuple[float, float]:
    """The best round's median run time of hlojit, and that of C."""
    expected = runner.results()
    arguments = [aligned_copy(array) for array in job.inputs]
    results = [aligned_copy(np.zeros_like(array)) for array in expected]
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arguments + results]
    loop = library[job.name]
    loop(*pointers)
    if any(got.tobytes() != want.tobytes() for got, want in zip(results, expected, strict=True)):
        raise ValueError(f"{job.name}: the results of C and hlojit differ")
    ours, theirs = [], []
    for _ in range(ROUNDS):
        ours.append(statistics.median(runner.bench(RUNS)["run_seconds"]))
        theirs.append(statistics.median(seconds(lambda: loop(*pointers)) for _ in range(RUNS)))
    return min(ours), min(theirs)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="the hlojit program")
    parser.add_argument("--only", default="", help="only workloads whose name contains this")
    args = parser.parse_args()
    chosen = [name for name in NAMES if args.only in name]
    jobs = [Job.of(name, program) for name in chosen for _, program in workloads.programs(f"compute/{name}")]
    print("| Workload | Bits | hlojit, ms | C, ms | Ratio |")
    print("|---|---|---|---|---|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        libraries = [(width, width.build(folder)) for width in present_widths()]
        for job in jobs:
            for width, library in libraries:
                runner = Runner.of(job, args.bin, folder, "--threads", "1", debug=f"isa={width.isa}")
                ours, theirs = race(job, runner, library)
                failed |= ours > MAX_RATIO * theirs
                cells = f"{1e3 * ours:.3f} | {1e3 * theirs:.3f} | {ours / theirs:.2f}"
                print(f"| `{job.name}` | {width.bits} | {cells} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
