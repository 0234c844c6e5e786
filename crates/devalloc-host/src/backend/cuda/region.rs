//! Reserved addresses, of which a leading part has memory behind it.

use std::ptr;
use std::sync::Arc;

use cust::sys;

use super::context::Context;
use super::driver::call;
use crate::backend::interface::Region;
use crate::backend::refusal::{Refusal, cannot_fit};
use crate::report::{Error, Result};

/// The driver unmaps only whole mappings, so none is larger than this.
const LARGEST_CHUNK: u64 = 64 << 20;

pub struct Chunks {
    context: Arc<Context>,
    address: u64,
    reserved: u64,
    granule: u64,
    /// Where each mapped chunk starts, and where the last one ends.
    bounds: Vec<u64>,
}

fn properties(context: &Context) -> sys::CUmemAllocationProp {
    sys::CUmemAllocationProp {
        type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
        requestedHandleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
        location: context.location(),
        win32HandleMetaData: ptr::null_mut(),
        allocFlags: Default::default(),
    }
}

impl Chunks {
    pub fn reserve(context: &Arc<Context>, bytes: u64) -> Result<Self> {
        let refused = |error| {
            Error::System(format!("{error}. A heap that grows needs CUDA virtual memory; try `Device::heap` instead"))
        };
        let (mut granule, mut address) = (0, 0);
        let least = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
        // SAFETY: it writes only to the locals that it is given.
        unsafe { call!(context, cuMemGetAllocationGranularity(&mut granule, &properties(context), least)) }
            .map_err(refused)?;
        let reserved = bytes.next_multiple_of(granule as u64);
        // Mappings must start at a granule, which the default alignment does not promise.
        // SAFETY: it writes only to the locals that it is given.
        unsafe { call!(context, cuMemAddressReserve(&mut address, reserved as usize, granule, 0, 0)) }
            .map_err(refused)?;
        Ok(Self { context: context.clone(), address, reserved, granule: granule as u64, bounds: vec![0] })
    }

    fn mapped(&self) -> u64 {
        self.bounds[self.bounds.len() - 1]
    }

    /// Maps one more chunk. Chunks grow with their offset, so that a small region wastes little and
    /// a large one needs few. The context is current.
    fn push(&mut self) -> Result<(), Refusal> {
        let (context, start) = (&*self.context, self.mapped());
        let size = (start / 8).clamp(1, LARGEST_CHUNK).next_multiple_of(self.granule).min(self.reserved - start);
        let (address, bytes, mut handle) = (self.address + start, size as usize, 0);
        // SAFETY: it writes only to the locals that it is given.
        unsafe { call!(@coded cuMemCreate(&mut handle, bytes, &properties(context), 0)) }?;
        // SAFETY: the addresses are reserved and not mapped, and the handle has that many bytes.
        let mapped = unsafe { call!(@coded cuMemMap(address, bytes, 0, handle, 0)) };
        // From here the memory lives as long as its mapping. Releasing a live handle cannot fail.
        // SAFETY: the handle is live, and not used again.
        let _ = unsafe { call!(cuMemRelease(handle)) };
        mapped?;
        self.bounds.push(start + size);
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: context.location(), flags };
        // SAFETY: the range was just mapped, and there is one description.
        unsafe { call!(@coded cuMemSetAccess(address, bytes, &access, 1)) }
    }
}

impl Region for Chunks {
    fn address(&self) -> u64 {
        self.address
    }

    fn grow(&mut self, bytes: u64) -> Result<()> {
        let (before, free, _current) = (self.mapped(), self.context.free_memory()?, self.context.enter()?);
        let integrated = self.context.attribute(sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
        // Asking first spares the GPU's other users a moment without any memory.
        if cannot_fit(bytes.saturating_sub(before), free, integrated) {
            return Err(Error::DeviceMemory { requested: bytes, free: Some(free) });
        }
        while self.mapped() < bytes {
            if let Err(refusal) = self.push() {
                // SAFETY: nobody knows of the new chunks.
                unsafe { self.shrink(before) };
                return Err(refusal.of_memory(bytes, || self.context.free_memory()));
            }
        }
        Ok(())
    }

    unsafe fn shrink(&mut self, bytes: u64) {
        // These only fail in a context that has died, and the next wait says so.
        let _ = self.context.finish();
        while let [.., start, end] = self.bounds[..]
            && start >= bytes
        {
            // SAFETY: that is one whole mapping, which by the contract nobody uses.
            let _ = unsafe { call!(self.context, cuMemUnmap(self.address + start, (end - start) as usize)) };
            self.bounds.pop();
        }
    }
}

impl Drop for Chunks {
    fn drop(&mut self) {
        // SAFETY: its owner is done with it.
        unsafe { self.shrink(0) };
        // As in `shrink`.
        // SAFETY: that is the whole reservation, and nothing is mapped in it.
        let _ = unsafe { call!(self.context, cuMemAddressFree(self.address, self.reserved as usize)) };
    }
}
