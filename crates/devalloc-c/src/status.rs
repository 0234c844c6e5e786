//! Errors as C gets them: a code, and a message that waits for the calling thread.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::panic::{self, AssertUnwindSafe};

use devalloc_host::Cause;

/// `devalloc_status`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[repr(C)]
pub enum Status {
    Ok = 0,
    Invalid = 1,
    NoGpu = 2,
    DeviceMemory = 3,
    WrongVersion = 4,
    Corrupt = 5,
    System = 6,
    KernelFailed = 16,
    OutOfMemory = 17,
    OutOfSharedMemory = 18,
    DoubleFree = 19,
    InnerFree = 20,
    ForeignFree = 21,
}

/// `devalloc_failure`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Failure {
    value: u64,
    block: [u32; 3],
    thread: [u32; 3],
}

pub struct Error {
    status: Status,
    message: String,
    pub failure: Failure,
}

pub type Result<T = ()> = std::result::Result<T, Error>;

impl Status {
    pub fn because(self, message: impl Into<String>) -> Error {
        Error { status: self, message: message.into(), failure: Failure::default() }
    }
}

impl From<devalloc_host::Error> for Error {
    fn from(error: devalloc_host::Error) -> Self {
        use devalloc_host::Error::{Corrupt, DeviceMemory, Invalid, Kernel, NoGpu};
        let (status, value) = match &error {
            Invalid(_) => (Status::Invalid, 0),
            NoGpu(_) => (Status::NoGpu, 0),
            DeviceMemory { .. } => (Status::DeviceMemory, 0),
            Corrupt(_) => (Status::Corrupt, 0),
            Kernel(failure) => match failure.cause {
                Cause::OutOfMemory { size, .. } => (Status::OutOfMemory, size),
                Cause::OutOfSharedMemory { size, .. } => (Status::OutOfSharedMemory, size),
                Cause::DoubleFree { address, .. } => (Status::DoubleFree, address),
                Cause::InnerFree { address, .. } => (Status::InnerFree, address),
                Cause::ForeignFree { address, .. } => (Status::ForeignFree, address),
                _ => (Status::KernelFailed, 0),
            },
            _ => (Status::System, 0),
        };
        let failure = error.failure().map(|failure| Failure { value, block: failure.block, thread: failure.thread });
        Self { status, message: error.to_string(), failure: failure.unwrap_or_default() }
    }
}

/// A string that C can read until it is replaced.
#[derive(Default)]
pub struct Text(RefCell<CString>);

impl Text {
    pub fn set(&self, text: &str) -> *const c_char {
        self.0.replace(CString::new(text.replace('\0', " ")).unwrap_or_default());
        self.get()
    }

    fn get(&self) -> *const c_char {
        self.0.borrow().as_ptr()
    }
}

thread_local! {
    static MESSAGE: Text = Text::default();
}

/// The message of this thread's last error. A thread has lost it by the time that C++ destroys its statics.
pub fn message() -> *const c_char {
    MESSAGE.try_with(Text::get).unwrap_or(c"the message is lost, since the thread is ending".as_ptr())
}

/// Runs a call from C, which must never unwind.
pub fn guard(call: impl FnOnce() -> Result) -> Status {
    let result = panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(Status::System.because(format!("devalloc has a bug. Please report it: {}", text.unwrap_or("a panic"))))
    });
    let Err(error) = result else { return Status::Ok };
    let _ = MESSAGE.try_with(|message| message.set(&error.message));
    error.status
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use devalloc_host::Device;

    use super::*;

    fn last_message() -> String {
        // SAFETY: it ends in a zero, and this thread makes no other call meanwhile.
        unsafe { CStr::from_ptr(message()) }.to_string_lossy().into()
    }

    #[test]
    fn a_panic_becomes_a_code_and_a_message() {
        assert_eq!(guard(|| panic!("slab\0{}", 7)), Status::System);
        assert_eq!(last_message(), "devalloc has a bug. Please report it: slab 7");
    }

    #[test]
    fn an_error_keeps_its_message_until_the_next() {
        assert_eq!(guard(|| Ok(Device::cpu()?.heap(5).map(drop)?)), Status::Invalid);
        assert_eq!(guard(|| Ok(())), Status::Ok);
        assert_eq!(last_message(), "a heap of 5 bytes is too small. The least is 1 MiB");
    }

    #[test]
    fn the_header_has_the_same_codes() {
        let codes = |text: &str, start: &str| -> Vec<String> {
            let lines = text.lines().skip_while(|line| !line.contains(start)).skip(1);
            let codes = lines.take_while(|line| !line.starts_with('}')).filter_map(|line| line.split_once(','));
            codes.map(|(code, _)| code.replace("DEVALLOC", "").replace('_', "").to_lowercase()).collect()
        };
        let ours = codes(include_str!("status.rs"), "enum Status");
        assert!(ours.len() > 10);
        assert_eq!(ours, codes(include_str!("../header/devalloc.h"), "enum devalloc_status"));
    }
}
