//! Memory that is allocated and freed in the order of the stream, without a wait.

use std::ptr;
use std::sync::Arc;

use cust::sys;

use super::context::Context;
use super::driver::call;
use crate::backend::interface::Memory;
use crate::report::Result;

/// A pool of the driver's. It is not the device's default one, whose settings other libraries share.
#[derive(Clone, Copy)]
pub struct Pool(sys::CUmemoryPool);

impl Pool {
    /// `None` if the driver makes no pool for this GPU.
    pub fn create(context: &Context) -> Option<Self> {
        let properties = sys::CUmemPoolProps {
            allocType: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            handleTypes: sys::CUmemAllocationHandleType::CU_MEM_HANDLE_TYPE_NONE,
            location: context.location(),
            win32SecurityAttributes: ptr::null_mut(),
            reserved: [0; _],
        };
        let (mut pool, mut total, _current) = (ptr::null_mut(), 0, context.enter().ok()?);
        // SAFETY: they use only the locals that they are given, and the threshold is 64 bits wide.
        unsafe {
            call!(cuDeviceTotalMem_v2(&mut total, context.device)).ok()?;
            call!(cuMemPoolCreate(&mut pool, &properties)).ok()?;
            // By default each wait gives all unused memory back, and getting it again takes milliseconds. If this
            // fails, the pool is only slower.
            let (threshold, mut kept) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, total / 16);
            let _ = call!(cuMemPoolSetAttribute(pool, threshold, (&raw mut kept).cast()));
        }
        Some(Self(pool))
    }

    /// `context` is the pool's.
    pub fn allocate(self, context: &Arc<Context>, bytes: u64) -> Result<Box<dyn Memory>> {
        let (mut address, _current) = (0, context.enter()?);
        // SAFETY: it writes only to the local, and the context keeps its pool and its stream.
        unsafe { call!(@coded cuMemAllocFromPoolAsync(&mut address, bytes.max(1) as usize, self.0, context.stream)) }
            .map_err(|refusal| refusal.of_memory(bytes, || context.free_memory()))?;
        Ok(Box::new(Pooled { context: context.clone(), address }))
    }

    /// Gives all unused memory back to the driver. `context` is the pool's.
    pub fn trim(self, context: &Context) -> Result<()> {
        context.finish()?;
        // SAFETY: the context keeps its pool.
        unsafe { call!(context, cuMemPoolTrimTo(self.0, 0)) }
    }

    /// # Safety
    /// `context` is the pool's, and neither is used again.
    pub unsafe fn destroy(self, context: &Context) -> Result<()> {
        // SAFETY: by the contract.
        self.trim(context).and(unsafe { call!(context, cuMemPoolDestroy(self.0)) })
    }
}

struct Pooled {
    context: Arc<Context>,
    address: u64,
}

impl Memory for Pooled {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        // This only fails in a context that has died, and the next wait says so.
        // SAFETY: the memory is ours, and the launches that use it are on the stream already.
        let _ = unsafe { call!(self.context, cuMemFreeAsync(self.address, self.context.stream)) };
    }
}
