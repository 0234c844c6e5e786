//! The C library: a thin layer over `devalloc-host`. `header/devalloc.h` declares it and has its contracts.

#[cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only the tests use it"))]
mod status;

#[cfg(feature = "cuda")]
mod driver;

#[cfg(feature = "cuda")]
mod heap;

#[cfg(feature = "cuda")]
mod exports;
