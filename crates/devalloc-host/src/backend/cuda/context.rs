//! A GPU's primary context.
//!
//! `cust`'s own context, stream and buffer types assume that their context is current when they
//! drop, so these are built on `cust::sys`. Every call leaves the caller's context as it was.

use std::ffi::CStr;
use std::ptr;
use std::sync::{Mutex, OnceLock};

use cust::sys::{self, CUdevice_attribute as Attribute};

use super::driver::call;
use super::pool::Pool;
use super::stopwatch::Stopwatches;
use crate::backend::refusal::{Refusal, check_capability};
use crate::report::{Error, Result};

pub struct Context {
    pub device: sys::CUdevice,
    raw: sys::CUcontext,
    pub stream: sys::CUstream,
    pool: OnceLock<Option<Pool>>,
    pub name: String,
    pub stopwatches: Stopwatches,
    /// The stack that the user has asked for, if any.
    pub stack_size: Mutex<Option<usize>>,
}

// SAFETY: the driver's handles may be used from any thread, and at the same time.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// Keeps a context current.
pub struct Current(());

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this thread pushed it, so it is there to pop.
        let _ = unsafe { call!(cuCtxPopCurrent_v2(&mut ptr::null_mut())) };
    }
}

/// Starts the driver, and counts its GPUs.
pub fn count() -> Result<u32> {
    // SAFETY: it takes no pointer.
    unsafe { call!(@coded cuInit(0)) }.map_err(Refusal::of_start)?;
    let mut count = 0;
    // SAFETY: it writes only to the locals that it is given.
    unsafe { call!(cuDeviceGetCount(&mut count)) }.map(|()| count as u32)
}

fn device_attribute(device: sys::CUdevice, attribute: Attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: it writes only to the locals that it is given.
    unsafe { call!(cuDeviceGetAttribute(&mut value, attribute, device)) }.map(|()| value as u32)
}

impl Context {
    pub fn open(ordinal: u32) -> Result<Self> {
        let count = count()?;
        if ordinal >= count {
            return Err(Error::NoGpu(format!("there is none with ordinal {ordinal}. Choose one below {count}")));
        }
        let (mut device, mut raw, mut name) = (0, ptr::null_mut(), [0u8; 256]);
        // SAFETY: they write only to these locals, and `name` has room for 255 bytes.
        unsafe {
            call!(cuDeviceGet(&mut device, ordinal as i32))?;
            call!(cuDeviceGetName(name.as_mut_ptr().cast(), 255, device))?;
        }
        let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
        let major = device_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        let minor = device_attribute(device, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        check_capability(&name, major, minor)?;
        // SAFETY: it writes only to the locals that it is given.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, device)) }?;
        let (pool, stopwatches, stack_size) = Default::default();
        let mut this = Self { device, raw, stream: ptr::null_mut(), pool, name, stopwatches, stack_size };
        let non_blocking = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        // SAFETY: it writes only to the locals that it is given.
        unsafe { call!(this, cuStreamCreate(&mut this.stream, non_blocking)) }?;
        Ok(this)
    }

    pub fn enter(&self) -> Result<Current> {
        // SAFETY: the context is retained until `self` drops.
        unsafe { call!(cuCtxPushCurrent_v2(self.raw)) }.map(Current)
    }

    pub fn attribute(&self, attribute: Attribute) -> Result<u32> {
        device_attribute(self.device, attribute)
    }

    pub fn location(&self) -> sys::CUmemLocation {
        sys::CUmemLocation { type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE, id: self.device }
    }

    pub fn pool(&self) -> Option<Pool> {
        *self.pool.get_or_init(|| Pool::create(self))
    }

    /// Has the pool give back what it does not use.
    pub fn trim_pool(&self) -> Result<()> {
        self.pool.get().copied().flatten().map_or(Ok(()), |pool| pool.trim(self))
    }

    /// The bytes that are free, once the pool has been trimmed.
    pub fn free_memory(&self) -> Result<u64> {
        self.trim_pool()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes only to the locals that it is given.
        unsafe { call!(self, cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free as u64)
    }

    /// Waits for the stream.
    pub fn finish(&self) -> Result<()> {
        // SAFETY: the stream lives as long as `self`.
        unsafe { call!(self, cuStreamSynchronize(self.stream)) }
    }

    /// # Safety
    /// The range is device memory, which nobody writes meanwhile.
    pub unsafe fn read(&self, address: u64, into: &mut [u8]) -> Result<()> {
        if !into.is_empty() {
            // SAFETY: by the contract. The copy is over before `into` is given back.
            unsafe { call!(self, cuMemcpyDtoHAsync_v2(into.as_mut_ptr().cast(), address, into.len(), self.stream)) }?;
        }
        self.finish()
    }

    /// # Safety
    /// The range is device memory, which nobody else uses meanwhile.
    pub unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            // SAFETY: by the contract. The copy is over before `bytes` is given back.
            unsafe { call!(self, cuMemcpyHtoDAsync_v2(address, bytes.as_ptr().cast(), bytes.len(), self.stream)) }?;
        }
        self.finish()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure.
        if let Some(pool) = self.pool.take().flatten() {
            // SAFETY: its memory keeps the context, so none is left.
            let _ = unsafe { pool.destroy(self) };
        }
        if !self.stream.is_null() {
            // SAFETY: the stream is ours, and has no other user left.
            let _ = unsafe { call!(self, cuStreamDestroy_v2(self.stream)) };
        }
        // SAFETY: `open` retained it once.
        let _ = unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) };
    }
}
