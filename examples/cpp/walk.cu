// A second translation unit, which the one heap in main.cu serves too.
#include "path.cuh"

static __global__ void walk_each(Step** paths, unsigned count) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= count) return;
    Step* path = nullptr;
    for (unsigned long long n = i + 1; n != 1; n = n % 2 ? 3 * n + 1 : n / 2) {
        // An odd number makes a step of length 5, and an even one of length 1.
        Step* step = n % 2 ? alloc(3, 4, path) : alloc(0, -1, path);
        if (!step) break;
        path = step;
    }
    paths[i] = path;
}

void walk(Step** paths, unsigned count) { walk_each<<<(count + 255) / 256, 256>>>(paths, count); }
