"""A heap, and the ways in which modules are bound to it."""

from __future__ import annotations

import dataclasses
import operator
import sys
import threading
import weakref
from ctypes import byref, c_char_p, c_uint64, c_void_p
from typing import Any, SupportsIndex, TypeVar, final

from ._errors import Error, KernelError
from ._library import Failure, __version__, call, load

_Module = TypeVar("_Module")


@dataclasses.dataclass(frozen=True)
class Stats:
    """A heap between launches. A block counts with the size of its class."""

    capacity: int
    metadata_bytes: int
    live_blocks: int
    live_bytes: int
    largest_free_run: int
    """The largest request that can succeed."""
    failed_requests: int
    """The requests that found no room, since the heap was made or reset."""


@final
class Heap:
    """The memory that kernels allocate from.

    Every method first waits for all work on the heap's GPU. Launch no kernel that uses the heap until it has returned.
    A `with` block ends with `wait` and `close`.
    """

    def __init__(self, size: SupportsIndex, *, max_size: SupportsIndex | None = None, device: int = 0) -> None:
        """Makes a heap of `size` bytes, at least 1 MiB. With a `max_size` it can grow, and be trimmed."""
        sizes = _unsigned("size", size), 0 if max_size is None else _unsigned("max_size", max_size)
        self._device = _unsigned("device", device, bits=31)
        self._handle = c_void_p()
        call("create", __version__.encode(), self._device, *sizes, byref(self._handle))
        self._lock = threading.RLock()
        self._owners: dict[int, object] = {}
        self._destroy = weakref.finalize(self, _destroy, self._handle, self._owners)
        # By then other libraries may have unloaded their modules, and the driver frees everything anyway.
        self._destroy.atexit = False

    def bind(self, module: _Module) -> _Module:
        """Lets a CuPy `RawKernel` or `RawModule`, or a PyCUDA module, allocate from this heap. Returns it.

        The heap keeps it loaded. Binding it again does nothing.
        """
        it: Any = module
        cupy = sys.modules.get("cupy")
        if cupy and isinstance(it, cupy.RawKernel):
            self._bind(it.kernel, "bind_function", it.kernel.ptr)
        elif cupy and isinstance(it, cupy.RawModule):
            self._bind(it.module, "bind_module", it.module.ptr)
        elif (pycuda := sys.modules.get("pycuda.driver")) and hasattr(it, "get_global"):
            try:
                addresses = [int(it.get_global(name)[0]) for name in ("devalloc_heap", "devalloc_layout")]
            except pycuda.LogicError as error:
                raise Error("that module has no devalloc. Include devalloc.cuh in its source") from error
            self._bind(it, "internal_bind_variables", *addresses)
        else:
            raise TypeError(
                f"cannot bind a {type(module).__name__}. Pass a CuPy RawKernel or RawModule, or a PyCUDA module. For "
                "Numba call `devalloc.numba.bind(heap)`, and for a CUmodule `heap.bind_handle(handle)`"
            )
        return module

    def bind_handle(self, module: SupportsIndex, owner: object = None) -> None:
        """Binds a `CUmodule` of the GPU's primary context, which must stay loaded until the heap is closed.

        The heap keeps `owner` alive for that long.
        """
        self._bind(owner, "bind_module", _unsigned("module", module))

    def wait(self) -> None:
        """Raises the first failure of a kernel since the last wait."""
        failure = Failure()
        try:
            self._call("wait", byref(failure))
        except KernelError as error:
            error.value, error.block, error.thread = failure.value, tuple(failure.block), tuple(failure.thread)
            raise

    def stats(self) -> Stats:
        """Counts what the heap holds."""
        fields = (c_uint64 * len(dataclasses.fields(Stats)))()
        self._call("get_stats", fields)
        return Stats(*fields)

    def verify(self) -> None:
        """Checks the heap's invariants."""
        self._call("verify")

    def map(self) -> str:
        """Draws the heap as an SVG document."""
        svg = c_char_p()
        self._call("map", byref(svg))
        return (svg.value or b"").decode()

    def grow_to(self, size: SupportsIndex) -> None:
        """Raises the capacity to `size` bytes. No block moves."""
        self._call("grow_to", _unsigned("size", size))

    def trim(self) -> None:
        """Gives the memory behind the last live block back to the driver, and lowers the capacity to what is left."""
        self._call("trim")

    def reset(self) -> None:
        """Frees every block. The modules stay bound."""
        self._call("reset")

    def close(self) -> None:
        """Unbinds the modules, and frees the heap with all its blocks. Closing it again does nothing."""
        with self._lock:
            self._destroy()

    @property
    def _closed(self) -> bool:
        return not self._destroy.alive

    def __enter__(self) -> Heap:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None and not self._closed:
                self.wait()
        finally:
            self.close()

    def __reduce__(self) -> str:
        raise TypeError("a Heap belongs to its process, and cannot be copied or pickled. Make another")

    def _bind(self, owner: object, function: str, *handles: int) -> None:
        self._call(function, *handles)
        self._owners[id(owner)] = owner

    def _call(self, function: str, *arguments: object) -> None:
        with self._lock:
            if self._closed:
                raise Error("this heap is closed. Make a new one")
            call(function, self._handle, *arguments)


def _destroy(handle: c_void_p, owners: dict[int, object]) -> None:
    load().devalloc_destroy(handle)
    owners.clear()


def _unsigned(name: str, value: SupportsIndex, bits: int = 64) -> int:
    """ctypes would wrap a number that does not fit."""
    number = operator.index(value)
    if not 0 <= number < 1 << bits:
        raise ValueError(f"`{name}` is {number}. Pass a number from 0 to below 2**{bits}")
    return number
