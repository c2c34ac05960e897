"""Estimates what many cores would gain on each long workload, from `hlojit profile`.

usage: cores.py --bin PATH [--only TEXT] [--cores N]

It prints a Markdown table of the workloads outside `loops/` that take one thread more than 5 ms. The last column names the
step that would take the longest on all the cores, with the tasks that it offers.
"""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

from measure import Job, Runner  # isort: skip; sets XLA's flags, so it comes before jax

import workloads

MIN_SECONDS = 5e-3
TRIALS = 3

STEP = re.compile(
    r"^ *(?P<ms>[\d.]+) .*? (?P<tasks>\d+) +\d+% +(?P<speedup>[\d.]+)x  (?P<name>small arrays|\S+)", re.MULTILINE
)
TOTALS = re.compile(r"must do (?P<serial>[\d.]+)% .* at most (?P<speedup>[\d.]+)x")


def estimate(report: str) -> tuple[float, str]:
    """The speed-up, and the cells that report it."""
    totals = TOTALS.search(report)
    if not totals:
        raise ValueError(f"no totals in {report!r}")
    longest = max(STEP.finditer(report), key=lambda step: float(step["ms"]) / max(float(step["speedup"]), 0.1))
    cells = f"{totals['serial']}% | {totals['speedup']}x | `{longest['name']}`, {longest['tasks']}"
    return float(totals["speedup"]), cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="the hlojit program")
    parser.add_argument("--only", default="", help="only workloads whose name contains this")
    parser.add_argument("--cores", type=int, default=16)
    args = parser.parse_args()
    print(f"| Workload | ms on one thread | Serial | On {args.cores} cores | Longest step, and its tasks |")
    print("|---|---|---|---|---|")
    for name, program in workloads.programs(args.only):
        if name.startswith("loops/"):
            continue
        with tempfile.TemporaryDirectory() as folder:
            runner = Runner.of(Job.of(name, program), args.bin, Path(folder), "--threads", "1")
            time = statistics.median(runner.bench(TRIALS)["run_seconds"])
            if time > MIN_SECONDS:
                # An interruption makes one task look long, so the best trial is the truest.
                _, cells = max(estimate(runner.profile(args.cores)) for _ in range(TRIALS))
                print(f"| `{name}` | {1e3 * time:.1f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
