"""The kernels of kernels.cuh, for Numba. Each counts what it finds wrong in `faults`."""
# mypy: allow-untyped-decorators, no-warn-return-any

from typing import Any

import numpy

# numba-cuda 0.30 needs this, and NumPy 2.5 has dropped it.
vars(numpy).setdefault("row_stack", lambda arrays: numpy.vstack(arrays))

import devalloc.numba
from devalloc.numba import alloc, alloc_aligned, alloc_zeroed, free, is_bound, realloc, view
from numba import cuda


@cuda.jit(device=True)
def scramble(key: int) -> int:
    key = (key * 0x7FEB352D) & 0x7FFFFFFF
    return ((key ^ key >> 15) * 0x46CA68B >> 8) & 0x7FFFFFFF


@cuda.jit(device=True)
def words_of(words: int, key: int) -> int:
    h = scramble(key)
    return words if words else 1 + (h >> 12) % (4 << h % 8 if h % 2048 else 100000)


@cuda.jit(device=True)
def stamp(block: int, words: int, owner: int) -> None:
    array = view(block, words, numpy.uint32)
    for word in range(words):
        array[word] = owner + word


@cuda.jit(device=True)
def has_stamp(block: int, words: int, owner: int) -> bool:
    array, whole = view(block, words, numpy.uint32), True
    for word in range(words):
        whole &= array[word] == owner + word
    return whole


@cuda.jit
def fill(blocks: Any, words: int) -> None:
    i = cuda.grid(1)
    blocks[i] = alloc(4 * words_of(words, i))
    if blocks[i]:
        stamp(blocks[i], words_of(words, i), scramble(i))


@cuda.jit
def check_and_free(blocks: Any, words: int, faults: Any) -> None:
    i = cuda.grid(1) * 2654435761 % blocks.size
    if blocks[i] and not has_stamp(blocks[i], words_of(words, i), scramble(i)):
        cuda.atomic.add(faults, 0, 1)
    free(blocks[i])


@cuda.jit
def churn(faults: Any) -> None:
    i, block, words = cuda.grid(1), 0, 0
    owner = scramble(i)
    for step in range(16 + owner % 48):
        h = scramble(i * 128 + step)
        count = 1 + (h >> 12) % (4 << (h >> 4) % 6)
        good = has_stamp(block, words, owner)
        if h % 4 == 0:
            block = realloc(block, 4 * count)
            good &= block != 0 and has_stamp(block, min(words, count), owner)
        elif h % 4 == 1:
            free(block)
            block = alloc_zeroed(4 * count)
            good &= block != 0 and view(block, count, numpy.uint32)[count - 1] == 0
        else:
            free(block)
            block = alloc(4 * count) if h % 4 == 2 else alloc_aligned(4 * count, 256)
            good &= block != 0 and block % (16 if h % 4 == 2 else 256) == 0
        words = count if block else 0
        stamp(block, words, owner)
        if not (good and is_bound()):
            cuda.atomic.add(faults, 0, 1)
    free(block)


@cuda.jit
def store_and_forget(block: int, flag: int) -> None:
    """Stores that nothing here reads. An inner function makes Numba look for dead code."""

    def twice(value: int) -> int:
        return 2 * value

    view(block, 4, numpy.int32)[0] = 1
    array = devalloc.numba.view(block, 4, numpy.int32)
    array[1] = twice(1)
    rest = array[2:]
    rest[flag] = 3
    for _ in range(flag + 1):
        rest = rest[1:]
    rest[0] = 4


@cuda.jit
def read(block: int, values: Any) -> None:
    for index, value in enumerate(view(block, 4, values.dtype)):
        values[index] = value


# This is compiled before there is a heap, and as under `debug=True` without link-time optimisation.
@cuda.jit("void(int64)", lto=False)
def free_one(block: int) -> None:
    if cuda.blockIdx.x == 1 and cuda.threadIdx.x == 5:
        free(block)
