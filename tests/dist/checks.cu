// The checks of C++ on a GPU. It prints a line for each, which test_cpp.py reads.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "calls.cuh"
#include "kernels.cuh"

void launch_ask_if_bound(unsigned* answer);
void launch_take_shared(unsigned* reached);
void launch_allocate(unsigned* reached);

#define EXPECT(condition) \
    if (!(condition)) throw std::runtime_error("line " + std::to_string(__LINE__) + ": " #condition)

constexpr unsigned threads = 1 << 16, grid = threads / 256;
constexpr size_t MiB = 1 << 20;
static unsigned** blocks;
static unsigned* word;

// Reads `word`, and clears it.
static unsigned take_word() {
    unsigned value = 0;
    EXPECT(cudaGetLastError() == cudaSuccess);
    EXPECT(cudaMemcpy(&value, word, 4, cudaMemcpyDeviceToHost) == cudaSuccess && cudaMemset(word, 0, 4) == cudaSuccess);
    return value;
}

static std::vector<char*> read_blocks() {
    std::vector<char*> found(threads);
    EXPECT(cudaMemcpy(found.data(), blocks, 8 * threads, cudaMemcpyDeviceToHost) == cudaSuccess);
    return found;
}

static size_t count_nulls() {
    const std::vector<char*> found = read_blocks();
    return std::count(found.begin(), found.end(), nullptr);
}

static void expect_clean(devalloc::heap& heap) {
    heap.wait();
    heap.verify();
    const unsigned faults = take_word();
    if (faults) throw std::runtime_error("faults: " + std::to_string(faults));
    EXPECT(heap.stats().live_blocks == 0);
}

template <class Call>
static devalloc::error error_of(Call call) {
    try {
        call();
    } catch (const devalloc::error& error) {
        return error;
    }
    return {DEVALLOC_OK, ""};
}

static bool says(const devalloc::error& error, devalloc_status status, const char* words) {
    return error.status == status && std::string(error.what()).find(words) != std::string::npos;
}

static void fill_and_check() {
    devalloc::heap heap(256 * MiB);
    for (int round = 0; round < 3; round++) {
        fill<<<threads / 1024, 1024>>>(blocks, 0);
        EXPECT(count_nulls() == 0 && heap.stats().live_blocks == threads);
        check_and_free<<<grid, 256>>>(blocks, 0, word);
        expect_clean(heap);
    }
}

static void divergent_churn() {
    devalloc::heap heap(256 * MiB);
    for (unsigned block : {256, 33}) churn<<<grid, block>>>(word);
    expect_clean(heap);
}

static void full_heap() {
    devalloc::heap heap(4 * MiB);
    for (size_t round = 1; round <= 2; round++) {
        fill<<<grid, 256>>>(blocks, 256);
        EXPECT(count_nulls() == threads - 4096 && heap.stats().failed_requests == round * (threads - 4096));
        check_and_free<<<grid, 256>>>(blocks, 256, word);
        expect_clean(heap);
    }
}

static void double_free() {
    devalloc::heap heap(16 * MiB);
    fill<<<grid, 256>>>(blocks, 16);
    char* block = read_blocks()[0];
    const auto free_and_wait = [&](void* address) {
        free_one<<<2, 32>>>(static_cast<char*>(address));
        return error_of([&] { heap.wait(); });
    };
    EXPECT(says(free_and_wait(block + 16), DEVALLOC_INNER_FREE, "inside a block"));
    EXPECT(says(free_and_wait(word), DEVALLOC_FOREIGN_FREE, "outside its heap"));
    EXPECT(free_and_wait(block).status == DEVALLOC_OK);
    const devalloc::error second = free_and_wait(block);
    EXPECT(says(second, DEVALLOC_DOUBLE_FREE, "no block is live"));
    EXPECT(second.failure.value == reinterpret_cast<size_t>(block));
    EXPECT(second.failure.block[0] == 1 && second.failure.thread[0] == 5);
    EXPECT(heap.stats().live_blocks == threads - 1);
    cudaMemset(blocks, 0, 8);
    check_and_free<<<grid, 256>>>(blocks, 16, word);
    expect_clean(heap);
}

static void every_call() {
    devalloc::heap heap(256 * MiB);
    calls<<<16, 1024, calls_shared_bytes>>>(word);
    expect_clean(heap);
}

static void no_room() {
    devalloc::heap heap(MiB);
    launch_allocate(word);
    EXPECT(says(error_of([&] { heap.wait(); }), DEVALLOC_OUT_OF_MEMORY, "4,294,967,296 more bytes"));
    launch_take_shared(word);
    EXPECT(says(error_of([&] { heap.wait(); }), DEVALLOC_OUT_OF_SHARED_MEMORY, "400 more bytes"));
    expect_clean(heap);
}

static void binding() {
    size_t before = 0, after = 0;
    cudaDeviceGetLimit(&before, cudaLimitStackSize);
    {
        devalloc::heap heap(MiB);
        heap.bind();
        cudaDeviceGetLimit(&after, cudaLimitStackSize);
        EXPECT(after == before);
        EXPECT(says(error_of([] { devalloc::heap second(MiB); }), DEVALLOC_INVALID, "another heap"));
        launch_ask_if_bound(word);
        EXPECT(take_word() == 1);
    }
    launch_ask_if_bound(word);
    fill<<<grid, 256>>>(blocks, 0);
    EXPECT(take_word() == 0 && count_nulls() == threads);
}

static void resizing() {
    EXPECT(says(error_of([] { devalloc::heap(MiB).trim(); }), DEVALLOC_INVALID, "fixed size"));
    EXPECT(says(error_of([] { devalloc::heap(MiB << 20); }), DEVALLOC_DEVICE_MEMORY, "Ask for less"));
    devalloc::heap heap(4 * MiB, 1024 * MiB);
    heap.grow_to(128 * MiB);
    fill<<<grid, 256>>>(blocks, 256);
    EXPECT(count_nulls() == 0 && heap.map().find("<svg") != std::string::npos);
    heap.reset();
    fill<<<grid, 256>>>(blocks, 256);
    EXPECT(heap.stats().live_blocks == threads);
    check_and_free<<<grid, 256>>>(blocks, 256, word);
    heap.trim();
    EXPECT(heap.stats().capacity == MiB);
    fill<<<grid, 256>>>(blocks, 256);
    EXPECT(count_nulls() == threads - 1024);
    check_and_free<<<grid, 256>>>(blocks, 256, word);
    expect_clean(heap);
}

static void run(const char* name, void (*check)()) try {
    take_word();
    check();
    std::printf("%s passed\n", name);
} catch (const std::exception& error) {
    std::printf("%s failed: %s\n", name, error.what());
}

int main() {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    if (cudaMalloc(&blocks, 8 * threads) || cudaMalloc(&word, 4)) return 1;
#define RUN(check) run(#check, check)
    RUN(binding);
    RUN(fill_and_check);
    RUN(divergent_churn);
    RUN(full_heap);
    RUN(double_free);
    RUN(every_call);
    RUN(no_room);
    RUN(resizing);
}
