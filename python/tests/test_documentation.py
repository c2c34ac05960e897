"""The snippets of the documentation run as written, and so do the examples."""

import re

import pytest
from support import ROOT, run_python

SNIPPETS = {
    page.name: snippets
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if (snippets := re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL))
}


@pytest.mark.parametrize("page", SNIPPETS)
def test_snippets(page, tmp_path):
    run_python(*SNIPPETS[page], cwd=tmp_path)


def test_data_parallel_training():
    script = ROOT / "examples/data_parallel_training.py"
    assert "The losses fall alike" in run_python(f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')")
