"""Runs one program on both sides, checks that the results agree, and times them in alternating rounds."""

import json
import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xla_run  # isort: skip; sets XLA's flags, so it comes before jax

import jax
import numpy as np

from agree import disagreement
from workloads.common import Program

ROUNDS = 3


@dataclass
class Job:
    name: str
    hlo: str
    stablehlo: str
    inputs: list[np.ndarray]
    replicas: int = 1

    @classmethod
    def of(cls, name: str, program: Program) -> "Job":
        function, arguments = program
        lowered = jax.jit(function, keep_unused=True).lower(*arguments)
        hlo = lowered.compiler_ir("hlo").as_hlo_text(True)
        return cls(name, hlo, lowered.as_text(), [np.asarray(a) for a in jax.tree.leaves(arguments)])


@dataclass
class Runner:
    """Runs the hlojit program on the files of one job."""

    binary: str
    flags: list[str]
    outputs: Path
    environment: dict[str, str]

    @classmethod
    def of(cls, job: Job, binary: str, folder: Path, *flags: str, debug: str = "") -> "Runner":
        """Writes the job's files into `folder`. `debug` takes the place of the caller's HLOJIT_DEBUG."""
        stem = folder / job.name.replace("/", "-")
        module, inputs, outputs = (Path(f"{stem}{end}") for end in (".hlo", ".in.npz", ".out.npz"))
        module.write_text(job.hlo)
        xla_run.save(inputs, job.inputs)
        all_flags = [str(module), "--inputs", str(inputs), "--replicas", str(job.replicas), *flags]
        return cls(binary, all_flags, outputs, os.environ | ({"HLOJIT_DEBUG": debug} if debug else {}))

    def results(self) -> list[np.ndarray]:
        self._call("run", "--output", str(self.outputs))
        return xla_run.load(self.outputs)

    def bench(self, runs: int) -> dict[str, Any]:
        return json.loads(self._call("bench", "--runs", str(runs), "--json"))

    def profile(self, cores: int) -> str:
        return self._call("profile", "--cores", str(cores)).decode()

    def _call(self, verb: str, *flags: str) -> bytes:
        command = [self.binary, verb, *self.flags, *flags]
        return subprocess.run(command, check=True, capture_output=True, timeout=300, env=self.environment).stdout


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(job: Job, binary: str | None, folder: Path) -> dict[str, float]:
    """The best round's median run time, the best compile time and the bytes of scratch memory, for each side."""
    runner = Runner.of(job, binary or "", folder)
    per_replica = [[a[r] for a in job.inputs] for r in range(job.replicas)] if job.replicas > 1 else [job.inputs]
    executable = xla_run.compile_stablehlo(job.stablehlo, job.replicas)
    call = xla_run.bind(executable, per_replica)
    expected = [np.stack(r) if job.replicas > 1 else np.asarray(r[0]) for r in call()]
    if binary:
        for got, want in zip(runner.results(), expected, strict=True):
            if problem := disagreement(got, want):
                raise ValueError(problem)
    runs = max(5, min(100, int(0.2 / seconds(call))))
    samples: dict[str, list[float]] = defaultdict(list)
    samples["xla_scratch"].append(executable.get_compiled_memory_stats().temp_size_in_bytes)
    for _ in range(ROUNDS):
        samples["xla_compile"].append(seconds(lambda: xla_run.compile_stablehlo(job.stablehlo, job.replicas)))
        samples["xla_run"].append(statistics.median(seconds(call) for _ in range(runs)))
        if binary:
            report = runner.bench(runs)
            samples["scratch"].append(report["scratch_bytes"])
            samples["compile"].append(report["compile_seconds"])
            samples["run"].append(statistics.median(report["run_seconds"]))
    return {key: min(values) for key, values in samples.items()}
