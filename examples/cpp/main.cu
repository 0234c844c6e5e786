// Builds paths whose lengths nobody knows beforehand in one kernel, and measures and frees them in another.
#include <cstdio>

#include "path.cuh"

constexpr unsigned count = 1000;
__managed__ Step* paths[count];
__managed__ float lengths[count];

__global__ void measure() {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    // CUDA's own heap works as before. Each block goes back to where it came from.
    float* sum = static_cast<float*>(malloc(sizeof(float)));
    if (!sum) return;
    *sum = 0;
    while (Step* step = paths[i]) {
        *sum += norm(*step);
        paths[i] = step->before;
        release(step);
    }
    lengths[i] = *sum;
    free(sum);
}

int main() try {
    devalloc::heap heap(16 << 20);

    walk(paths, count);
    std::printf("%llu steps\n", static_cast<unsigned long long>(heap.stats().live_blocks));

    measure<<<(count + 255) / 256, 256>>>();
    heap.wait();
    std::printf("the path from 27 has length %.0f\n", lengths[26]);
    std::printf("%llu steps are left\n", static_cast<unsigned long long>(heap.stats().live_blocks));
} catch (const devalloc::error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
