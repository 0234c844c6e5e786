//! Constant, global and shared memory: their symbols, addresses and plain accesses.
//!
//! Symbols are declared in PTX, because `rustc_codegen_nvvm` folds a static that only the host writes to zero.

use core::arch::{asm, global_asm};
use core::mem::{MaybeUninit, size_of};

use bytemuck::Pod;

use super::special;
use crate::hardware::{Granule, SCRATCH_BYTES, Space};

global_asm!(".extern .shared .align 128 .b8 devalloc_shared[];");
global_asm!(".shared .align 16 .b8 devalloc_scratch[{}];", const SCRATCH_BYTES);

/// Gives the module `$bytes` of constant memory for the host to write, and a `$stamp` for it to read.
macro_rules! declare_module {
    ($bytes:expr, $stamp:expr) => {
        core::arch::global_asm!(
            ".visible .const .align 16 .b8 devalloc_heap[{}];",
            ".visible .global .align 8 .u64 devalloc_layout = {};",
            const $bytes,
            const $stamp,
        );
    };
}
pub(crate) use declare_module;

/// Element `index` of an array in the module's constant memory, which starts as zeros.
///
/// Words that go unused cost nothing.
///
/// # Safety
/// Such an array lies at `offset`, and `T` consists of whole 32-bit words.
#[inline(always)]
pub unsafe fn constant<T: Pod>(offset: u32, index: u32) -> T {
    let mut value = MaybeUninit::<T>::uninit();
    let start: u32;
    // SAFETY: only takes an address. It is not `pure`, so that LLVM does not hoist the loads out of
    // loops and into registers.
    unsafe {
        asm!("mov.u32 {0}, devalloc_heap;", "mad.lo.u32 {0}, {1}, {2}, {0};", out(reg32) start, in(reg32) index, const size_of::<T>(), options(nomem, nostack));
    }
    for part in 0..size_of::<T>() / 4 {
        // SAFETY: both words are in bounds, and constant memory does not change during a launch.
        unsafe {
            let word: u32;
            asm!("ld.const.u32 {}, [{}];", out(reg32) word, in(reg32) start + offset + 4 * part as u32, options(pure, nomem, nostack));
            value.as_mut_ptr().cast::<u32>().add(part).write(word);
        }
    }
    // SAFETY: every word was written, and any bits make a `Pod`.
    unsafe { value.assume_init() }
}

/// A pointer to `address`, which is in global memory. `devalloc-build` finds the comment, and makes the
/// accesses through it global ones, as far as it can follow the pointer.
#[inline(always)]
pub fn global<T>(address: u64) -> *mut T {
    let pointer;
    // SAFETY: only copies an address.
    unsafe { asm!("mov.b64 {}, {}; // global", out(reg64) pointer, in(reg64) address, options(pure, nomem, nostack)) };
    pointer
}

/// As [`global`], for memory that nothing writes during the launch. Its loads become non-coherent.
#[inline(always)]
pub fn read_only<T>(address: u64) -> *const T {
    let pointer;
    // SAFETY: only copies an address.
    unsafe {
        asm!("mov.b64 {}, {}; // read-only", out(reg64) pointer, in(reg64) address, options(pure, nomem, nostack));
    }
    pointer
}

/// Where a valid pointer leads. For one that `devalloc-build` can follow from [`global`], this costs nothing.
#[inline(always)]
pub fn space_of(pointer: u64) -> Space {
    macro_rules! is_in {
        ($space:literal) => {{
            let answer: u32;
            // SAFETY: only looks at an address.
            unsafe {
                asm!(
                    "{{ .reg .pred p;", concat!("isspacep.", $space, " p, {1};"), "selp.u32 {0}, 1, 0, p; }}",
                    out(reg32) answer, in(reg64) pointer, options(pure, nomem, nostack),
                );
            }
            answer != 0
        }};
    }
    if is_in!("global") {
        Space::Global
    } else if is_in!("shared") {
        let address: u64;
        // SAFETY: only converts an address.
        unsafe {
            asm!("cvta.to.shared.u64 {}, {};", out(reg64) address, in(reg64) pointer, options(pure, nomem, nostack))
        };
        Space::Shared(address as u32)
    } else {
        Space::Stack
    }
}

/// The address of the launch's dynamic shared memory, in the shared window.
#[inline(always)]
pub fn shared_base() -> u32 {
    let address;
    // SAFETY: only takes an address.
    unsafe { asm!("mov.u32 {}, devalloc_shared;", out(reg32) address, options(pure, nomem, nostack)) };
    address
}

/// The address, in the shared window, of the block's [`SCRATCH_BYTES`].
#[inline(always)]
pub fn scratch_base() -> u32 {
    let address;
    // SAFETY: only takes an address.
    unsafe { asm!("mov.u32 {}, devalloc_scratch;", out(reg32) address, options(pure, nomem, nostack)) };
    address
}

/// The bytes of the launch's dynamic shared memory.
#[inline(always)]
pub fn shared_bytes() -> u32 {
    special!("dynamic_smem_size")
}

/// Zeroes 16 bytes of shared memory in one store.
///
/// # Safety
/// They are aligned, and every access that races with this one goes through `InShared`.
#[inline(always)]
pub unsafe fn zero_shared(address: u32) {
    // SAFETY: by the contract. A racing access gets some mix of the old bytes and the new.
    unsafe { asm!("st.shared.v4.u32 [{}], {{0, 0, 0, 0}};", in(reg32) address, options(nostack)) };
}

/// An ordinary pointer to an address in the shared window.
#[inline(always)]
pub fn shared_pointer(address: u32) -> *mut u8 {
    let pointer: u64;
    // SAFETY: only converts an address.
    unsafe {
        asm!("cvta.shared.u64 {}, {};", out(reg64) pointer, in(reg64) u64::from(address), options(pure, nomem, nostack));
    }
    pointer as *mut u8
}

/// Reads 16 bytes, which need not be initialised, in one instruction.
///
/// # Safety
/// They are aligned, and valid for reads.
#[inline(always)]
pub unsafe fn load_granule(from: *const u8) -> Granule {
    let (low, high);
    // SAFETY: by the contract.
    unsafe { asm!("ld.v2.b64 {{{}, {}}}, [{}];", out(reg64) low, out(reg64) high, in(reg64) from, options(nostack)) };
    Granule(MaybeUninit::new([low, high]))
}

/// # Safety
/// The 16 bytes are aligned, and valid for writes.
#[inline(always)]
pub unsafe fn store_granule(to: *mut u8, granule: Granule) {
    // SAFETY: by the contract. Here every granule is initialised, if only by `load_granule`.
    unsafe {
        let [low, high] = granule.0.assume_init();
        asm!("st.v2.b64 [{}], {{{}, {}}};", in(reg64) to, in(reg64) low, in(reg64) high, options(nostack));
    }
}

/// Asks for a cache line of global memory. Any other address does nothing.
#[inline(always)]
pub fn prefetch(address: *const u8) {
    // SAFETY: it accesses nothing.
    unsafe { asm!("prefetch.L2 [{}];", in(reg64) address, options(nostack, readonly)) };
}
