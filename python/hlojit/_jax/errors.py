"""hlojit's errors in JAX's terms."""

import re
from collections.abc import Iterator
from pathlib import Path

import jax

from hlojit._errors import ModuleError, RunError
from hlojit._jax import private

_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%?(\S+) = ")
_COMPUTATION = re.compile(r"(?:ENTRY )?(%\S+) .*\{$")


class JaxRunError(RunError, jax.errors.JaxRuntimeError):  # type: ignore[misc]  # jaxlib declares no type for it.
    """A `RunError` that handlers written for `jax.jit` catch too."""


def name_the_operation(error: ModuleError, lowering: private.Lowering) -> None:
    """Adds to a refusal the JAX operation that the instruction came from, and the line that asked for it.

    This reads text, since a module that is refused may not even parse.
    """
    instruction = _INSTRUCTION.match(lowering.text.split("\n")[error.line - 1]) if error.line else None
    if instruction is None:
        return
    text = lowering.text_with_metadata()
    lines = _with_callers(text.split("\n"), instruction[1])
    operations = [name for line in lines for name in re.findall(r'\bop_name="([^"]*)"', line)]
    frames = [frame for line in lines for frame in re.findall(r"\bstack_frame_id=(\d+)", line)]
    if operations:
        sources = [source for frame in frames for source in _stack(text, int(frame))]
        sources.sort(key=_is_in_a_library)
        place = f", at {sources[0]}" if sources else ""
        error.args = (f"{error}\nIt comes from the JAX operation `{'/'.join(reversed(operations))}`{place}",)


def _with_callers(lines: list[str], name: str) -> list[str]:
    """The line of an instruction, and those of the calls that lead to it, innermost first.

    JAX lowers an inner function once for all its calls, so only those tell where in the program it is used.
    """
    found: list[str] = []
    wanted, computation = re.compile(rf"^\s+(?:ROOT )?%{re.escape(name)} = "), ""
    # A computation is printed before those that use it.
    for line in lines:
        if header := _COMPUTATION.match(line):
            computation = header[1]
        elif wanted.search(line):
            if not found or " call(" in line:
                found.append(line)
            wanted = re.compile(rf"{re.escape(computation)}(?![\w.-])")
    return found


def _stack(text: str, frame: int) -> Iterator[str]:
    """The `file:line` of a stack frame and of those around it, from the tables at the top of the module."""

    def field(table: str, row: int, pattern: str) -> str:
        found = re.search(rf"^{table}\n(?:\d.*\n)*?{row} .*?{pattern}", text, re.MULTILINE)
        return found[1] if found else "0"

    def number(table: str, row: int, name: str) -> int:
        return int(field(table, row, rf"\b{name}=(\d+)"))

    # XLA prints each parent with an offset, which shows in the first frame since that has none.
    offset = number("StackFrames", 1, "parent_frame_id")
    while location := number("StackFrames", frame, "file_location_id"):
        escaped = field("FileNames", number("FileLocations", location, "file_name_id"), '"(.*)"')
        path = escaped.encode().decode("unicode_escape").encode("latin-1").decode(errors="replace")
        yield f"{path}:{number('FileLocations', location, 'line')}"
        frame = min(number("StackFrames", frame, "parent_frame_id") - offset, frame - 1)


def _is_in_a_library(source: str) -> bool:
    path = Path(source)
    return path.is_relative_to(Path(__file__).parents[1]) or not {"site-packages", "dist-packages"}.isdisjoint(
        path.parts
    )
