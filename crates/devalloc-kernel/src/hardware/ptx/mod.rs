//! The GPU, as inline PTX.
//!
//! LLVM does not treat `asm!` as convergent, so every collective names its lanes, and the barrier
//! is the unaligned kind. Symbols are declared in PTX, because `rustc_codegen_nvvm` folds a static
//! that only the host writes to zero.

mod atomics;
mod entry;
pub mod floats;
mod print;

use core::arch::{asm, global_asm};
use core::mem::{MaybeUninit, size_of};

use bytemuck::Pod;

pub use self::atomics::{fence, fence_block, load_address, load_cached, store_whole};
pub use self::print::print;
use super::{Granule, Lanes, Space};

#[cfg(all(target_feature = "compute_50", not(target_feature = "compute_70")))]
compile_error!(
    "devalloc needs sm_70 or later, where the lanes of a warp can wait for each other. \
     Build with `CudaBuilder::arch(NvvmArch::Compute70)` or newer."
);

global_asm!(".extern .shared .align 128 .b8 devalloc_shared[];");
global_asm!(".shared .align 16 .b8 devalloc_scratch[{}];", const super::SCRATCH_BYTES);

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

#[inline(always)]
fn active_mask() -> u32 {
    let mask;
    // SAFETY: only reads the warp's state.
    unsafe { asm!("activemask.b32 {};", out(reg32) mask, options(nostack)) };
    mask
}

impl Lanes {
    /// A snapshot of the lanes that execute this call together.
    ///
    /// `ptxas` takes the result of `activemask` to be the same in all lanes that later run together,
    /// and drops its check that they are. But two groups with different masks can meet again, and a
    /// shuffle then runs without some of its lanes: about once in 10^9 operations of a churning heap.
    /// Adding the lane's own bit changes nothing, except that `ptxas` keeps the check.
    #[inline(always)]
    pub fn active() -> Self {
        Self(active_mask() | special!("lanemask_eq"))
    }

    /// The [`active`](Self::active) lanes, for a short and frequent step that they only share to be faster.
    #[inline(always)]
    pub fn batch() -> Self {
        Self::active()
    }

    /// Runs `work` on the [`active`](Self::active) lanes. A full warp gets a copy of its own, whose
    /// constant mask needs no checks.
    #[inline(always)]
    pub fn with_active<R>(work: impl FnOnce(Self) -> R) -> R {
        if active_mask() == u32::MAX { work(Self(u32::MAX)) } else { work(Self::active()) }
    }

    /// Collective: the lanes that pass the same `key`.
    #[inline(always)]
    pub fn matching(self, key: u32) -> Self {
        let mask;
        // SAFETY: touches no memory. The caller is among those that it names.
        unsafe {
            asm!("match.any.sync.b32 {}, {}, {};", out(reg32) mask, in(reg32) key, in(reg32) self.0, options(nostack));
            core::hint::assert_unchecked(mask != 0);
        }
        Self(mask)
    }

    /// As [`matching`](Self::matching), for a 64-bit key.
    #[inline(always)]
    pub fn matching_wide(self, key: u64) -> Self {
        let mask;
        // SAFETY: touches no memory.
        unsafe {
            asm!("match.any.sync.b64 {}, {}, {};", out(reg32) mask, in(reg64) key, in(reg32) self.0, options(nostack));
        }
        Self(mask)
    }

    /// Collective: the lanes that vote yes.
    #[inline(always)]
    pub fn ballot(self, vote: bool) -> Self {
        let mask;
        // SAFETY: touches no memory.
        unsafe {
            asm!(
                "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, {2}; }}",
                out(reg32) mask, in(reg32) u32::from(vote), in(reg32) self.0, options(nostack),
            );
        }
        Self(mask)
    }

    /// Collective: the `value` of the lane `source`, or any number if that is not in the set.
    #[inline(always)]
    pub fn shuffle(self, value: u32, source: u32) -> u32 {
        let result;
        // SAFETY: touches no memory.
        unsafe {
            asm!(
                "shfl.sync.idx.b32 {}, {}, {}, 31, {};",
                out(reg32) result, in(reg32) value, in(reg32) source, in(reg32) self.0, options(nostack),
            );
        }
        result
    }

    /// Collective: orders the lanes' memory accesses, which the other collectives do not. The lanes go on as one.
    ///
    /// Lanes that wait at the end of a branch are let go once another enters a loop with an atomic
    /// access, and from then on the parts run every instruction apart. `ptxas` makes this the
    /// instruction that joins them again only if a kernel has it once. So it is never inlined.
    #[inline(never)]
    pub fn sync(self) {
        // SAFETY: only waits.
        unsafe { asm!("bar.warp.sync {};", in(reg32) self.0, options(nostack)) };
    }
}

/// Waits for every thread of the block that has not ended, and orders their memory accesses.
#[inline(always)]
pub fn barrier() {
    // SAFETY: only waits.
    unsafe { asm!("barrier.sync 0;", options(nostack)) };
}

/// As [`barrier`], and returns how many threads came. All of them must call this form.
///
/// The lanes of a warp may call it from different branches, so it is not the aligned kind. `synccheck`
/// wants all threads at one such instruction, so it is never inlined.
#[inline(never)]
pub fn counting_barrier() -> u32 {
    let count;
    // SAFETY: only waits. It has a barrier of its own, since one must not see both forms at once.
    unsafe {
        asm!("{{ .reg .pred p; setp.eq.u32 p, 0, 0; barrier.red.popc.u32 {}, 1, p; }}", out(reg32) count, options(nostack));
    }
    count
}

/// As [`barrier`], and returns how many threads came here and voted yes. Those at other barriers do not count.
///
/// It is never inlined, for the same reason as [`counting_barrier`].
#[inline(never)]
pub fn voting_barrier(vote: bool) -> u32 {
    let count;
    // SAFETY: only waits, at a barrier that no other form uses.
    unsafe {
        asm!(
            "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; barrier.red.popc.u32 {0}, 2, p; }}",
            out(reg32) count, in(reg32) u32::from(vote), options(nostack),
        );
    }
    count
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

/// The address, in the shared window, of the block's [`SCRATCH_BYTES`](super::SCRATCH_BYTES).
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
