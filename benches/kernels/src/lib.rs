//! The kernels of the benchmark.
#![no_std]

devalloc::runtime!();

pub mod allocators;
pub mod check;
pub mod fill;
pub mod graph;
pub mod lists;
pub mod loading;
pub mod maps;
pub mod pools;
pub mod search;
pub mod shared;
pub mod used;

/// The hash from which every workload takes its random numbers.
#[inline(always)]
pub fn hash(mut x: u32) -> u32 {
    x = (x ^ x >> 16).wrapping_mul(0x7feb_352d);
    x = (x ^ x >> 15).wrapping_mul(0x846c_a68b);
    x ^ x >> 16
}

/// What each thread asks for.
#[derive(Clone, Copy, devalloc::Pod, devalloc::Zeroable)]
#[repr(C)]
pub struct Sizes {
    least: u32,
    mixed: u32,
}

impl Sizes {
    /// From 16 bytes to 4 KiB.
    pub const MIXED: Self = Self { least: 16, mixed: 1 };

    pub const fn all(size: u32) -> Self {
        Self { least: size, mixed: 0 }
    }

    #[inline(always)]
    pub fn of(self, thread: usize) -> usize {
        (if self.mixed == 0 { self.least } else { self.least << (hash(thread as u32) % 9) }) as usize
    }
}
