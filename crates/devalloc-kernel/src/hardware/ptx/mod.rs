//! The GPU, as inline PTX. This file has what concerns one thread alone.

mod atomics;
mod collectives;
mod entry;
pub mod floats;
mod memory;
mod print;

use core::arch::asm;

pub use self::atomics::{fence, fence_block, load_address, load_cached, store_whole};
pub use self::collectives::*;
pub use self::memory::*;
pub use self::print::print;

#[cfg(all(target_feature = "compute_50", not(target_feature = "compute_70")))]
compile_error!(
    "devalloc needs sm_70 or later, where the lanes of a warp can wait for each other. \
     Build with `CudaBuilder::arch(NvvmArch::Compute70)` or newer."
);

/// Reads a special register that stays the same for the thread's life.
macro_rules! special {
    ($name:literal) => {{
        let value: u32;
        // SAFETY: only reads a register.
        unsafe {
            asm!(concat!("mov.u32 {}, %", $name, ";"), out(reg32) value, options(pure, nomem, nostack));
        }
        value
    }};
}
use special;

#[inline(always)]
pub fn thread_index() -> [u32; 3] {
    [special!("tid.x"), special!("tid.y"), special!("tid.z")]
}

#[inline(always)]
pub fn block_index() -> [u32; 3] {
    [special!("ctaid.x"), special!("ctaid.y"), special!("ctaid.z")]
}

#[inline(always)]
pub fn block_size() -> [u32; 3] {
    [special!("ntid.x"), special!("ntid.y"), special!("ntid.z")]
}

#[inline(always)]
pub fn grid_size() -> [u32; 3] {
    [special!("nctaid.x"), special!("nctaid.y"), special!("nctaid.z")]
}

#[inline(always)]
pub fn lane() -> u32 {
    special!("laneid")
}

#[inline(always)]
pub fn lanes_before() -> u32 {
    let mask;
    // SAFETY: only reads a register. It is not `pure`, so that it is read `afresh`.
    unsafe { asm!("mov.u32 {}, %lanemask_lt;", out(reg32) mask, options(nomem, nostack)) };
    mask
}

/// `value`, as one that the compiler knows nothing about. So it works out anew what follows from it,
/// and does not keep that in registers through loops and calls.
#[inline(always)]
pub fn afresh(mut value: u32) -> u32 {
    // SAFETY: only copies.
    unsafe { asm!("mov.b32 {0}, {0};", inout(reg32) value, options(nomem, nostack)) };
    value
}

/// Keeps a local variable on the stack, so that it takes no register during calls and atomic accesses.
#[inline(always)]
pub fn on_stack<T>(variable: &mut T) {
    // SAFETY: does nothing.
    unsafe { asm!("// {}", in(reg64) variable, options(nostack)) };
}

/// A number that neighbouring blocks of a grid seldom share. It is read [`afresh`].
#[inline(always)]
pub fn block_key() -> u32 {
    let key;
    // SAFETY: only reads registers.
    unsafe {
        asm!(
            "{{ .reg .b32 y, z; mov.u32 {0}, %ctaid.x; mov.u32 y, %ctaid.y; mov.u32 z, %ctaid.z;",
            "mad.lo.u32 {0}, y, 37, {0}; mad.lo.u32 {0}, z, 101, {0}; }}",
            out(reg32) key, options(nomem, nostack),
        );
    }
    key
}

/// The number of the highest set bit, or `u32::MAX`.
#[inline(always)]
pub fn highest_bit(bits: u32) -> u32 {
    let number;
    // SAFETY: only computes.
    unsafe { asm!("bfind.u32 {}, {};", out(reg32) number, in(reg32) bits, options(pure, nomem, nostack)) };
    number
}

/// The quotient, if there is no remainder and both are below 2^16. Otherwise any number below that.
#[inline(always)]
pub fn divide_exactly(dividend: u32, divisor: u32) -> u32 {
    let sum: u32;
    // SAFETY: only computes. Adding 2^23 rounds the quotient to an integer, in the lowest bits.
    unsafe {
        asm!(
            "{{ .reg .f32 a, b; cvt.rn.f32.u32 a, {1}; cvt.rn.f32.u32 b, {2}; rcp.approx.ftz.f32 b, b;",
            "fma.rn.f32 a, a, b, 0f4B000000; mov.b32 {0}, a; }}",
            out(reg32) sum, in(reg32) dividend, in(reg32) divisor, options(pure, nomem, nostack),
        );
    }
    sum & 0xffff
}

/// A number that tells this launch from the others in its context.
#[inline(always)]
pub fn launch_id() -> u64 {
    let id;
    // SAFETY: only reads a register.
    unsafe { asm!("mov.u64 {}, %gridid;", out(reg64) id, options(pure, nomem, nostack)) };
    id
}

/// A number that differs between threads and between calls, to spread searches.
#[inline(always)]
pub fn noise() -> u32 {
    let noise;
    // SAFETY: only reads registers.
    unsafe {
        asm!(
            "{{ .reg .b32 b, t; mov.u32 {0}, %clock; mov.u32 b, %ctaid.x; mov.u32 t, %tid.x;",
            "mad.lo.u32 t, b, 1024, t; add.u32 {0}, {0}, t; }}",
            out(reg32) noise, options(nomem, nostack),
        );
    }
    noise
}

/// Lets other threads run, in a loop that waits for one of them.
#[inline(always)]
pub fn pause() {
    // SAFETY: only waits.
    unsafe { asm!("nanosleep.u32 64;", options(nostack)) };
}

/// Whether [`exit`] ends only the calling thread.
pub const CAN_EXIT: bool = true;

/// As [`pause`], for about this many nanoseconds. Many threads that asked often would hold up the one that they wait for.
#[inline(always)]
pub fn pause_for(nanoseconds: u32) {
    // SAFETY: only waits.
    unsafe { asm!("nanosleep.u32 {};", in(reg32) nanoseconds, options(nostack)) };
}

/// Ends the calling thread. Unlike a trap, this leaves the context usable.
#[inline(always)]
pub fn exit() -> ! {
    // SAFETY: no other thread can reach this one's stack, so nothing is left dangling.
    unsafe { asm!("exit;", options(noreturn, nostack)) }
}

/// Ends the launch and poisons the context: the last resort, when no report can be written.
#[inline(always)]
pub fn abort() -> ! {
    // SAFETY: nothing runs afterwards.
    unsafe { asm!("trap;", options(noreturn, nostack)) }
}
