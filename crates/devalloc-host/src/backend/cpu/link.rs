//! A GPU thread's side of the scheduler: what runs inside its coroutine.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location, PanicHookInfo};
use std::ptr;
use std::sync::OnceLock;

use corosensei::Yielder;
use devalloc::__internal::cpu::{self, Collective, Scheduler, Thread};
use devalloc::__internal::{WARP, report_panic};
use devalloc::thread;

use super::work::Work;
use crate::report::Cause;

/// Why a thread stops running.
#[derive(Clone, Copy)]
pub enum Request {
    Step,
    Pause,
    Converge(&'static Location<'static>),
    Exchange { kind: Collective, mask: u32, value: u32 },
    Barrier { vote: bool },
}

/// The lanes that took part in what a thread waited for, and their values. For a barrier, the number of
/// threads, and as the first value that of the yes votes.
pub type Reply = (u32, [u32; WARP as usize]);

/// The reply to a wait that would never end.
pub const GIVE_UP: Reply = (0, [0; _]);

/// Where a thread stands in its launch.
#[derive(Clone, Copy)]
pub struct Seat {
    pub block: u64,
    pub thread: u32,
    pub shared: *mut u8,
    /// Whether every atomic access is a point at which to switch.
    pub seeded: bool,
}

/// Without a seed, a thread is taken to spin after this many atomic accesses in a row.
const SPIN: u32 = 1024;
/// The same during a panic, with any seed. Its message may read atomics, and another thread's panic while that is being
/// formatted would abort the process.
const SPIN_IN_PANIC: u32 = 16 * SPIN;

thread_local! {
    /// Set while this OS thread must not switch coroutines.
    static PINNED: Cell<bool> = const { Cell::new(false) };
}

struct Link<'a> {
    /// `None` outside a coroutine.
    yielder: Option<&'a Yielder<Reply, Request>>,
    thread: Cell<*const Thread<'a>>,
    seeded: bool,
    steps: Cell<u32>,
    noise: Cell<u32>,
}

impl Link<'_> {
    fn suspend(&self, request: Request) -> Reply {
        let Some(yielder) = self.yielder.filter(|_| !PINNED.get()) else { return (u32::MAX, [0; _]) };
        self.steps.set(0);
        // SAFETY: the thread is current only while it runs, and its frame is below this one.
        unsafe {
            cpu::set_current(ptr::null());
            let reply = yielder.suspend(request);
            cpu::set_current(self.thread.get());
            reply
        }
    }

    /// Waits for other threads. If they never come, this one ends; unless it may be unwinding already.
    fn meet(&self, request: Request) -> Reply {
        let reply = self.suspend(request);
        if reply.0 == GIVE_UP.0 && !std::thread::panicking() {
            if !cpu::CAN_EXIT {
                panic!("{}", Cause::Deadlock);
            }
            cpu::exit();
        }
        reply
    }
}

impl Scheduler for Link<'_> {
    fn step(&self) {
        self.steps.set(self.steps.get() + 1);
        if self.is_seeded() {
            self.suspend(Request::Step);
        } else if self.steps.get() >= SPIN && (self.steps.get() >= SPIN_IN_PANIC || !std::thread::panicking()) {
            self.pause();
        }
    }

    fn pause(&self) {
        self.suspend(Request::Pause);
    }

    fn converge(&self, site: &'static Location<'static>) -> u32 {
        self.suspend(Request::Converge(site)).0
    }

    fn exchange(&self, kind: Collective, mask: u32, value: u32) -> Reply {
        self.meet(Request::Exchange { kind, mask, value })
    }

    fn barrier(&self, vote: bool) -> (u32, u32) {
        let (count, [votes, ..]) = self.meet(Request::Barrier { vote });
        (count, votes)
    }

    fn is_seeded(&self) -> bool {
        self.seeded && !std::thread::panicking()
    }

    fn noise(&self) -> u32 {
        self.noise.replace(self.noise.get().wrapping_mul(747_796_405).wrapping_add(1))
    }
}

fn unflatten(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [index % x, index / x % y, index / x / y].map(|coordinate| coordinate as u32)
}

/// Runs `body` as the thread at `seat`. A panic in it fails the launch.
pub fn run_as(work: &Work, seat: Seat, yielder: Option<&Yielder<Reply, Request>>, body: impl FnOnce()) {
    let shape = work.launch.shape;
    let noise = ((seat.block as u32) << 10 | seat.thread).into();
    let link = Link { yielder, thread: Cell::new(ptr::null()), seeded: seat.seeded, steps: 0.into(), noise };
    let thread = Thread {
        index: unflatten(seat.thread.into(), shape.block),
        lane: seat.thread % WARP,
        block_index: unflatten(seat.block, shape.grid),
        block_size: shape.block,
        grid_size: shape.grid,
        launch_id: work.id,
        constants: bytemuck::bytes_of(work.descriptor),
        shared: seat.shared,
        shared_bytes: work.launch.shared_bytes,
        scheduler: &link,
    };
    link.thread.set(ptr::from_ref(&thread).cast());
    // SAFETY: the thread stops being current below, and nothing in between unwinds.
    unsafe { cpu::set_current(&thread) };
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(body)) {
        // This is only the first report if the program has replaced the hook.
        let text = payload.downcast_ref::<String>().map(String::as_str);
        report_panic(None, text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or_default());
        // A payload's destructor can panic too.
        let _ = panic::catch_unwind(AssertUnwindSafe(|| drop(payload))).map_err(std::mem::forget);
    }
    // SAFETY: null is always allowed.
    unsafe { cpu::set_current(ptr::null()) };
}

/// Installs a panic hook, once, that turns a kernel's panic into its launch's report. Other panics
/// go to the hook that was there, and so does one that ends the process, since nobody reads its report.
pub fn catch_panics() {
    type Hook = Box<dyn Fn(&PanicHookInfo) + Send + Sync>;
    static PREVIOUS: OnceLock<Hook> = OnceLock::new();

    fn hook(info: &PanicHookInfo) {
        // Another coroutine's panic, while this hook runs, would abort the process.
        PINNED.set(true);
        // A failed check of an `unsafe` precondition does not unwind. Only `Debug` tells that on stable Rust.
        let unwinds = || cpu::CAN_EXIT && !format!("{info:?}").contains("can_unwind: false");
        if cpu::in_kernel() && unwinds() {
            report_panic(info.location(), info.payload_as_str().unwrap_or_default());
        } else if let Some(previous) = PREVIOUS.get() {
            if cpu::in_kernel() {
                let (thread, block) = (thread::thread_idx(), thread::block_idx());
                eprintln!(
                    "a kernel failed in thread {thread:?} of block {block:?}. The CPU device returns a failure as an \
                     error only if the thread can unwind, which `panic = \"abort\"` rules out"
                );
            }
            previous(info);
        }
        PINNED.set(false);
    }

    if !std::thread::panicking() {
        PREVIOUS.get_or_init(|| {
            let previous = panic::take_hook();
            panic::set_hook(Box::new(hook));
            previous
        });
    }
}
