"""Numba on a GPU."""

import importlib
import shutil
import sys
from pathlib import Path
from typing import Any

import devalloc
import pytest
from tools import HERE, code_in, run

pytestmark = [pytest.mark.gpu, pytest.mark.filterwarnings("ignore:.*Grid size")]

THREADS, MIB = 1 << 16, 1 << 20
GRID = THREADS // 256, 256


@pytest.fixture(scope="module")
def kernels() -> Any:
    pytest.importorskip("numba_cuda")
    return importlib.import_module("numba_kernels")


def bound_heap(size: int) -> devalloc.Heap:
    from devalloc.numba import bind

    return bind(devalloc.Heap(size))


def fill(kernels: Any, words: int) -> tuple[Any, int]:
    """The blocks, and how many threads got one."""
    blocks = kernels.cuda.device_array(THREADS, "int64")
    kernels.fill[GRID](blocks, words)
    return blocks, (blocks.copy_to_host() != 0).sum()


def expect_clean(kernels: Any, heap: devalloc.Heap, kernel: Any, *arguments: object) -> None:
    faults = kernels.cuda.to_device(kernels.numpy.zeros(1, "int32"))
    kernel[GRID](*arguments, faults)
    heap.wait()
    heap.verify()
    assert (faults[0], heap.stats().live_blocks) == (0, 0)


def test_fill_and_check(kernels: Any) -> None:
    with bound_heap(256 * MIB) as heap:
        blocks, count = fill(kernels, 0)
        assert count == THREADS == heap.stats().live_blocks
        expect_clean(kernels, heap, kernels.check_and_free, blocks, 0)


def test_divergent_churn(kernels: Any) -> None:
    with bound_heap(256 * MIB) as heap:
        expect_clean(kernels, heap, kernels.churn)


def test_full_heap(kernels: Any) -> None:
    with bound_heap(4 * MIB) as heap:
        blocks, count = fill(kernels, 256)
        assert (count, heap.stats().failed_requests) == (4096, THREADS - 4096)
        expect_clean(kernels, heap, kernels.check_and_free, blocks, 256)


def test_double_free(kernels: Any) -> None:
    with bound_heap(16 * MIB) as heap:
        block = fill(kernels, 16)[0][0]
        kernels.free_one[GRID](block)
        heap.wait()
        kernels.free_one[GRID](block)
        with pytest.raises(devalloc.BadFreeError, match="no block is live") as caught:
            heap.wait()
        assert (caught.value.value, caught.value.block, caught.value.thread) == (block, (1, 0, 0), (5, 0, 0))
        assert heap.stats().live_blocks == THREADS - 1


def test_no_store_through_a_view_is_dropped(kernels: Any) -> None:
    with bound_heap(16 * MIB):
        block, values = fill(kernels, 16)[0][0], kernels.cuda.device_array(4, "int32")
        kernels.store_and_forget[1, 1](block, 0)
        kernels.read[1, 1](block, values)
        assert values.copy_to_host().tolist() == [1, 2, 3, 4]


def test_kernels_follow_the_last_heap(kernels: Any) -> None:
    assert fill(kernels, 16)[1] == 0
    with bound_heap(16 * MIB) as first, bound_heap(16 * MIB) as second:
        fill(kernels, 16)
        assert (first.stats().live_blocks, second.stats().live_blocks) == (0, THREADS)


@pytest.mark.usefixtures("kernels")
def test_the_manuals_program(tmp_path: Path) -> None:
    # The import mends NumPy for numba-cuda.
    shutil.copy(HERE / "numba_kernels.py", tmp_path)
    (tmp_path / "manual.py").write_text("import numba_kernels\n" + code_in("python.md", "python")[1])
    assert run(sys.executable, "-Wignore", tmp_path / "manual.py") == "9232 9232 190996\n"
