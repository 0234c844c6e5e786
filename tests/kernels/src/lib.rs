//! The kernels of the tests.
#![no_std]

devalloc::runtime!();

#[cfg(not(feature = "only-checked"))]
pub mod blocks;
pub mod checked;
#[cfg(not(feature = "only-checked"))]
pub mod collections;
#[cfg(not(feature = "only-checked"))]
pub mod cooperate;
#[cfg(not(feature = "only-checked"))]
pub mod inspect;
#[cfg(not(feature = "only-checked"))]
pub mod launch;
#[cfg(not(feature = "only-checked"))]
pub mod lists;
#[cfg(not(feature = "only-checked"))]
pub mod maps;
#[cfg(not(feature = "only-checked"))]
pub mod pools;
#[cfg(not(feature = "only-checked"))]
pub mod resize;
#[cfg(not(feature = "only-checked"))]
pub mod shared;
#[cfg(not(feature = "only-checked"))]
pub mod teams;
