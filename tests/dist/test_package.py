"""The wheel, without a GPU."""

import sys
import venv
from pathlib import Path

import devalloc
import pytest
from tools import DIST, driver, run, wheel

MAKE_A_HEAP = """
import devalloc
try:
    devalloc.Heap(1 << 20)
except devalloc.NoGpuError as error:
    print(error)
"""


def test_it_installs_alone_and_carries_the_header(tmp_path: Path) -> None:
    venv.create(tmp_path, symlinks=True)
    python = tmp_path / "bin/python"
    run(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", wheel(), env={"PYTHONPATH": ""})
    include = Path(run(python, "-I", "-c", "import devalloc; print(devalloc.get_include())").strip())
    assert include.is_relative_to(tmp_path.resolve())
    assert (include / "devalloc.cuh").read_bytes() == (DIST / "include/devalloc.cuh").read_bytes()
    assert (include.parent / "py.typed").exists()


@pytest.mark.skipif(driver() is not None, reason="there is a driver here")
def test_it_says_that_there_is_no_driver() -> None:
    with pytest.raises(devalloc.NoGpuError, match="needs the NVIDIA driver"):
        devalloc.Heap(1 << 20)


def test_it_says_that_there_is_no_gpu(stub_driver: dict[str, str]) -> None:
    assert run(sys.executable, "-c", MAKE_A_HEAP, env=stub_driver).startswith("no GPU: ")


@pytest.mark.parametrize("wrong", [{"size": -1}, {"size": 1 << 64}, {"max_size": -1}, {"device": 1 << 32}], ids=str)
def test_a_number_that_would_wrap_is_refused(wrong: dict[str, int]) -> None:
    with pytest.raises(ValueError, match=f"`{next(iter(wrong))}` is"):
        devalloc.Heap(**{"size": 1 << 20} | wrong)
