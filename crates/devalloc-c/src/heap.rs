//! A heap, with the modules that are bound to it.

use std::collections::HashMap;
use std::ffi::c_int;

use devalloc_host::{Binding, Device, Error, RawModule, include_ptx};

use crate::driver::{Context, Handle, Variables};
use crate::status::{Result, Status};

pub struct Heap {
    bindings: HashMap<Variables, Binding>,
    heap: devalloc_host::Heap,
    can_grow: bool,
    context: Context,
}

impl Heap {
    pub fn new(ordinal: c_int, bytes: usize, max_bytes: usize) -> Result<Self> {
        let negative = |_| Status::Invalid.because(format!("no GPU has the number {ordinal}. The first has 0"));
        let device = Device::gpu(ordinal.try_into().map_err(negative)?)?;
        let context = Context::retain(ordinal)?;
        // Keep the stack limit as it is. Binding would otherwise raise it, which takes hundreds of megabytes, and the
        // header's code never recurses.
        device.set_stack_size(context.stack_size()?)?;
        let can_grow = max_bytes != 0;
        let heap = if can_grow { device.growable_heap(bytes, max_bytes) } else { device.heap(bytes) }?;
        if can_grow {
            // The heap keeps this module, for the kernel that `trim` needs and other people's modules lack.
            device.load(include_ptx!("kernels"), &heap)?;
        }
        Ok(Self { bindings: HashMap::new(), heap, can_grow, context })
    }

    /// The heap, once no kernel uses it.
    pub fn at_rest(&self) -> Result<&devalloc_host::Heap> {
        self.context.finish().map(|()| &self.heap)
    }

    /// As [`at_rest`](Self::at_rest), for a change of its size.
    pub fn resizable(&self) -> Result<&devalloc_host::Heap> {
        if !self.can_grow {
            return Err(Status::Invalid.because("this heap has a fixed size. State a maximum size when you make it"));
        }
        self.at_rest()
    }

    /// # Safety
    /// As for [`bind`](Self::bind), for the function's module.
    pub unsafe fn bind_function(&mut self, function: Handle) -> Result {
        self.context.check_current()?;
        // SAFETY: by the contract.
        unsafe { self.bind_module(self.context.module_of(function)?) }
    }

    /// # Safety
    /// As for [`bind`](Self::bind).
    pub unsafe fn bind_module(&mut self, module: Handle) -> Result {
        self.context.check_current()?;
        let missing = || Status::Invalid.because("that module has no devalloc. Include devalloc.cuh in its source");
        // SAFETY: by the contract.
        unsafe { self.bind(self.context.variables_of(module)?.ok_or_else(missing)?) }
    }

    /// # Safety
    /// The module stays loaded while it is bound, and nobody launches its kernels during a call on the heap.
    pub unsafe fn bind(&mut self, module: Variables) -> Result {
        self.context.check_current()?;
        // SAFETY: by the contract.
        if self.bindings.contains_key(&module) { Ok(()) } else { unsafe { self.adopt(module) } }
    }

    /// # Safety
    /// As for [`bind`](Self::bind).
    unsafe fn adopt(&mut self, module: Variables) -> Result {
        let raw = RawModule::Variables { heap: module.heap, layout: module.layout };
        // SAFETY: by the contract, and every call waits for the context before it touches the heap.
        let binding = unsafe { self.at_rest()?.bind_raw(raw) }.map_err(|error| match error {
            Error::Module(_) => Status::WrongVersion.because(
                "that module was compiled with the devalloc.cuh of another version than this library's. Compile it \
                 again, with the header that came with the library",
            ),
            Error::Invalid(_) => {
                Status::Invalid.because("that module is bound to another heap. Destroy that one, or unbind it first")
            }
            other => other.into(),
        })?;
        self.bindings.insert(module, binding);
        Ok(())
    }

    /// # Safety
    /// The module is loaded.
    pub unsafe fn unbind(&mut self, module: Handle) -> Result {
        // SAFETY: by the contract.
        if let Some(module) = unsafe { self.context.variables_of(module) }? {
            self.bindings.remove(&module);
        }
        Ok(())
    }

    /// `devalloc-host` refuses to reset a heap that has a binding, since the module's variables may point into it. C
    /// leaves that danger to the user, so this unbinds the modules meanwhile.
    pub fn reset(&mut self) -> Result {
        self.at_rest()?;
        let modules: Vec<_> = self.bindings.drain().map(|(module, _)| module).collect();
        let reset = self.heap.reset();
        // SAFETY: they were bound, so their contract still holds.
        modules.into_iter().try_for_each(|module| unsafe { self.adopt(module) })?;
        Ok(reset?)
    }
}
