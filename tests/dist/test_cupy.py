"""CuPy on a GPU, and with it the package's `Heap`."""

import re
import sys
from pathlib import Path
from typing import Any

import devalloc
import pytest
from tools import DIST, HERE, code_in, run

pytestmark = pytest.mark.gpu

THREADS, MIB = 1 << 16, 1 << 20
ASK = '#include <devalloc.cuh>\nextern "C" __global__ void ask(int* answer) { *answer = devalloc::is_bound(); }'


class Kernels:
    def __init__(self) -> None:
        self.cupy = pytest.importorskip("cupy")
        self.module = self.cupy.RawModule(code=(HERE / "kernels.cuh").read_text(), options=devalloc.options())
        self.blocks = self.cupy.zeros(THREADS, "uint64")

    def launch(self, name: str, *arguments: object) -> None:
        self.module.get_function(name)((THREADS // 256,), (256,), arguments)

    def fill(self, words: int) -> int:
        """Returns how many threads got a block."""
        self.launch("fill", self.blocks, self.cupy.uint32(words))
        return int((self.blocks.get() != 0).sum())

    def expect_clean(self, heap: devalloc.Heap, name: str, *arguments: object) -> None:
        faults = self.cupy.zeros(1, "uint32")
        self.launch(name, *arguments, faults)
        heap.wait()
        heap.verify()
        assert (faults.get()[0], heap.stats().live_blocks) == (0, 0)

    def check_and_free(self, heap: devalloc.Heap, words: int) -> None:
        self.expect_clean(heap, "check_and_free", self.blocks, self.cupy.uint32(words))


@pytest.fixture(scope="module")
def kernels() -> Kernels:
    return Kernels()


@pytest.fixture
def cupy() -> Any:
    return pytest.importorskip("cupy")


def test_fill_and_check(kernels: Kernels) -> None:
    with devalloc.Heap(256 * MIB) as heap:
        heap.bind(kernels.module)
        assert kernels.fill(0) == THREADS == heap.stats().live_blocks
        kernels.check_and_free(heap, 0)


def test_divergent_churn(kernels: Kernels) -> None:
    with devalloc.Heap(256 * MIB) as heap:
        heap.bind(kernels.module)
        kernels.expect_clean(heap, "churn")


def test_full_heap(kernels: Kernels) -> None:
    with devalloc.Heap(4 * MIB, max_size=256 * MIB) as heap:
        heap.bind(kernels.module)
        assert kernels.fill(256) == 4096
        assert heap.stats().failed_requests == THREADS - 4096
        heap.reset()
        heap.grow_to(128 * MIB)
        assert kernels.fill(256) == THREADS
        assert "<svg" in heap.map()
        kernels.check_and_free(heap, 256)
        heap.trim()
        assert heap.stats().capacity == MIB


def test_double_free(kernels: Kernels) -> None:
    heap = devalloc.Heap(16 * MIB)
    heap.bind(kernels.module)
    kernels.fill(16)
    block = kernels.blocks.get()[0]
    kernels.launch("free_one", block)
    heap.wait()
    with pytest.raises(devalloc.BadFreeError, match="no block is live") as caught, heap:
        kernels.launch("free_one", block)
    assert (caught.value.value, caught.value.block, caught.value.thread) == (block, (1, 0, 0), (5, 0, 0))
    with pytest.raises(devalloc.Error, match="closed"):
        heap.stats()


def test_a_kernel_is_bound_until_its_heap_is_closed(cupy: Any) -> None:
    kernel, answer = cupy.RawKernel(ASK, "ask", options=devalloc.options()), cupy.zeros(1, "int32")

    def is_bound() -> bool:
        kernel((1,), (1,), (answer,))
        return bool(answer.get()[0])

    assert not is_bound()
    with devalloc.Heap(MIB) as heap, devalloc.Heap(MIB) as other:
        heap.bind(heap.bind(kernel))
        with pytest.raises(devalloc.Error, match="another heap"):
            other.bind(kernel)
        assert is_bound()
    assert not is_bound()
    with devalloc.Heap(MIB) as heap:
        heap.bind_handle(kernel.kernel.module.ptr)
        assert is_bound()


def test_what_cannot_be_bound_is_refused(cupy: Any) -> None:
    header = (DIST / "include/devalloc.cuh").read_text()
    with devalloc.Heap(MIB) as heap:
        with pytest.raises(devalloc.VersionError, match="another version"):
            heap.bind(cupy.RawModule(code=re.sub(r"devalloc_layout = \d+", "devalloc_layout = 1", header)))
        with pytest.raises(devalloc.Error, match=r"Include devalloc\.cuh"):
            heap.bind(cupy.RawKernel('extern "C" __global__ void plain() {}', "plain"))
        with pytest.raises(TypeError, match="cannot bind a str"):
            heap.bind(ASK)
    with pytest.raises(devalloc.OutOfMemoryError):
        devalloc.Heap(1 << 40)


@pytest.mark.usefixtures("cupy")
def test_the_manuals_program(tmp_path: Path) -> None:
    (tmp_path / "manual.py").write_text(code_in("python.md", "python")[0])
    assert run(sys.executable, tmp_path / "manual.py").splitlines()[-1] == "1024 blocks are live"
