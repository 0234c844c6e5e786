//! The heap and what is built on it, on both devices.

#[path = "../common/mod.rs"]
mod common;

mod bad_frees;
mod cases;
mod collections;
mod flat;
mod inspect;
mod lists;
mod maps;
mod pools;
#[cfg(not(feature = "checked"))]
mod promises;
mod random;
mod rig;
mod schedules;
mod spgemm;
#[cfg(not(feature = "checked"))]
mod stepped;
mod teams;
