// devalloc @VERSION@: dynamic memory inside CUDA kernels. MIT or Apache-2.0, at your option.
//
// `cargo xtask dist` generates the installed header, so do not edit that. The allocator at its end is the PTX of
// devalloc's Rust source.
#ifndef DEVALLOC_CUH
#define DEVALLOC_CUH

#if !defined(__CUDACC__)
#error "devalloc.cuh is for nvcc and NVRTC. Compile this file as CUDA, or include devalloc.h for the host's calls alone"
#elif defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 750
#error "devalloc needs sm_75 or later. Compile with -arch=sm_75, or a later one"
#endif

// PyCUDA puts a whole source inside `extern "C"`.
extern "C++" {

#include "parts/device.cuh"

#ifndef __CUDACC_RTC__
#include "parts/host.cuh"
#endif

// The library finds a module's two variables by their names. Every module has its own, and all the translation units of
// a relocatable program are one module.
#if defined(__CUDACC_RDC__)
#define DEVALLOC_VARIABLE inline
#elif defined(__CUDACC_RTC__)
#define DEVALLOC_VARIABLE
#else
#define DEVALLOC_VARIABLE static __attribute__((used))
#endif

#include "parts/generated.cuh"

#undef DEVALLOC_VARIABLE
}

#endif
