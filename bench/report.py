"""Turns what compare.py prints, read from standard input, into the tables of docs/performance.md, or its chart.

usage: report.py groups|workloads|chart
"""

import math
import statistics
import sys
from collections import defaultdict
from html import escape
from typing import NamedTuple

ROW = 13
PARITY = 340
PER_DOUBLING = 45


class Result(NamedTuple):
    """Times are in milliseconds."""

    name: str
    xla_run: float
    xla_compile: float
    run: float
    compile: float
    run_ratio: float
    compile_ratio: float


def groups(results: list[Result]) -> None:
    members = defaultdict(list)
    for result in results:
        members[result.name.split("/")[0]].append(result)
    print("| Group | Workloads | Running | Worst workload | Compiling |\n|---|---|---|---|---|")
    for group, own in members.items():
        worst = min(own, key=lambda result: result.run_ratio)
        run = statistics.geometric_mean(result.run_ratio for result in own)
        compiling = statistics.geometric_mean(result.compile_ratio for result in own)
        worst_cell = f"{worst.run_ratio:.2f}x, `{worst.name.split('/')[1]}`"
        print(f"| `{group}` | {len(own)} | {run:.1f}x | {worst_cell} | {compiling:.0f}x |")


def workloads(results: list[Result]) -> None:
    print("| Workload | XLA run | Run | Ratio | XLA compile | Compile | Ratio |\n|---|---|---|---|---|---|---|")
    for result in results:
        running = f"{result.xla_run:.3f} | {result.run:.3f} | {result.run_ratio:.2f}"
        print(f"| `{result.name}` | {running} | {result.xla_compile} | {result.compile} | {result.compile_ratio} |")


def chart(results: list[Result]) -> None:
    height = ROW * (len(results) + 3)
    print(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{height}" font-family="sans-serif" font-size="10">'
    )
    print(f'<rect width="720" height="{height}" fill="white"/>')
    print(f'<text x="4" y="{ROW}">Run time of XLA:CPU over that of hlojit, on a logarithmic scale</text>')
    for number, result in enumerate(results):
        name, ratio = result.name, result.run_ratio
        top, length = ROW * (number + 2), PER_DOUBLING * math.log2(ratio)
        colour = "#2a7ab0" if ratio >= 1 else "#c0392b"
        print(f'<text x="4" y="{top + 9}">{escape(name)}</text>')
        print(
            f'<rect x="{PARITY + min(length, 0):.0f}" y="{top}" width="{abs(length):.0f}" height="10" fill="{colour}"/>'
        )
        print(f'<text x="{PARITY + max(length, 0) + 4:.0f}" y="{top + 9}">{ratio:.2f}x</text>')
    print(f'<path d="M{PARITY} {2 * ROW - 3}V{height - ROW}" stroke="black"/></svg>')


if __name__ == "__main__":
    rows = [row for row in map(str.split, sys.stdin) if len(row) == 7 and "/" in row[0] and row[1] != "FAILED"]
    reports = {"groups": groups, "workloads": workloads, "chart": chart}
    reports[sys.argv[1]]([Result(name, *map(float, numbers)) for name, *numbers in rows])
