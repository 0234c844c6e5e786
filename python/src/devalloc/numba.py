"""The allocator for Numba's CUDA kernels. A block is its address, as an `int64`, and 0 stands for none.

| In a kernel | |
|---|---|
| `alloc(size)`, `alloc_zeroed(size)`, `alloc_aligned(size, align)` | A block of `size` bytes, or 0 |
| `realloc(block, size)` | The block with a new size. After 0 the old one is still there. |
| `free(block)` | Frees it. A bad free is raised by `Heap.wait`. |
| `view(block, count, dtype)` | An array over its first `count` elements |
| `is_bound()` | Whether there is a heap, so that 0 means that it had no room |
"""

import threading
from typing import Any

from cuda.bindings import driver
from numba import cuda
from numba.cuda import types
from numba.cuda.core import ir_utils
from numba.cuda.core.errors import TypingError
from numba.cuda.extending import intrinsic
from numba.cuda.np.arrayobj import np_cfarray

from ._errors import Error
from ._heap import Heap
from ._library import get_include

__all__ = ["alloc", "alloc_aligned", "alloc_zeroed", "bind", "free", "is_bound", "realloc", "view"]

# Numba wants a result through a pointer, and a status of 0.
_SOURCE = f"""
#include "{get_include()}/devalloc.cuh"
#define EXPORT(name, Result, ...) extern "C" __device__ int devalloc_numba_##name(Result* result, ##__VA_ARGS__)
typedef long long i64;
EXPORT(alloc, i64, i64 size) {{ *result = (i64)devalloc::alloc(size); return 0; }}
EXPORT(alloc_zeroed, i64, i64 size) {{ *result = (i64)devalloc::alloc_zeroed(size); return 0; }}
EXPORT(alloc_aligned, i64, i64 size, i64 align) {{ *result = (i64)devalloc::alloc_aligned(size, align); return 0; }}
EXPORT(realloc, i64, i64 block, i64 size) {{ *result = (i64)devalloc::realloc((void*)block, size); return 0; }}
EXPORT(free, void*, i64 block) {{ devalloc::free((void*)block); return 0; }}
EXPORT(is_bound, bool) {{ *result = devalloc::is_bound(); return 0; }}
"""

_lock = threading.RLock()
_heaps: dict[int, Heap] = {}
"""By GPU."""
_modules: dict[int, tuple[int, int]] = {}
"""The GPU and the `CUmodule` of each kernel that is loaded, by its `CUlibrary`."""


def bind(heap: Heap) -> Heap:
    """Makes `heap` that of all Numba kernels on its GPU, those compiled later too, in place of any other. Returns it."""
    if heap._closed:
        raise Error("that heap is closed. Make a new one")
    with _lock:
        modules = [module for device, module in list(_modules.values()) if device == heap._device]
        for module in modules:
            _unbind(heap._device, module)
        _heaps[heap._device] = heap
        for module in modules:
            heap.bind_handle(module)
    return heap


def _unbind(device: int, module: int) -> None:
    if (heap := _heaps.get(device)) and not heap._closed:
        heap._call("unbind_module", module)


def _loaded(code: Any) -> None:
    """Numba calls this before a kernel's first launch, once for each of our functions in it."""
    status, module = driver.cuLibraryGetModule(code.handle)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise Error(f"cannot find the module of a Numba kernel: {status!r}")
    device = int(cuda.get_current_device().id)
    with _lock:
        _modules[int(code.handle)] = device, int(module)
        if (heap := _heaps.get(device)) and not heap._closed:
            heap.bind_handle(int(module))


def _unloading(code: Any) -> None:
    with _lock:
        if found := _modules.pop(int(code.handle), None):
            _unbind(*found)


_code = cuda.CUSource(_SOURCE, name="devalloc.cu", setup_callback=_loaded, teardown_callback=_unloading)


def _declare(name: str, result: Any, count: int) -> Any:
    return cuda.declare_device(f"devalloc_numba_{name}", result(*[types.int64] * count), link=_code)


alloc = _declare("alloc", types.int64, 1)
alloc_zeroed = _declare("alloc_zeroed", types.int64, 1)
alloc_aligned = _declare("alloc_aligned", types.int64, 2)
realloc = _declare("realloc", types.int64, 2)
free = _declare("free", types.void, 1)
is_bound = _declare("is_bound", types.boolean, 0)


@intrinsic  # type: ignore[untyped-decorator]
def view(typing_context: object, block: object, count: object, dtype: Any) -> object:
    if not isinstance(dtype, types.DTypeSpec):
        raise TypingError(f"`view` needs a type of elements, such as numpy.int32, and not a value of {dtype}")
    array = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: object, arguments: list[object]) -> object:
        pointer = builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))
        return np_cfarray(context, builder, array(types.voidptr, types.int64), [pointer, arguments[1]])

    return array(types.int64, types.int64, dtype), generate


def _outlives_the_kernel(name: str, _: object, aliases: dict[str, set[str]], arguments: set[str]) -> None:
    """Numba drops a store to an array that is not read again, unless it takes that for a part of an argument."""
    arguments.add(name)
    for alias in aliases.get(name, set()) - arguments:
        _outlives_the_kernel(alias, _, aliases, arguments)


ir_utils.alias_func_extensions["view", __name__] = _outlives_the_kernel
