//! The functions of `devalloc.h`. A reference here stands for a pointer that is null or valid.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::num::NonZeroU64;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use crate::driver::Variables;
use crate::heap::Heap;
use crate::status::{self, Error, Failure, Result, Status, Text, guard};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// `devalloc_heap_t`. C shares it between threads, which is sound since the driver's handles belong to none.
type Shared = Mutex<Heap>;

/// `devalloc_stats`.
#[repr(C)]
struct Stats {
    capacity: u64,
    metadata_bytes: u64,
    live_blocks: u64,
    live_bytes: u64,
    largest_free_run: u64,
    failed_requests: u64,
}

fn given<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Status::Invalid.because(format!("`{name}` is null. Pass a valid one")))
}

fn with(heap: Option<&Shared>, call: impl FnOnce(&mut Heap) -> Result) -> Status {
    guard(|| call(&mut given(heap, "heap")?.lock().unwrap_or_else(PoisonError::into_inner)))
}

#[unsafe(no_mangle)]
extern "C" fn devalloc_message() -> *const c_char {
    status::message()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_create(
    version: Option<NonNull<c_char>>,
    device: c_int,
    bytes: usize,
    max_bytes: usize,
    heap: Option<NonNull<Option<Box<Shared>>>>,
) -> Status {
    guard(|| {
        let heap = given(heap, "heap")?;
        // SAFETY: the caller passes room for a pointer, and a string.
        let version = unsafe {
            heap.write(None);
            CStr::from_ptr(given(version, "version")?.as_ptr()).to_string_lossy()
        };
        if version != VERSION {
            return Err(Status::WrongVersion.because(format!(
                "the program was compiled for devalloc {version}, and the library is {VERSION}. Take the headers and \
                 the library from one release"
            )));
        }
        let made = Box::new(Mutex::new(Heap::new(device, bytes, max_bytes)?));
        // SAFETY: as above.
        unsafe { heap.write(Some(made)) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn devalloc_destroy(heap: Option<Box<Shared>>) {
    guard(|| {
        drop(heap);
        Ok(())
    });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_bind_module(heap: Option<&Shared>, module: Option<NonNull<c_void>>) -> Status {
    // SAFETY: the header passes the contract on to its user.
    with(heap, |heap| unsafe { heap.bind_module(given(module, "module")?.as_ptr()) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_bind_function(heap: Option<&Shared>, function: Option<NonNull<c_void>>) -> Status {
    // SAFETY: the header passes the contract on to its user.
    with(heap, |heap| unsafe { heap.bind_function(given(function, "function")?.as_ptr()) })
}

/// Not in the header: the Python package binds PyCUDA's modules so, since those show no handle. It may change in any
/// release.
#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_internal_bind_variables(
    heap: Option<&Shared>,
    heap_address: Option<NonZeroU64>,
    layout_address: Option<NonZeroU64>,
) -> Status {
    with(heap, |heap| {
        let (descriptor, layout) = (given(heap_address, "heap_address")?, given(layout_address, "layout_address")?);
        // SAFETY: the header passes the contract on to its user.
        unsafe { heap.bind(Variables { heap: descriptor.get(), layout: layout.get() }) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_unbind_module(heap: Option<&Shared>, module: Option<NonNull<c_void>>) -> Status {
    // SAFETY: the header passes the contract on to its user.
    with(heap, |heap| unsafe { heap.unbind(given(module, "module")?.as_ptr()) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_wait(heap: Option<&Shared>, failure: Option<NonNull<Failure>>) -> Status {
    with(heap, |heap| {
        let result = heap.at_rest()?.device().wait().map_err(Error::from);
        if let (Err(error), Some(failure)) = (&result, failure) {
            // SAFETY: the caller passes room for one.
            unsafe { failure.write(error.failure) };
        }
        result
    })
}

#[unsafe(no_mangle)]
extern "C" fn devalloc_grow_to(heap: Option<&Shared>, bytes: usize) -> Status {
    with(heap, |heap| Ok(heap.resizable()?.grow_to(bytes)?))
}

#[unsafe(no_mangle)]
extern "C" fn devalloc_trim(heap: Option<&Shared>) -> Status {
    with(heap, |heap| Ok(heap.resizable()?.trim()?))
}

#[unsafe(no_mangle)]
extern "C" fn devalloc_reset(heap: Option<&Shared>) -> Status {
    with(heap, Heap::reset)
}

#[unsafe(no_mangle)]
extern "C" fn devalloc_verify(heap: Option<&Shared>) -> Status {
    with(heap, |heap| Ok(heap.at_rest()?.verify()?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_get_stats(heap: Option<&Shared>, stats: Option<NonNull<Stats>>) -> Status {
    with(heap, |heap| {
        let devalloc_host::Stats {
            capacity,
            metadata_bytes,
            live_blocks,
            live_bytes,
            largest_free_run,
            failed_requests,
            ..
        } = heap.at_rest()?.stats()?;
        let found = Stats { capacity, metadata_bytes, live_blocks, live_bytes, largest_free_run, failed_requests };
        // SAFETY: the caller passes room for one.
        unsafe { given(stats, "stats")?.write(found) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn devalloc_map(heap: Option<&Shared>, svg: Option<NonNull<*const c_char>>) -> Status {
    thread_local! {
        static MAP: Text = Text::default();
    }
    with(heap, |heap| {
        let text = heap.at_rest()?.map()?;
        // SAFETY: the caller passes room for a pointer.
        unsafe { given(svg, "svg")?.write(MAP.with(|map| map.set(&text))) };
        Ok(())
    })
}
