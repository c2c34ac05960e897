"""Measures each family of programs at a size and at ten times that size, beside XLA:CPU.

usage: scaling.py --bin PATH [--only TEXT] [--keep DIR]

Prints a Markdown table with the figures at the larger size, each followed by how much it grew. A row is marked where
hlojit's run time or memory grows faster than XLA's and ends above it, or its compile time grows more than 15 times.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import Job, measure  # isort: skip; sets XLA's flags, so it comes before jax

from families import families
from workloads.common import reseed

FACTOR = 10
MAX_COMPILE_GROWTH = 15

# How much two measurements of one growth differ on a shared machine.
NOISE = 1.5

# Memory up to this much is work space that no size of the program explains.
SMALL_SCRATCH = 64 << 10

# The key of each column, and the factor to its unit.
COLUMNS = {"xla_run": 1e6, "run": 1e6, "xla_compile": 1e3, "compile": 1e3, "xla_scratch": 1e-3, "scratch": 1e-3}


def faults(large: dict[str, float], growth: dict[str, float]) -> list[str]:
    def outgrows(key: str) -> bool:
        return growth[key] > NOISE * growth[f"xla_{key}"] and large[key] > large[f"xla_{key}"]

    checks = {
        "run": outgrows("run"),
        "compile": growth["compile"] > MAX_COMPILE_GROWTH,
        "memory": outgrows("scratch") and large["scratch"] > SMALL_SCRATCH,
    }
    return [name for name, is_faulty in checks.items() if is_faulty]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="the hlojit program")
    parser.add_argument("--only", default="", help="only families whose name contains this")
    parser.add_argument("--keep", type=Path, help="leave each program's HLO and inputs in this folder")
    args = parser.parse_args()
    print("| Family | XLA run, µs | Run | XLA compile, ms | Compile | XLA scratch, kB | Scratch | Grows too fast |")
    print("|---" * (len(COLUMNS) + 2) + "|")
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name, family in families(args.only):
            reseed()
            sizes = family.size, FACTOR * family.size
            small, large = (measure(Job.of(f"{name}-{n}", family.build(n)), args.bin, folder) for n in sizes)
            growth = {key: (large[key] or 1) / (small[key] or 1) for key in COLUMNS}
            cells = [f"{unit * large[key]:.1f} ({growth[key]:.1f}x)" for key, unit in COLUMNS.items()]
            found = faults(large, growth)
            failed |= bool(found)
            print(f"| `{name}` | {' | '.join(cells)} | {', '.join(found)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
