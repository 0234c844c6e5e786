//! Containers in the heap that outlive launches, and the kernels with which the host looks after them.

pub mod append;
mod chain;
mod copy;
pub mod list;
pub mod map;
mod merge_sort;
pub mod pool;
mod progress;
pub mod services;
mod sort;
pub mod tail;
pub mod team;
