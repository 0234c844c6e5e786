"""The headers and the C library that the package carries. `devalloc.h` describes what is declared here."""

import ctypes
import functools
import importlib.metadata
import zlib
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

from ._errors import BadFreeError, Error, KernelError, NoGpuError, OutOfMemoryError, VersionError

__version__ = importlib.metadata.version("devalloc")

_PACKAGE = Path(__file__).resolve().parent

_FUNCTIONS: dict[str, list[type]] = {
    "create": [c_char_p, c_int, c_size_t, c_size_t, c_void_p],
    "destroy": [c_void_p],
    "bind_module": [c_void_p, c_void_p],
    "bind_function": [c_void_p, c_void_p],
    "internal_bind_variables": [c_void_p, c_uint64, c_uint64],
    "unbind_module": [c_void_p, c_void_p],
    "wait": [c_void_p, c_void_p],
    "grow_to": [c_void_p, c_size_t],
    "trim": [c_void_p],
    "reset": [c_void_p],
    "get_stats": [c_void_p, c_void_p],
    "verify": [c_void_p],
    "map": [c_void_p, c_void_p],
}

_ERRORS: dict[int, type[Error]] = {
    2: NoGpuError,  # DEVALLOC_NO_GPU
    3: OutOfMemoryError,  # DEVALLOC_DEVICE_MEMORY
    4: VersionError,  # DEVALLOC_WRONG_VERSION
    16: KernelError,  # DEVALLOC_KERNEL_FAILED
    17: KernelError,  # DEVALLOC_OUT_OF_MEMORY
    18: KernelError,  # DEVALLOC_OUT_OF_SHARED_MEMORY
    19: BadFreeError,  # DEVALLOC_DOUBLE_FREE
    20: BadFreeError,  # DEVALLOC_INNER_FREE
    21: BadFreeError,  # DEVALLOC_FOREIGN_FREE
}


class Failure(ctypes.Structure):
    _fields_ = (("value", c_uint64), ("block", c_uint32 * 3), ("thread", c_uint32 * 3))


def get_include() -> str:
    """The folder of `devalloc.cuh` and `devalloc.h`."""
    return str(_PACKAGE / "include")


@functools.cache
def options() -> tuple[str, ...]:
    """The options with which NVRTC and nvcc find `devalloc.cuh`."""
    # CuPy's cache of kernels goes by the options, and not by the text of a header.
    return f"-I{get_include()}", f"-DDEVALLOC_CHECKSUM={zlib.crc32((_PACKAGE / 'include/devalloc.cuh').read_bytes())}"


@functools.cache
def load() -> ctypes.CDLL:
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        cure = "Install it, or start the container with `--gpus all`"
        raise NoGpuError(f"devalloc needs the NVIDIA driver, and cannot load it ({error}). {cure}") from None
    library = ctypes.CDLL(str(_PACKAGE / "lib/libdevalloc.so"))
    for name, parameters in _FUNCTIONS.items():
        getattr(library, f"devalloc_{name}").argtypes = parameters
    library.devalloc_destroy.restype = None
    library.devalloc_message.restype = c_char_p
    return library


def call(name: str, *arguments: object) -> None:
    """Calls a function that returns a status, and raises its error."""
    if status := getattr(load(), f"devalloc_{name}")(*arguments):
        raise _ERRORS.get(status, Error)(load().devalloc_message().decode())
