//! Failing a launch without a trap, which would poison the CUDA context.

use core::alloc::Layout;
use core::fmt::{self, Write};
use core::panic::{Location, PanicInfo};
use core::sync::atomic::Ordering::Relaxed;

use super::module;
use crate::abi::{CHECKED, Fault, Report};
use crate::hardware::{self, Atom, Cell, InGlobal};

/// The heap, or an arena, had no room. It fails nothing, unless the kernel chooses to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct OutOfMemory {
    pub(crate) size: usize,
}

impl fmt::Display for OutOfMemory {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "there is no room for {} more bytes", self.size)
    }
}

impl core::error::Error for OutOfMemory {}

impl OutOfMemory {
    /// The bytes that were asked for, or `usize::MAX` if they are more. A list asks for its whole new
    /// block, with its spare room.
    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    /// Fails the launch, and ends the calling thread.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn end_thread(self) -> ! {
        end_thread(Fault::OutOfMemory, self.size as u64, Some(Location::caller()))
    }
}

/// The line that called devalloc, as far as it is recorded: that is only in checked mode.
#[derive(Clone, Copy)]
pub(crate) struct Site([Option<&'static Location<'static>>; CHECKED as usize]);

impl Site {
    /// For a collection such as `Vec`, which hides its caller.
    pub const UNKNOWN: Self = Self([None; _]);

    #[inline(always)]
    #[cfg_attr(feature = "checked", track_caller)]
    pub fn caller() -> Self {
        Self([Some(Location::caller()); _])
    }

    #[inline(always)]
    pub fn location(self) -> Option<&'static Location<'static>> {
        *self.0.first()?
    }
}

/// The first word of the device's report, if a heap is bound.
#[inline(always)]
fn failed_launch() -> Option<InGlobal<u64>> {
    let report = module::report() as u64;
    // SAFETY: the report outlives every launch, and kernels access this word only atomically.
    (report != 0).then(|| unsafe { InGlobal::at(report) })
}

#[inline(always)]
pub fn launch_failed() -> bool {
    // Relaxed: the flag guards no data.
    failed_launch().is_some_and(|word| word.load(Relaxed) != 0)
}

/// Whether this launch is queued behind one that failed, and so must do nothing.
#[inline(always)]
pub fn earlier_launch_failed() -> bool {
    let failed = failed_launch().map_or(0, hardware::load_cached);
    failed != 0 && failed != hardware::launch_id() + 1
}

/// Fails the launch. Returns the report if this is the first failure, for the caller to add to.
#[cold]
#[inline(never)]
pub fn report(fault: Fault, value: u64, site: Option<&Location>) -> Option<*mut Report> {
    // Relaxed: the host reads the report after the launch. The load spares a crowd the swap.
    let word = failed_launch()?;
    if word.load(Relaxed) != 0 || word.compare_swap(0, hardware::launch_id() + 1, Relaxed) != 0 {
        return None;
    }
    let report = module::report();
    // SAFETY: the swap made the fields after the first ours, and the alarm with them.
    unsafe {
        if let Some(alarm) = ((*report).alarm as *mut u64).as_mut() {
            *alarm = 1;
        }
        (*report).fault = fault as u32;
        (*report).value = value;
        (*report).heap = module::heap_start();
        (*report).block = hardware::block_index();
        (*report).thread = hardware::thread_index();
        if let Some(site) = site {
            (*report).file = site.file().as_ptr() as u64;
            (*report).file_len = site.file().len() as u32;
            (*report).line = site.line();
        }
    }
    Some(report)
}

/// Ends a thread whose failure has been reported. With no heap bound, a trap must say it instead.
#[inline(always)]
fn leave() -> ! {
    if module::report().is_null() { hardware::abort() } else { hardware::exit() }
}

/// Fails the launch for want of `value` bytes, and ends the calling thread.
#[inline(always)]
pub fn end_thread(fault: Fault, value: u64, site: Option<&Location>) -> ! {
    if !hardware::CAN_EXIT {
        out_of_room(fault, value, site);
    }
    report(fault, value, site);
    leave()
}

/// Says in a panic what the host will never read in a report.
#[cold]
fn out_of_room(fault: Fault, size: u64, site: Option<&Location>) -> ! {
    let memory = if fault == Fault::OutOfSharedMemory { "shared memory" } else { "the heap" };
    match site {
        Some(site) => panic!("{site}: {memory} has no room for {size} more bytes. Make it larger"),
        None => panic!("{memory} has no room for {size} more bytes. Make it larger"),
    }
}

// The host adds calls to these when it loads a kernel: see `backend/units` there.
devalloc::__on_gpu! {
    #[unsafe(no_mangle)]
    extern "C" fn devalloc_overflow() -> ! {
        end_thread(Fault::StackOverflow, 0, None)
    }

    #[unsafe(no_mangle)]
    extern "C" fn devalloc_foreign_formatter(_value: u64, _formatter: u64) -> u32 {
        end_thread(Fault::ForeignFormatter, 0, None)
    }
}

/// Adds text to the message of a report that the caller has won, as far as it fits.
struct Message(*mut Report);

impl Write for Message {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: these fields are the winner's.
        let (message, len) = unsafe { (&mut (*self.0).message, &mut (*self.0).message_len) };
        for (place, byte) in message.iter_mut().skip(*len as usize).zip(text.bytes()) {
            *place = byte;
            *len += 1;
        }
        Ok(())
    }
}

/// Fails the launch with a panic, and keeps its message.
#[inline(always)]
pub fn report_panic(site: Option<&Location>, message: impl fmt::Display) {
    if let Some(report) = report(Fault::Panic, 0, site) {
        // `Message` never fails, and a `Display` that does leaves what it wrote.
        let _ = write!(Message(report), "{message}");
    }
}

/// The panic handler. Merely touching the message costs every kernel with a bounds check some 30
/// registers, so that is for checked mode.
#[inline(always)]
pub fn panicked(info: &PanicInfo) -> ! {
    if CHECKED {
        report_panic(info.location(), info.message());
    } else {
        report(Fault::Panic, 0, info.location());
    }
    leave()
}

/// What a collection calls when the global allocator has returned null.
#[inline(always)]
pub fn allocation_failed(layout: Layout) -> ! {
    end_thread(Fault::OutOfMemory, layout.size() as u64, None)
}

/// Fails the launch for a team whose threads have not all made the same call, and ends the calling thread.
#[inline(always)]
pub fn out_of_step(site: &Location) -> ! {
    if !hardware::CAN_EXIT {
        panic!("{site}: the threads of a warp or block did not all make this call. Let each of them make it");
    }
    report(Fault::OutOfStep, 0, Some(site));
    leave()
}

/// Fails the launch for a `Ref` with this `index`, which names no live node, and ends the calling thread.
#[cold]
#[inline(never)]
pub fn no_node(index: u32, site: &Location) -> ! {
    if !hardware::CAN_EXIT {
        panic!("{site}: this `Ref` is null, or names no live node. Use a node only until it is freed");
    }
    report(Fault::NoNode, index.into(), Some(site));
    leave()
}

/// Panics as an index out of bounds does.
#[cold]
#[inline(always)]
#[track_caller]
pub fn out_of_bounds(index: usize, len: usize) -> ! {
    panic!("index out of bounds: the len is {len} but the index is {index}")
}
