//! Model checks of the shipped allocators and collections, with loom. `cargo xtask test loom` runs them.
//!
//! Only the hardware is swapped. Each model sets up a tiny heap and lets a few threads race, under
//! every schedule with up to some number of preemptions, and with every stale value that a load may
//! return. `LOOM_MAX_PREEMPTIONS` replaces those numbers; the time grows exponentially with it. The largest
//! models also limit how many words may be read stale.
//!
//! The global heap's pure hints would multiply the schedules, so loom does not see them: the rover, the
//! usage and its peak, the count of frees, the last refusal, the surpluses and the last holes.
//! A load of one returns its latest value, and no thread is preempted before an access to one. Only
//! the models of leftovers, whose flag follows the usage, explore that too.

extern crate std;

/// Runs each expression in a thread of the block before its arrow, and waits for them all.
macro_rules! race {
    ($($block:literal => $work:expr),+ $(,)?) => {
        crate::models::world::race([$(($block, alloc::boxed::Box::new(move || $work) as alloc::boxed::Box<dyn FnOnce() -> _>)),+])
    };
}

mod append;
mod heap;
mod map;
mod pool;
mod shared;
mod world;
