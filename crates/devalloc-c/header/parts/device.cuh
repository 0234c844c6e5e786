#ifndef __CUDACC_RTC__
#include <new>
#endif

namespace devalloc {

namespace detail {

using size = decltype(sizeof(0));
using u64 = unsigned long long;

// Every block is aligned to this.
constexpr size granule = 16;

// What is generated.
static __device__ __forceinline__ void keep_variables();
static __device__ __noinline__ u64 alloc(u64 size);
static __device__ __noinline__ u64 alloc_aligned(u64 size, u64 align);
static __device__ __noinline__ u64 alloc_zeroed(u64 size, u64 align);
static __device__ __noinline__ u64 realloc(u64 block, u64 size, u64 align);
static __device__ __noinline__ void free(u64 block);
static __device__ __noinline__ unsigned is_bound();
static __device__ __noinline__ void out_of_memory(u64 size);
static __device__ __noinline__ void out_of_shared_memory(u64 size);

// Lets the compiler know that a block is in global memory.
__device__ __forceinline__ void* pointer(u64 address) { return __cvta_global_to_generic(address); }

// The bytes of an array, or a number that no memory has if they overflow.
template <class T>
__host__ __device__ constexpr size bytes_of(size count) {
    return count > ~size(0) / sizeof(T) ? ~size(0) : count * sizeof(T);
}

extern __shared__ __align__(16) unsigned char dynamic_shared[];

}  // namespace detail

// Allocates `size` bytes, aligned to 16. Returns null if there is no room, or no heap is bound.
// The block lives until any thread of any launch frees it. A size of 0 gives a block too.
__device__ __forceinline__ void* alloc(detail::size size) { return detail::pointer(detail::alloc(size)); }

// As `alloc`, aligned to `align`. Returns null if that is no power of two.
__device__ __forceinline__ void* alloc_aligned(detail::size size, detail::size align) {
    return detail::pointer(detail::alloc_aligned(size, align));
}

// As `alloc_aligned`, filled with zeros.
__device__ __forceinline__ void* alloc_zeroed(detail::size size, detail::size align = detail::granule) {
    return detail::pointer(detail::alloc_zeroed(size, align));
}

// As `alloc`, for `count` elements that are aligned and not constructed. Returns null if their size overflows.
template <class T>
__device__ __forceinline__ T* alloc_array(detail::size count) {
    const detail::size bytes = detail::bytes_of<T>(count);
    return static_cast<T*>(alignof(T) <= detail::granule ? alloc(bytes) : alloc_aligned(bytes, alignof(T)));
}

// Gives a block a new size and alignment, and keeps its contents as far as they fit. Null stands for no block.
// On failure it returns null, and the block stays.
__device__ __forceinline__ void* realloc(void* block, detail::size size, detail::size align = detail::granule) {
    return detail::pointer(detail::realloc(reinterpret_cast<detail::u64>(block), size, align));
}

// Frees a block. Null is ignored. Any other address at which no block is live changes nothing: the thread goes on, and
// the host's next wait reports it.
__device__ __forceinline__ void free(const void* block) { detail::free(reinterpret_cast<detail::u64>(block)); }

// Whether this kernel has a heap. If so, a null means that there was no room.
__device__ __forceinline__ bool is_bound() { return detail::is_bound() != 0; }

// Constructs a `T` in a new block. Returns null, and constructs nothing, if there is no room.
template <class T, class... Arguments>
__device__ __forceinline__ T* create(Arguments&&... arguments) {
    void* block = const_cast<void*>(static_cast<const void*>(alloc_array<T>(1)));
    return block ? ::new (block) T(static_cast<Arguments&&>(arguments)...) : nullptr;
}

// Destroys and frees an object, at the address that `create` returned. Null is ignored.
template <class T>
__device__ __forceinline__ void destroy(T* object) {
    if (object) object->~T();
    devalloc::free(object);
}

// A standard allocator. Device code cannot throw, so when there is no room the thread ends, and the host's next wait
// reports it. With no heap bound it traps.
template <class T>
struct allocator {
    using value_type = T;

    allocator() = default;

    template <class U>
    __host__ __device__ constexpr allocator(const allocator<U>&) noexcept {}

    __device__ T* allocate(detail::size count) const {
        T* block = alloc_array<T>(count);
        if (!block) detail::out_of_memory(detail::bytes_of<T>(count));
        return block;
    }

    __device__ void deallocate(T* block, detail::size) const noexcept { devalloc::free(block); }

    template <class U>
    __host__ __device__ constexpr bool operator==(const allocator<U>&) const noexcept {
        return true;
    }

    template <class U>
    __host__ __device__ constexpr bool operator!=(const allocator<U>&) const noexcept {
        return false;
    }
};

// Carves arrays from the launch's dynamic shared memory, from its start. Each thread has its own arena, and those that
// make the same calls get the same arrays. A copy is a mark: assign it back to use what came after it again.
class arena {
public:
    // What to add to the launch's shared memory for `take<T>(count)`, wherever it comes.
    template <class T>
    __host__ __device__ static constexpr detail::size bytes(detail::size count) {
        return count * sizeof(T) + alignof(T) - 1;
    }

    // An aligned array that is not initialised. If there is no room the thread ends, and the host's next wait reports
    // it. With no heap bound it then traps.
    template <class T>
    __device__ __forceinline__ T* take(detail::size count) {
        const detail::size padding = (0 - __cvta_generic_to_shared(detail::dynamic_shared + used_)) % alignof(T);
        const detail::size size = detail::bytes_of<T>(count);
        if (padding > remaining() || size > remaining() - padding) detail::out_of_shared_memory(size);
        T* array = reinterpret_cast<T*>(detail::dynamic_shared + used_ + padding);
        used_ += static_cast<unsigned>(padding + size);
        return array;
    }

    // The bytes that have not been taken.
    __device__ __forceinline__ detail::size remaining() const {
        unsigned total;
        asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(total));
        return total - used_;
    }

private:
    unsigned used_ = 0;
};

}  // namespace devalloc
