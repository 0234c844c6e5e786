"""Dynamic memory inside CUDA kernels: heaps for the kernels of CuPy, Numba and PyCUDA.

CUDA C++ includes `devalloc.cuh`, and is compiled with `options()`. For Numba there is `devalloc.numba`.
"""

from ._errors import BadFreeError, Error, KernelError, NoGpuError, OutOfMemoryError, VersionError
from ._heap import Heap, Stats
from ._library import __version__, get_include, options

__all__ = [
    "BadFreeError",
    "Error",
    "Heap",
    "KernelError",
    "NoGpuError",
    "OutOfMemoryError",
    "Stats",
    "VersionError",
    "__version__",
    "get_include",
    "options",
]
