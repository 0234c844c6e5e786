//! A module in the driver, and the checks that it fits this host.

use std::ffi::CString;
use std::ptr;
use std::sync::Arc;

use bytemuck::Pod;
use cust::sys::{self, CUdevice_attribute as DeviceAttribute, CUfunction_attribute as Attribute};
use devalloc::__internal::{Descriptor, Entry, STAMP};

use super::compiler::compile;
use super::context::Context;
use super::driver::call;
use crate::backend::interface::{Limits, RawModule};
use crate::report::{Error, Result, require};

const HEAP: &str = "devalloc_heap";
const LAYOUT: &str = "devalloc_layout";

pub struct Module {
    context: Arc<Context>,
    raw: sys::CUmodule,
    /// Whether we loaded it.
    owned: bool,
    /// All that is known of a module that has no handle.
    variables: Option<[(&'static str, u64); 2]>,
}

/// A kernel in a module, for as long as that is loaded.
pub struct Function {
    pub raw: sys::CUfunction,
    pub limits: Limits,
    /// The bytes of stack that it takes at its start.
    pub frame: usize,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Send for Function {}

fn symbol(name: &str) -> CString {
    CString::new(name).unwrap_or_default()
}

impl Module {
    pub fn load(context: &Arc<Context>, ptx: &str, link: bool) -> Result<Self> {
        Ok(Self { context: context.clone(), raw: compile(context, ptx, link)?, owned: true, variables: None })
    }

    /// # Safety
    /// The module is in this context, and stays loaded for as long as the result is used.
    pub unsafe fn adopt(context: &Arc<Context>, module: RawModule) -> Result<Self> {
        let handle = match module {
            RawModule::Module(handle) | RawModule::OfFunction(handle) => handle,
            RawModule::Variables { heap, layout } => {
                let variables = Some([(HEAP, heap), (LAYOUT, layout)]);
                return Ok(Self { context: context.clone(), raw: ptr::null_mut(), owned: false, variables });
            }
        };
        require!(!handle.is_null(), "that handle is null. Load the module before you bind a heap to it");
        let mut raw = handle.cast();
        if let RawModule::OfFunction(function) = module {
            // SAFETY: by the contract, the function is live.
            unsafe { call!(context, cuFuncGetModule(&mut raw, function.cast())) }?;
        }
        Ok(Self { context: context.clone(), raw, owned: false, variables: None })
    }

    /// Checks that it has this host's devalloc, and no heap yet.
    pub fn check(&self) -> Result<()> {
        let refusal = match self.read::<u64>(LAYOUT, 1)?.as_deref() {
            None => "this PTX does not contain devalloc. Build it from a crate that uses `devalloc`",
            Some([STAMP]) => {
                require!(
                    self.read::<Descriptor>(HEAP, 1)?.is_none_or(|heap| heap[0].geometry.metadata == 0),
                    "that module has a heap already. Drop its `Binding` first, or load the PTX again"
                );
                return Ok(());
            }
            Some(_) => {
                "this PTX was built with another version of devalloc than the host, or differs in the `checked` \
                 feature. Build both alike"
            }
        };
        Err(Error::Module(refusal.into()))
    }

    /// Checks that its crate has this very kernel.
    pub fn check_signature(&self, Entry { name, signature, .. }: Entry) -> Result<()> {
        match self.read::<u64>(&format!("devalloc_signature_{name}"), 1)? {
            Some(found) if found == [signature] => Ok(()),
            Some(_) => Err(Error::Module(format!(
                "kernel `{name}` in this PTX comes from another crate, or has other parameters. Build it from the \
                 source and with the features that the host uses"
            ))),
            None => Err(Error::Module(format!("this PTX has no kernel `{name}`. Load the crate that defines it"))),
        }
    }

    /// The address of a global of exactly `size` bytes.
    fn global(&self, name: &str, size: usize) -> Result<Option<u64>> {
        if let Some(variables) = self.variables {
            return Ok(variables.iter().find(|variable| variable.0 == name).map(|variable| variable.1));
        }
        let (name, mut address, mut found) = (symbol(name), 0, 0);
        // SAFETY: the module is loaded, the name ends in a zero, and it writes only to the locals.
        match unsafe { call!(self.context, cuModuleGetGlobal_v2(&mut address, &mut found, self.raw, name.as_ptr())) } {
            Ok(()) => Ok((found == size).then_some(address)),
            // A lookup also fails in a context that has died, which is the better thing to say.
            Err(_) => self.context.finish().map(|()| None),
        }
    }

    /// The global `name`, if it is an array of `len`.
    pub fn read<T: Pod>(&self, name: &str, len: usize) -> Result<Option<Vec<T>>> {
        let mut values = vec![T::zeroed(); len];
        let bytes = bytemuck::cast_slice_mut(&mut values);
        let Some(address) = self.global(name, bytes.len())? else { return Ok(None) };
        // SAFETY: the global has that size, and no kernel writes those that the host reads.
        unsafe { self.context.read(address, bytes) }.map(|()| Some(values))
    }

    /// Sets the global `name`, which is an array of that length.
    pub fn write<T: Pod>(&self, name: &str, values: &[T]) -> Result<()> {
        let address = self.global(name, size_of_val(values))?;
        let address = address.ok_or_else(|| Error::Module(format!("this PTX lacks `{name}`. Build it again")))?;
        // SAFETY: the global has that size, and the write waits for the launches that read it.
        unsafe { self.context.write(address, bytemuck::cast_slice(values)) }
    }

    pub fn bind(&self, descriptor: &Descriptor) -> Result<()> {
        self.write(HEAP, &[*descriptor])
    }

    pub fn function(&self, name: &str) -> Result<Function> {
        let _current = self.context.enter()?;
        let (name, mut raw) = (symbol(name), ptr::null_mut());
        // SAFETY: the module is loaded, the name ends in a zero, and it writes only to the local.
        unsafe { call!(cuModuleGetFunction(&mut raw, self.raw, name.as_ptr())) }?;
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the function lives as long as its module.
            unsafe { call!(cuFuncGetAttribute(&mut value, attribute, raw)) }.map(|()| value as u32)
        };
        // Dynamic shared memory starts at the next multiple of its alignment.
        let static_shared = attribute(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?.next_multiple_of(128);
        let limits = Limits { threads: attribute(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?, static_shared };
        // Opting in costs a launch that asks for less nothing.
        let most = self.context.attribute(DeviceAttribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let dynamic = most.saturating_sub(static_shared) as i32;
        // SAFETY: as above.
        unsafe { call!(cuFuncSetAttribute(raw, Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dynamic)) }?;
        Ok(Function { raw, limits, frame: attribute(Attribute::CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)? as usize })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // These only fail in a context that has died, and the next wait says so.
        let _ = self.context.finish();
        if self.owned {
            // SAFETY: the module is ours, and no launch uses it any more.
            let _ = unsafe { call!(self.context, cuModuleUnload(self.raw)) };
        }
    }
}
