"""PyCUDA on a GPU."""

import sys
from pathlib import Path

import pytest
from tools import code_in, run

pytestmark = pytest.mark.gpu


def test_the_manuals_program_needs_the_primary_context(tmp_path: Path) -> None:
    pytest.importorskip("pycuda")
    program, file = code_in("python.md", "python")[2], tmp_path / "manual.py"
    file.write_text(program)
    assert run(sys.executable, file).splitlines()[-1] == "256 blocks are live"
    file.write_text(program.replace("autoprimaryctx", "autoinit"))
    assert "this thread works in another" in run(sys.executable, file, status=1)
