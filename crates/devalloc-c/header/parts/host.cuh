#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>

#include "devalloc.h"

namespace devalloc {

namespace detail {

// A translation unit that includes this header. All of a program's are in one list, those of its libraries too.
struct __attribute__((visibility("default"))) unit {
    // Finds a kernel of the unit's module, through the CUDA runtime that the unit was linked with.
    cudaError_t (*find)(cudaFunction_t*);
    unit* next;

    static unit*& first() {
        static unit* head = nullptr;
        return head;
    }

    explicit unit(cudaError_t (*finder)(cudaFunction_t*)) : find(finder), next(first()) { first() = this; }

    ~unit() {
        unit** link = &first();
        while (*link != this) link = &(*link)->next;
        *link = next;
    }
};

static __global__ void marker() { keep_variables(); }

static cudaError_t find_marker(cudaFunction_t* function) {
    return cudaGetFuncBySymbol(function, reinterpret_cast<const void*>(marker));
}

static unit this_unit(find_marker);

}  // namespace detail

// What `heap` throws. `what()` names the cause and the cure.
class error : public std::runtime_error {
public:
    error(devalloc_status code, const std::string& message, devalloc_failure details = {})
        : std::runtime_error(message), status(code), failure(details) {}

    devalloc_status status;
    // The thread and the address or size, if a kernel has failed.
    devalloc_failure failure;
};

// A heap on the current GPU, for the kernels of all translation units. devalloc.h describes the calls.
// Where exceptions are off, an error is printed and ends the program.
class heap {
public:
    // Makes it and binds it. It can grow to `max_bytes`, or with 0 has a fixed size.
    explicit heap(size_t bytes, size_t max_bytes = 0) : heap_(nullptr, devalloc_destroy) {
        int device = 0;
        // If the runtime finds no GPU, the library says why.
        static_cast<void>(cudaGetDevice(&device));
        devalloc_heap_t* made = nullptr;
        check(devalloc_create(DEVALLOC_VERSION, device, bytes, max_bytes, &made));
        heap_.reset(made);
        bind();
    }

    // Binds the translation units that have been loaded since, as by `dlopen`.
    void bind() {
        for (detail::unit* unit = detail::unit::first(); unit; unit = unit->next) {
            cudaFunction_t function = nullptr;
            if (const cudaError_t code = unit->find(&function)) {
                const std::string cure = ". Compile every file that includes devalloc.cuh for this GPU";
                fail({DEVALLOC_SYSTEM, "cannot load the kernels: " + (cudaGetErrorString(code) + cure)});
            }
            check(devalloc_bind_function(get(), function));
        }
    }

    // Waits for the GPU, and throws the first failure of a kernel since the last wait.
    void wait() {
        devalloc_failure failure = {};
        if (const devalloc_status status = devalloc_wait(get(), &failure)) fail({status, devalloc_message(), failure});
    }

    void grow_to(size_t bytes) { check(devalloc_grow_to(get(), bytes)); }
    void trim() { check(devalloc_trim(get())); }
    void reset() { check(devalloc_reset(get())); }
    void verify() const { check(devalloc_verify(get())); }

    devalloc_stats stats() const {
        devalloc_stats found = {};
        check(devalloc_get_stats(get(), &found));
        return found;
    }

    std::string map() const {
        const char* svg = nullptr;
        check(devalloc_map(get(), &svg));
        return svg;
    }

    // The handle for the C library's calls. The heap keeps it.
    devalloc_heap_t* get() const { return heap_.get(); }

private:
    [[noreturn]] static void fail(const error& cause) {
#ifdef __cpp_exceptions
        throw cause;
#else
        std::fprintf(stderr, "devalloc: %s\n", cause.what());
        std::abort();
#endif
    }

    static void check(devalloc_status status) {
        if (status != DEVALLOC_OK) fail({status, devalloc_message()});
    }

    std::unique_ptr<devalloc_heap_t, void (*)(devalloc_heap_t*)> heap_;
};

}  // namespace devalloc
