/* What the C library refuses. It runs where there is no GPU, and prints what is amiss. */
#include <devalloc.h>
#include <stdio.h>
#include <string.h>

static void expect(devalloc_status found, devalloc_status wanted, const char* words) {
    if (found != wanted || !strstr(devalloc_message(), words)) printf("%d: %s\n", (int)found, devalloc_message());
}

int main(void) {
    devalloc_heap_t* heap = (devalloc_heap_t*)&heap;
    expect(devalloc_create("0.0.1", 0, 1 << 20, 0, &heap), DEVALLOC_WRONG_VERSION, "0.0.1, and the library is");
    if (heap) puts("a refusal leaves a heap");
    expect(devalloc_create(DEVALLOC_VERSION, 0, 1 << 20, 0, &heap), DEVALLOC_NO_GPU, "no GPU");
    expect(devalloc_create(DEVALLOC_VERSION, -1, 1 << 20, 0, &heap), DEVALLOC_INVALID, "the number -1");
    expect(devalloc_create(DEVALLOC_VERSION, 0, 1 << 20, 0, NULL), DEVALLOC_INVALID, "`heap` is null");
    expect(devalloc_create(NULL, 0, 1 << 20, 0, &heap), DEVALLOC_INVALID, "`version` is null");
    expect(devalloc_wait(NULL, NULL), DEVALLOC_INVALID, "`heap` is null");
    devalloc_destroy(NULL);
    return 0;
}
