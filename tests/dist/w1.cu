// The benchmark's W1/64, by its method: device events, a check of every round, and the median of nine after a first.
#include <algorithm>
#include <cstdio>
#include <devalloc.cuh>

constexpr unsigned threads = 1 << 20, grid = threads / 256, rounds = 10;

extern "C" __global__ void alloc_each(size_t size, uint4** blocks, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) blocks[i] = static_cast<uint4*>(devalloc::alloc(size));
}

extern "C" __global__ void free_each(uint4** blocks, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) devalloc::free(blocks[i]);
}

// A null or an overlap ends the context, and with it the program.
__global__ void stamp(uint4** blocks, bool compare) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned part = 0; part < 4; part++) {
        if (!compare) blocks[i][part] = make_uint4(i, i, i, i);
        if (compare && (blocks[i][part].x != i || blocks[i][part].w != i)) __trap();
    }
}

int main() {
    devalloc::heap heap(size_t(8) << 30);
    uint4** blocks = nullptr;
    cudaStream_t stream = nullptr;
    cudaEvent_t start = nullptr, end = nullptr;
    if (cudaMalloc(&blocks, 8 * threads) || cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)) return 1;
    if (cudaEventCreate(&start) || cudaEventCreate(&end)) return 1;
    const auto microseconds = [&](auto launch) {
        float milliseconds = 0;
        cudaEventRecord(start, stream);
        launch();
        cudaEventRecord(end, stream);
        heap.wait();
        cudaEventElapsedTime(&milliseconds, start, end);
        return 1000 * milliseconds;
    };

    float times[2][rounds];
    for (unsigned round = 0; round < rounds; round++) {
        times[0][round] = microseconds([&] { alloc_each<<<grid, 256, 0, stream>>>(64, blocks, threads); });
        for (bool compare : {false, true}) stamp<<<grid, 256, 0, stream>>>(blocks, compare);
        heap.wait();
        times[1][round] = microseconds([&] { free_each<<<grid, 256, 0, stream>>>(blocks, threads); });
    }
    heap.verify();
    for (auto& measure : times) std::sort(measure + 1, measure + rounds);
    std::printf("%.2f %.2f\n", times[0][rounds / 2], times[1][rounds / 2]);
    return cudaGetLastError() || heap.stats().live_blocks || heap.stats().failed_requests;
}
