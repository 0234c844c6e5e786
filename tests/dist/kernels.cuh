// The kernels that the checks of C++ and of CuPy share. Each counts what it finds wrong in `faults`.
#include <devalloc.cuh>

__device__ inline unsigned thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__device__ inline unsigned hash(unsigned x) {
    x = (x ^ x >> 16) * 0x7feb352d;
    x = (x ^ x >> 15) * 0x846ca68b;
    return x ^ x >> 16;
}

// So many words, or for 0 anything from one word to a run of slabs.
__device__ inline unsigned words_of(unsigned words, unsigned key) {
    const unsigned h = hash(key);
    return words ? words : 1 + (h >> 12) % (h % 2048 ? 4u << h % 8 : 100000);
}

__device__ inline void stamp(unsigned* block, unsigned words, unsigned owner) {
    for (unsigned word = 0; word < words; word++) block[word] = owner + word;
}

__device__ inline bool has_stamp(const volatile unsigned* block, unsigned words, unsigned owner) {
    bool whole = true;
    for (unsigned word = 0; word < words; word++) whole &= block[word] == owner + word;
    return whole;
}

extern "C" __global__ void __launch_bounds__(1024) fill(unsigned** blocks, unsigned words) {
    const unsigned i = thread_index(), count = words_of(words, i);
    blocks[i] = static_cast<unsigned*>(devalloc::alloc(4 * count));
    if (blocks[i]) stamp(blocks[i], count, hash(i));
}

// Each thread takes another's block. Their number is a power of two.
extern "C" __global__ void check_and_free(unsigned** blocks, unsigned words, unsigned* faults) {
    const unsigned i = thread_index() * 2654435761u & (gridDim.x * blockDim.x - 1);
    if (blocks[i] && !has_stamp(blocks[i], words_of(words, i), hash(i))) atomicAdd(faults, 1);
    devalloc::free(blocks[i]);
}

// The lanes of a warp make different calls, from different places, for different numbers of steps.
extern "C" __global__ void churn(unsigned* faults) {
    unsigned* blocks[4] = {};
    unsigned counts[4] = {};
    const unsigned i = thread_index(), steps = 16 + hash(i) % 48;
    for (unsigned step = 0; step < steps + 4; step++) {
        const unsigned h = hash(i * 128 + step), slot = step < steps ? h % 4 : step - steps, owner = hash(4 * i + slot);
        const unsigned count = 1 + (h >> 12) % (4u << (h >> 4) % 6);
        unsigned*& block = blocks[slot];
        bool good = has_stamp(block, counts[slot], owner);
        if (step >= steps || (h >> 8) % 4 == 0) {
            devalloc::free(block);
            block = nullptr;
        } else if ((h >> 8) % 4 == 1) {
            block = static_cast<unsigned*>(devalloc::realloc(block, 4 * count));
            good &= block && has_stamp(block, min(count, counts[slot]), owner);
        } else {
            devalloc::free(block);
            block = devalloc::alloc_array<unsigned>(count);
            good &= block != nullptr;
        }
        counts[slot] = block ? count : 0;
        stamp(block, counts[slot], owner);
        if (!good) atomicAdd(faults, 1);
    }
}

// Only thread 5 of block 1 frees anything.
extern "C" __global__ void free_one(char* address) {
    if (blockIdx.x == 1 && threadIdx.x == 5) devalloc::free(address);
}
