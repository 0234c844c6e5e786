// A second translation unit, whose kernels fail.
#include <devalloc.cuh>

static __global__ void ask_if_bound(unsigned* answer) { *answer = devalloc::is_bound(); }
static __global__ void take_shared(unsigned* reached) { *reached = devalloc::arena().take<int>(100) != nullptr; }
static __global__ void allocate(unsigned* reached) { *reached = !!devalloc::allocator<int>().allocate(1 << 30); }

void launch_ask_if_bound(unsigned* answer) { ask_if_bound<<<1, 1>>>(answer); }
void launch_take_shared(unsigned* reached) { take_shared<<<1, 1, 399>>>(reached); }
void launch_allocate(unsigned* reached) { allocate<<<1, 1>>>(reached); }
