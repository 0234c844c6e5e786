//! Decoding the report of a launch that failed.

use bytemuck::Contiguous;
use devalloc::__internal::{Fault, Report};

use super::leaks::read_site;
use super::snapshot::Snapshot;
use crate::backend::Backend;
use crate::report::{Cause, Damage, Failure, Result};

/// `snapshot` copies the heap that the report names, while the caller has its turn at the queue.
pub fn decode(
    backend: &dyn Backend,
    report: &Report,
    kernels: Vec<&'static str>,
    snapshot: impl FnOnce() -> Result<Snapshot>,
) -> Result<Failure> {
    let site = read_site(backend, report.file, report.file_len, report.line);
    let text = &report.message[..report.message.len().min(report.message_len as usize)];
    let message = (!text.is_empty()).then(|| String::from_utf8_lossy(text).into_owned());
    let (size, address) = (report.value, report.value);
    let cause = match Fault::from_integer(report.fault).unwrap_or(Fault::Panic) {
        Fault::Panic => Cause::Panic { message },
        Fault::OutOfMemory => Cause::OutOfMemory { size, stats: snapshot()?.stats() },
        Fault::OutOfSharedMemory => Cause::OutOfSharedMemory { size },
        Fault::NotLive => Cause::DoubleFree { address },
        Fault::Inner => Cause::InnerFree { address },
        Fault::Foreign => Cause::ForeignFree { address },
        Fault::StackOverflow => Cause::StackOverflow,
        Fault::ForeignFormatter => {
            let message = "it called `fmt` through a function pointer that another kernel took. Leave a trait object, \
                           such as `&dyn Display`, or a pointer to a function of your own that calls `fmt`";
            Cause::Panic { message: Some(message.into()) }
        }
        Fault::Deadlock => Cause::Deadlock,
        Fault::OutOfStep => Cause::OutOfStep,
        Fault::NoNode => Cause::NoNode { index: (report.value != u32::MAX.into()).then_some(report.value as usize) },
        Fault::Damage => {
            // SAFETY: the turn keeps launches out, and the heap in place.
            let damage = unsafe { snapshot()?.damage(backend, address)? };
            // Only more stray writes can have wiped out the evidence.
            Cause::Damage(damage.unwrap_or(Damage { address, size: 0, offset: 0, site: None }))
        }
    };
    Ok(Failure { kernels, cause, site, block: report.block, thread: report.thread })
}
