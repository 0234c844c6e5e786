//! The kernels of the examples.
#![no_std]

devalloc::runtime!();

pub mod beside_malloc;
pub mod block_heap;
pub mod collatz;
pub mod compact;
pub mod dynamic_graph;
pub mod find_bugs;
pub mod graph;
pub mod histogram;
pub mod octree;
pub mod particles;
pub mod soak;
pub mod spgemm;
pub mod word_count;
