"""Times two independent branches on one device and on two, and the placement of a long module.

usage: placement.py PROGRAM
"""

import json
import random
import statistics
import subprocess
import sys
import time

ROUNDS = 7


def request(device: str) -> str:
    return f'frontend_attributes={{device="{device}"}}'


def branches(size: int = 512, layers: int = 12) -> str:
    lines = []
    for device in range(2):
        shape, on = f"f32[{size},{size}]", request(f"/cpu:{device}")
        lines += [f"w{device} = {shape} parameter({device}), {on}", f"h{device}_0 = tanh(w{device})"]
        for layer in range(layers):
            product = f"dot(h{device}_{layer}, w{device}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}"
            lines += [f"p{device}_{layer} = {shape} {product}", f"h{device}_{layer + 1} = tanh(p{device}_{layer})"]
    return "\n".join([*lines, f"sum = add(h0_{layers}, h1_{layers})"])


def long_module(count: int = 100_000, devices: int = 8) -> str:
    """A third of the instructions request a device, and a third sit with another anywhere in the module."""
    rng, lines = random.Random(0), ["v0 = f32[8] parameter(0)"]
    for i in range(1, count):
        wish = rng.choice([f"/cpu:{rng.randrange(devices)}", f"@v{rng.randrange(count)}", ""])
        lines.append(f"v{i} = f32[8] add(v{i - 1}, v{rng.randrange(i)}), {request(wish)}")
    return "\n".join(lines)


def hlojit(text: str, command: str, *flags: str) -> str:
    arguments = [sys.argv[1], command, "-", *flags]
    return subprocess.run(arguments, input=text, text=True, check=True, capture_output=True).stdout


def run_seconds(devices: int) -> float:
    flags = "--devices", str(devices), "--soft-placement", "--threads", "1", "--random-inputs", "--json"
    return float(statistics.median(json.loads(hlojit(branches(), "bench", *flags))["run_seconds"]))


def place_seconds(text: str) -> float:
    start = time.perf_counter()
    hlojit(text, "place", "--devices", "8")
    return time.perf_counter() - start


if __name__ == "__main__":
    one, two = (min(times) for times in zip(*[(run_seconds(1), run_seconds(2)) for _ in range(ROUNDS)]))
    print(f"two branches: {1e3 * one:.1f} ms on one device, {1e3 * two:.1f} ms on two, {one / two:.2f}x")
    text = long_module()
    print(f"`hlojit place` on 100,000 instructions: {min(place_seconds(text) for _ in range(ROUNDS)):.2f} s")
