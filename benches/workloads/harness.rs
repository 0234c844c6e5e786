//! The method that all workloads share.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use devalloc_host::{Buffer, Device, Heap, Module, include_ptx};

use crate::table::Table;

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

pub struct Bench {
    pub device: Device,
    pub table: Table,
    pub built_in: bool,
    only: Vec<String>,
}

impl Bench {
    pub fn new(device: Device, only: Vec<String>, built_in: bool) -> Self {
        Self { device, table: Table::default(), built_in, only }
    }

    /// Whether the command line asks for this workload, or for a part of it.
    pub fn wants(&self, workload: &str) -> bool {
        let related = |a: &str, b: &str| format!("{a}/").starts_with(&format!("{b}/"));
        self.only.is_empty() || self.only.iter().any(|name| related(workload, name) || related(name, workload))
    }

    /// A count of threads or bytes, which the CPU device gets 512 times less of.
    pub fn scaled(&self, count: usize) -> usize {
        if self.device.is_gpu() { count } else { count.div_ceil(512) }
    }

    /// A heap of `bytes`, scaled, and the kernels bound to it.
    pub fn heap(&self, bytes: usize) -> Result<(Heap, Module)> {
        self.heap_of(self.scaled(bytes).max(if self.device.is_gpu() { 0 } else { 4 << 20 }))
    }

    /// Ends the program if the result is not dropped in time: a kernel that has met a cliff cannot be stopped.
    pub fn limit(&self, workload: &str) -> mpsc::Sender<()> {
        let ((sender, receiver), workload) = (mpsc::channel(), workload.to_owned());
        let limit = Duration::from_secs(if self.device.is_gpu() { 15 } else { 300 });
        std::thread::spawn(move || {
            if receiver.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                eprintln!("error: {workload} has not ended after {limit:?}");
                std::process::abort();
            }
        });
        sender
    }

    /// As [`heap`](Self::heap), not scaled.
    pub fn heap_of(&self, bytes: usize) -> Result<(Heap, Module)> {
        let heap = self.device.heap(bytes)?;
        let module = self.device.load(include_ptx!("benches/kernels"), &heap)?;
        Ok((heap, module))
    }

    /// Runs a first round and nine more. Records the first and the median of each measure.
    pub fn rounds<const N: usize>(
        &mut self,
        workload: &str,
        allocator: &str,
        measures: [&'static str; N],
        mut round: impl FnMut() -> Result<[Duration; N]>,
    ) -> Result {
        let _limit = self.limit(workload);
        let rounds = (0..if self.device.is_gpu() { 10 } else { 2 }).map(|_| round()).collect::<Result<Vec<_>>>();
        let rounds = rounds.map_err(|error| format!("{workload}, {allocator}: {error}"))?;
        for (index, measure) in measures.into_iter().enumerate() {
            let mut times: Vec<_> = rounds.iter().map(|round| round[index].as_secs_f64() * 1e6).collect();
            let first = times.remove(0);
            times.sort_by(f64::total_cmp);
            self.table.add(workload, allocator, measure, times[times.len() / 2], Some(first));
        }
        Ok(())
    }
}

/// Does `work`, and waits for the device.
pub fn timed<T>(device: &Device, work: impl FnOnce() -> devalloc_host::Result<T>) -> Result<(T, Duration)> {
    let start = Instant::now();
    let result = work()?;
    device.wait()?;
    Ok((result, start.elapsed()))
}

pub fn require(is_right: bool) -> Result {
    if is_right { Ok(()) } else { Err("the result is not that of host code".into()) }
}

/// Fails if a kernel has counted a fault.
pub fn no_faults(faults: &Buffer<u32>) -> Result {
    match faults.read()?[0] {
        0 => Ok(()),
        count => Err(format!("{count} threads found a null or an overlap").into()),
    }
}

/// Fails unless the heap is empty and whole.
pub fn no_leak(heap: &Heap) -> Result {
    match heap.stats()?.live_blocks {
        0 => Ok(heap.verify()?),
        count => Err(format!("{count} blocks have leaked").into()),
    }
}
