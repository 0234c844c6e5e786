"""The exceptions. Each one's text names the cause and the cure."""


class Error(RuntimeError):
    """Whatever goes wrong in devalloc."""


class NoGpuError(Error):
    """There is no NVIDIA driver, or no GPU that devalloc can use."""


class OutOfMemoryError(Error, MemoryError):
    """The GPU has too little free memory for a heap."""


class VersionError(Error):
    """A module was compiled with the header of another version."""


class KernelError(Error):
    """A kernel has failed. The GPU and the heap stay usable."""

    value: int
    """The address that it freed, or the bytes that it asked for."""
    block: tuple[int, ...]
    """The failing thread's `blockIdx`."""
    thread: tuple[int, ...]
    """The failing thread's `threadIdx`."""


class BadFreeError(KernelError):
    """A kernel has freed an address at which no block starts, or freed a block twice."""
