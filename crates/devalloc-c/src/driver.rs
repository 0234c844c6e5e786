//! The few questions for the driver that `devalloc-host` has no call for.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use crate::status::{Result, Status};

/// A `CUcontext`, `CUmodule` or `CUfunction`.
pub type Handle = *mut c_void;

/// The addresses of the two variables that the header gives every module. They stand for the module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Variables {
    pub heap: u64,
    pub layout: u64,
}

const LIMIT_STACK_SIZE: c_int = 0;
const NOT_FOUND: c_int = 500;
const ILLEGAL_ADDRESS: c_int = 700;
const ASSERT: c_int = 710;
const HARDWARE_STACK_ERROR: c_int = 714;
const LAUNCH_FAILED: c_int = 719;

unsafe extern "C" {
    fn cuGetErrorString(code: c_int, text: *mut *const c_char) -> c_int;
    fn cuDeviceGet(device: *mut c_int, ordinal: c_int) -> c_int;
    fn cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int) -> c_int;
    fn cuDevicePrimaryCtxRelease_v2(device: c_int) -> c_int;
    fn cuCtxGetCurrent(context: *mut Handle) -> c_int;
    fn cuCtxPushCurrent_v2(context: Handle) -> c_int;
    fn cuCtxPopCurrent_v2(context: *mut Handle) -> c_int;
    safe fn cuCtxSynchronize() -> c_int;
    fn cuCtxGetLimit(value: *mut usize, limit: c_int) -> c_int;
    fn cuFuncGetModule(module: *mut Handle, function: Handle) -> c_int;
    fn cuModuleGetGlobal_v2(address: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char) -> c_int;
}

fn check(task: &str, code: c_int) -> Result {
    if code == 0 {
        return Ok(());
    }
    let mut text = null();
    // SAFETY: the driver takes any code, and writes a pointer to a static string, or null.
    let text = unsafe {
        cuGetErrorString(code, &mut text);
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    let cure = match code {
        ILLEGAL_ADDRESS | ASSERT | HARDWARE_STACK_ERROR..=LAUNCH_FAILED => {
            ". A kernel made a bad access or trapped, and CUDA is unusable until the program restarts. Check what \
             `alloc` returns for null, bind a heap before the launch, or run `compute-sanitizer`"
        }
        _ => "",
    };
    Err(Status::System.because(format!("cannot {task}: CUDA's error {code}, {text}{cure}")))
}

/// A GPU's primary context.
pub struct Context {
    device: c_int,
    raw: Handle,
}

impl Context {
    pub fn retain(ordinal: c_int) -> Result<Self> {
        let (mut device, mut raw) = (0, null_mut());
        // SAFETY: they write only to these locals.
        unsafe {
            check("find the GPU", cuDeviceGet(&mut device, ordinal))?;
            check("open the GPU", cuDevicePrimaryCtxRetain(&mut raw, device))?;
        }
        Ok(Self { device, raw })
    }

    /// Makes a `call` in this context, and leaves the thread's as it was.
    fn call(&self, task: &str, call: impl FnOnce() -> c_int) -> Result {
        // SAFETY: the context is retained, and this thread pops what it has pushed.
        unsafe {
            check(task, cuCtxPushCurrent_v2(self.raw))?;
            let code = call();
            cuCtxPopCurrent_v2(&mut null_mut());
            check(task, code)
        }
    }

    /// Waits for every stream.
    pub fn finish(&self) -> Result {
        self.call("wait for the GPU", || cuCtxSynchronize())
    }

    pub fn stack_size(&self) -> Result<usize> {
        let mut bytes = 0;
        // SAFETY: it writes only to the local.
        self.call("read the stack's size", || unsafe { cuCtxGetLimit(&mut bytes, LIMIT_STACK_SIZE) }).map(|()| bytes)
    }

    /// Refuses a thread that works in another context, since its modules are then that one's too.
    pub fn check_current(&self) -> Result {
        let mut current = null_mut();
        // SAFETY: it writes only to the local.
        check("find the current context", unsafe { cuCtxGetCurrent(&mut current) })?;
        if current.is_null() || current == self.raw {
            return Ok(());
        }
        Err(Status::Invalid.because(format!(
            "the heap is in the primary context of GPU {}, and this thread works in another. Make that one current \
             before you load and bind a module, as `cudaSetDevice` and `pycuda.autoprimaryctx` do",
            self.device
        )))
    }

    /// # Safety
    /// The function is loaded.
    pub unsafe fn module_of(&self, function: Handle) -> Result<Handle> {
        let mut module = null_mut();
        // SAFETY: by the contract. It writes only to the local.
        self.call("find the function's module", || unsafe { cuFuncGetModule(&mut module, function) }).map(|()| module)
    }

    /// # Safety
    /// The module is loaded.
    pub unsafe fn variables_of(&self, module: Handle) -> Result<Option<Variables>> {
        let mut found = Variables { heap: 0, layout: 0 };
        for (name, address) in [(c"devalloc_heap", &mut found.heap), (c"devalloc_layout", &mut found.layout)] {
            self.call("look into the module", || {
                // SAFETY: by the contract. It writes only to the locals.
                let code = unsafe { cuModuleGetGlobal_v2(address, &mut 0, module, name.as_ptr()) };
                if code == NOT_FOUND { 0 } else { code }
            })?;
        }
        Ok((found.heap != 0 && found.layout != 0).then_some(found))
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: `retain` retained it once.
        unsafe { cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}
