/* devalloc's C library: heaps for the kernels that include devalloc.cuh. Link with -ldevalloc.
 *
 * Any thread may call any function. Those that take a heap first wait for all work in its GPU's primary context, and
 * no kernel that uses the heap may be launched until they return. */
#ifndef DEVALLOC_H
#define DEVALLOC_H

#include <stddef.h>
#include <stdint.h>

#define DEVALLOC_VERSION "@VERSION@"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum devalloc_status {
    DEVALLOC_OK = 0,
    DEVALLOC_INVALID = 1,       /* the call was refused and changed nothing */
    DEVALLOC_NO_GPU = 2,        /* there is no such GPU or it is too old */
    DEVALLOC_DEVICE_MEMORY = 3, /* the GPU has too little free memory */
    DEVALLOC_WRONG_VERSION = 4, /* a header and the library do not belong together */
    DEVALLOC_CORRUPT = 5,       /* devalloc_verify found an invariant broken */
    DEVALLOC_SYSTEM = 6,        /* the driver or the operating system failed */
    /* From here on a kernel has failed. The GPU and the heap stay usable. */
    DEVALLOC_KERNEL_FAILED = 16,        /* for a cause that only Rust kernels have */
    DEVALLOC_OUT_OF_MEMORY = 17,        /* devalloc::allocator found no room */
    DEVALLOC_OUT_OF_SHARED_MEMORY = 18, /* devalloc::arena found no room */
    DEVALLOC_DOUBLE_FREE = 19,          /* no block is live at the address */
    DEVALLOC_INNER_FREE = 20,           /* the address is inside a block */
    DEVALLOC_FOREIGN_FREE = 21,         /* the address is outside the heap */
} devalloc_status;

typedef struct devalloc_heap_t devalloc_heap_t;

typedef struct devalloc_failure {
    uint64_t value;     /* the address that was freed, or the bytes that were asked for */
    uint32_t block[3];  /* the failing thread's blockIdx */
    uint32_t thread[3]; /* and its threadIdx */
} devalloc_failure;

typedef struct devalloc_stats {
    uint64_t capacity;         /* the bytes that blocks can take up */
    uint64_t metadata_bytes;   /* the device memory that the heap holds besides */
    uint64_t live_blocks;      /* the blocks that are allocated */
    uint64_t live_bytes;       /* their bytes, each rounded up to its class */
    uint64_t largest_free_run; /* the largest request that can succeed */
    uint64_t failed_requests;  /* those that found no room, since the heap was made or reset */
} devalloc_stats;

/* The cause and the cure of the calling thread's last error. It is valid until its next one. */
const char* devalloc_message(void);

/* Makes a heap of `bytes`, at least 1 MiB, on the GPU with the ordinal `device`. It can grow to `max_bytes`, or with 0
 * has a fixed size. Pass DEVALLOC_VERSION as `version`. */
devalloc_status devalloc_create(const char* version, int device, size_t bytes, size_t max_bytes,
                                devalloc_heap_t** heap);

/* Unbinds the heap's modules, and frees it with all its blocks. Null is ignored. */
void devalloc_destroy(devalloc_heap_t* heap);

/* Lets the kernels of a CUmodule allocate from the heap. Binding it again does nothing. The module is in the primary
 * context of the heap's GPU, and stays loaded until it is unbound or the heap is destroyed. */
devalloc_status devalloc_bind_module(devalloc_heap_t* heap, void* module);

/* The same, for the module of a CUfunction. */
devalloc_status devalloc_bind_function(devalloc_heap_t* heap, void* function);

/* Leaves a CUmodule without a heap, if it had this one. Its blocks stay. */
devalloc_status devalloc_unbind_module(devalloc_heap_t* heap, void* module);

/* Returns the first failure of a kernel since the last wait, and then fills in `failure` unless that is null. */
devalloc_status devalloc_wait(devalloc_heap_t* heap, devalloc_failure* failure);

/* Raises the capacity to `bytes`. No block moves. */
devalloc_status devalloc_grow_to(devalloc_heap_t* heap, size_t bytes);

/* Gives the memory behind the last live block back to the driver, and lowers the capacity to what is left. */
devalloc_status devalloc_trim(devalloc_heap_t* heap);

/* Frees every block. The modules stay bound. */
devalloc_status devalloc_reset(devalloc_heap_t* heap);

devalloc_status devalloc_get_stats(devalloc_heap_t* heap, devalloc_stats* stats);

/* Checks the heap's invariants. */
devalloc_status devalloc_verify(devalloc_heap_t* heap);

/* Draws the heap as an SVG document, which is valid until the calling thread's next map. */
devalloc_status devalloc_map(devalloc_heap_t* heap, const char** svg);

#ifdef __cplusplus
}
#endif

#endif
