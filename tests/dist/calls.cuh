// Every call of the header's device side, beside names that a program may have itself.
#include <devalloc.cuh>

struct heap {};
struct arena {};
struct allocator {};
struct error {};
enum Names { create, destroy, alloc, is_bound, detail };

struct alignas(256) Counted {
    unsigned* count;
    __device__ explicit Counted(unsigned* counter) : count(counter) { ++*count; }
    __device__ ~Counted() { *count += 10; }
};

__device__ inline bool is_aligned(const void* block, size_t align) {
    return block && reinterpret_cast<size_t>(block) % align == 0;
}

constexpr size_t calls_shared_bytes = devalloc::arena::bytes<char>(3) + devalloc::arena::bytes<Counted>(2);

// Sets a bit of `faults` for each call that goes wrong.
extern "C" __global__ void __launch_bounds__(1024) calls(unsigned* faults) {
    unsigned wrong = 0, bit = 1;
    auto expect = [&](bool good) { wrong |= good ? 0 : bit, bit *= 2; };
    expect(devalloc::is_bound());

    const size_t align = size_t(1) << threadIdx.x % 13, size = 1 + threadIdx.x;
    char* dirty = static_cast<char*>(devalloc::alloc_aligned(size, align));
    expect(is_aligned(dirty, align));
    for (size_t at = 0; dirty && at < size; at++) dirty[at] = 7;
    dirty = static_cast<char*>(devalloc::realloc(dirty, 2 * size, 512));
    expect(is_aligned(dirty, 512) && dirty[0] == 7 && dirty[size - 1] == 7);
    expect(!devalloc::realloc(dirty, ~size_t(0)));
    devalloc::free(dirty);

    char* clean = static_cast<char*>(devalloc::alloc_zeroed(size, align));
    bool is_zero = is_aligned(clean, align);
    for (size_t at = 0; is_zero && at < size; at++) is_zero = clean[at] == 0;
    expect(is_zero);
    devalloc::free(clean);

    expect(!devalloc::alloc_aligned(8, 24) && !devalloc::alloc_zeroed(8, 0));
    expect(!devalloc::alloc_array<double>(size_t(1) << 61));

    unsigned count = 0;
    const Counted* object = devalloc::create<const Counted>(&count);
    expect(is_aligned(object, 256) && count == 1);
    devalloc::destroy(object);
    devalloc::destroy(static_cast<Counted*>(nullptr));
    expect(count == 11);

    devalloc::allocator<int> ints = devalloc::allocator<char>();
    int* ours = ints.allocate(4);
    int* cudas = threadIdx.x == 0 ? static_cast<int*>(malloc(16)) : nullptr;
    expect(ours && (threadIdx.x != 0 || cudas) && ours != cudas && ints == devalloc::allocator<char>());
    free(cudas);
    ints.deallocate(ours, 4);

    devalloc::arena shared;
    char* text = shared.take<char>(3);
    const devalloc::arena mark = shared;
    Counted* objects = shared.take<Counted>(2);
    expect(is_aligned(objects, 256) && __isShared(objects) && reinterpret_cast<char*>(objects) >= text + 3);
    shared = mark;
    expect(shared.take<char>(1) == text + 3 && shared.remaining() == calls_shared_bytes - 4);

    atomicOr(faults, wrong);
}
