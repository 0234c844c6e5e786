//! Atomics with their ordering and scope spelled out: LLVM drops the orderings of `core`'s, or gives them the
//! slow scope of the whole system.

use core::arch::asm;
use core::sync::atomic::Ordering::{self, Acquire, Relaxed, Release, SeqCst};

use bytemuck::Pod;

use crate::hardware::{Atom, Cell, InGlobal, InShared, Op};

/// Emits `$instruction` with the qualifier that `$order` selects. Sequential consistency is the
/// strongest qualifier behind a `fence.sc`.
macro_rules! ordered {
    ($order:expr, $scope:literal, $instruction:literal, { $($case:pat => $qualifier:literal),+ }, $rest:expr, $operands:tt) => {{
        if $order == SeqCst {
            // SAFETY: only orders memory.
            unsafe { asm!(concat!("fence.sc.", $scope, ";"), options(nostack)) };
        }
        match $order {
            $($case => ordered!(@emit concat!($instruction, ".", $qualifier, ".", $scope, $rest), $operands),)+
        }
    }};
    (@emit $text:expr, ($($operand:tt)*)) => {
        // SAFETY: the address is valid for atomic accesses, by the contract of `at`.
        unsafe { asm!($text, $($operand)*, options(nostack)) }
    };
}

macro_rules! atom {
    ($order:expr, $scope:literal, $rest:expr, $operands:tt) => {
        ordered!(
            $order, $scope, "atom",
            { Relaxed => "relaxed", Acquire => "acquire", Release => "release", _ => "acq_rel" },
            $rest, $operands
        )
    };
}

macro_rules! cell {
    ($place:ident, $space:literal, $scope:literal, $address:ident; $word:ty, $carrier:ty, $bits:literal, $reg:ident) => {
        impl Cell for $place<$word> {
            type Word = $word;

            #[inline(always)]
            fn load(self, order: Ordering) -> $word {
                let value: $carrier;
                ordered!(
                    order, $scope, "ld", { Relaxed => "relaxed", _ => "acquire" },
                    concat!($space, ".u", $bits, " {}, [{}];"),
                    (out($reg) value, in($address) self.0)
                );
                value as $word
            }

            #[inline(always)]
            fn store(self, value: $word, order: Ordering) {
                ordered!(
                    order, $scope, "st", { Relaxed => "relaxed", _ => "release" },
                    concat!($space, ".u", $bits, " [{}], {};"),
                    (in($address) self.0, in($reg) <$carrier>::from(value))
                );
            }
        }
    };
}

macro_rules! atomic {
    ($place:ident, $space:literal, $scope:literal, $address:ident; $word:ty, $bits:literal, $reg:ident) => {
        cell!($place, $space, $scope, $address; $word, $word, $bits, $reg);

        impl Atom for $place<$word> {
            #[inline(always)]
            fn fetch(self, op: Op, value: $word, order: Ordering) -> $word {
                let old;
                macro_rules! emit {
                    ($name:literal) => {
                        atom!(
                            order, $scope, concat!($space, $name, $bits, " {}, [{}], {};"),
                            (out($reg) old, in($address) self.0, in($reg) value)
                        )
                    };
                }
                match op {
                    Op::Swap => emit!(".exch.b"),
                    Op::Add => emit!(".add.u"),
                    Op::And => emit!(".and.b"),
                    Op::Or => emit!(".or.b"),
                    Op::Xor => emit!(".xor.b"),
                    Op::Min => emit!(".min.u"),
                    Op::Max => emit!(".max.u"),
                    Op::SignedMin => emit!(".min.s"),
                    Op::SignedMax => emit!(".max.s"),
                    Op::FloatAdd => emit!(".add.f"),
                }
                old
            }

            #[inline(always)]
            fn compare_swap(self, current: $word, new: $word, order: Ordering) -> $word {
                let old;
                atom!(
                    order, $scope, concat!($space, ".cas.b", $bits, " {}, [{}], {}, {};"),
                    (out($reg) old, in($address) self.0, in($reg) current, in($reg) new)
                );
                old
            }

            #[inline(always)]
            fn add(self, value: $word) {
                ordered!(
                    @emit concat!("red.relaxed.", $scope, $space, ".add.u", $bits, " [{}], {};"),
                    (in($address) self.0, in($reg) value)
                );
            }
        }
    };
}

macro_rules! space {
    ($($space:tt)*) => {
        cell!($($space)*; u8, u16, "8", reg16);
        cell!($($space)*; u16, u16, "16", reg16);
        atomic!($($space)*; u32, "32", reg32);
        atomic!($($space)*; u64, "64", reg64);
    };
}

space!(InGlobal, ".global", "gpu", reg64);
space!(InShared, ".shared", "cta", reg32);

macro_rules! fence {
    ($order:expr, $scope:literal) => {
        // SAFETY: only orders memory.
        unsafe {
            match $order {
                Relaxed => {}
                SeqCst => asm!(concat!("fence.sc.", $scope, ";"), options(nostack)),
                _ => asm!(concat!("fence.acq_rel.", $scope, ";"), options(nostack)),
            }
        }
    };
}

/// A fence among all threads of the device.
#[inline(always)]
pub fn fence(order: Ordering) {
    fence!(order, "gpu");
}

/// A fence among the threads of the block.
#[inline(always)]
pub fn fence_block(order: Ordering) {
    fence!(order, "cta");
}

/// A load that the SM's cache may answer: it is only sure to see what earlier launches wrote.
#[inline(always)]
pub fn load_cached(word: InGlobal<u64>) -> u64 {
    let value;
    // SAFETY: the address is valid, by the contract of `at`.
    unsafe { asm!("ld.relaxed.cta.global.u64 {}, [{}];", out(reg64) value, in(reg64) word.0, options(nostack)) };
    value
}

/// Loads a word that is zero until a release stores an address there. It may still give zero after that.
///
/// The SM's cache may answer, which an acquire would empty. Yet atomic accesses at that address see all that came before
/// the release: they cannot start before the load has ended, and they pass that cache by.
pub use load_cached as load_address;

/// Stores a value with relaxed ordering: 16 bytes at a time if its size allows, and otherwise `by_parts`.
///
/// # Safety
/// A `T` lies at `address` in global memory, aligned to 16 if its size is a multiple of that. Every access that races
/// with this one is atomic.
#[inline(always)]
pub unsafe fn store_whole<T: Pod>(address: u64, value: &T, by_parts: impl FnOnce()) {
    if !size_of::<T>().is_multiple_of(16) {
        return by_parts();
    }
    for part in 0..size_of::<T>() / 16 {
        // SAFETY: by the contract. A `Pod` has no padding.
        unsafe {
            let [low, high] = (&raw const *value).cast::<[u64; 2]>().add(part).read_unaligned();
            asm!(
                "st.relaxed.gpu.global.v2.b64 [{}], {{{}, {}}};",
                in(reg64) address + 16 * part as u64, in(reg64) low, in(reg64) high, options(nostack),
            );
        }
    }
}
