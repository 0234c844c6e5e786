//! Checked calls into the driver.
//!
//! `cust` declares every result as an enum of the codes of CUDA 11.4. Today's drivers have more, and
//! a value outside an enum is undefined behaviour. So results are taken as the integers that they are.

use std::ffi::{CStr, c_char};
use std::{mem, ptr};

use cust::sys::{self, CUresult};

use crate::report::{Error, Result};

const ILLEGAL_ADDRESS: i32 = 700;
const LAUNCH_TIMEOUT: i32 = 702;
const HARDWARE_STACK_ERROR: i32 = 714;
const LAUNCH_FAILED: i32 = 719;

/// A pointer to a driver function.
pub trait Function {
    /// The same, returning an integer.
    type Plain;
    fn plain(self) -> Self::Plain;
}

/// Implements [`Function`] for these parameters, and for every smaller number of them.
macro_rules! functions {
    (@one $($parameter:ident)*) => {
        impl<$($parameter),*> Function for unsafe extern "C" fn($($parameter),*) -> CUresult {
            type Plain = unsafe extern "C" fn($($parameter),*) -> i32;

            fn plain(self) -> Self::Plain {
                // SAFETY: the enum is `repr(i32)`, and calling the result is `unsafe` too.
                unsafe { mem::transmute::<Self, Self::Plain>(self) }
            }
        }
    };
    ($($first:ident $($rest:ident)*)?) => {
        functions!(@one $($first $($rest)*)?);
        $(functions!($($rest)*);)?
    };
}
functions!(A B C D E F G H I J K);

/// Calls a driver function, with `$context` current if one is given, and checks the result.
///
/// After `@coded` the error is a [`Refusal`](crate::backend::refusal::Refusal), for a caller that acts on its code.
///
/// It needs an `unsafe` block: the handles must be live, and the pointers valid for what the function does.
macro_rules! call {
    (@type $argument:expr) => { _ };
    ($function:ident($($argument:expr),*)) => {
        call!(@coded $function($($argument),*)).map_err(|refusal| refusal.error)
    };
    (@coded $function:ident($($argument:expr),*)) => {{
        use $crate::backend::cuda::driver::{Function, check};
        let function: unsafe extern "C" fn($(call!(@type $argument)),*) -> _ = cust::sys::$function;
        let code = function.plain()($($argument),*);
        check(stringify!($function), code).map_err(|error| $crate::backend::refusal::Refusal { code, error })
    }};
    ($context:expr, $function:ident($($argument:expr),*)) => {
        $context.enter().and_then(|_current| call!($function($($argument),*)))
    };
}
pub(super) use call;

pub fn check(function: &str, code: i32) -> Result<()> {
    type Describe<Code> = unsafe extern "C" fn(Code, *mut *const c_char) -> Code;
    if code == 0 {
        return Ok(());
    }
    let mut text = ptr::null();
    // SAFETY: the driver takes any code, and writes a pointer to a static string, or null.
    let text = unsafe {
        mem::transmute::<Describe<CUresult>, Describe<i32>>(sys::cuGetErrorString)(code, &mut text);
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    let cure = match code {
        ILLEGAL_ADDRESS | HARDWARE_STACK_ERROR..=LAUNCH_FAILED => {
            ". A kernel made a bad access, overflowed its stack or trapped, as a panic does under Rust-CUDA. CUDA is \
             unusable until the program restarts. Try a larger `Device::set_stack_size`, or the CPU device"
        }
        LAUNCH_TIMEOUT => {
            ". A kernel ran longer than a GPU with a display allows, and CUDA is unusable until the program restarts. \
             Split it into shorter launches"
        }
        _ => "",
    };
    Err(Error::System(format!("CUDA's {function} failed with error {code}: {text}{cure}")))
}
