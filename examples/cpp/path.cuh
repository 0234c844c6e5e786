// Paths in the plane, as linked lists. They take their memory through this program's own `alloc` and `release`.
#pragma once

#include <devalloc.cuh>

struct Step {
    float x, y;
    Step* before;
};

// Neither these nor `norm` meet any name of devalloc's or of CUDA's.
inline __device__ Step* alloc(float x, float y, Step* before) { return devalloc::create<Step>(Step{x, y, before}); }
inline __device__ void release(Step* step) { devalloc::destroy(step); }
inline __device__ float norm(const Step& step) { return sqrtf(step.x * step.x + step.y * step.y); }

// Walks from each of the numbers 1 to `count` down to 1, by Collatz's rule.
void walk(Step** paths, unsigned count);
