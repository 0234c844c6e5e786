//! The kernel that the host launches before it trims a heap. Every module has it.

use devalloc_macros::service;

use super::checked;
use crate::abi::CHECKED;

/// Makes every slab vacant that holds no live block. Any grid will do.
///
/// # Safety
/// There is no condition.
#[service]
pub unsafe fn devalloc_settle() {
    if CHECKED {
        checked::flush();
    }
    super::drain_all();
}
