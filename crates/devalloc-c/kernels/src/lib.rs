//! The device functions from which `devalloc.cuh` is generated: `devalloc_c_NAME` becomes `devalloc::detail::NAME`.
//!
//! The C library loads this crate too, for the service kernels that every crate has.
#![no_std]

devalloc::runtime!();

devalloc::__on_gpu! {
    use core::alloc::Layout;
    use core::ptr::null_mut;

    use devalloc::__internal::{Fault, end_thread, heap_start};

    #[unsafe(no_mangle)]
    extern "C" fn devalloc_c_alloc(size: usize) -> *mut u8 {
        devalloc::alloc(size)
    }

    #[unsafe(no_mangle)]
    extern "C" fn devalloc_c_alloc_aligned(size: usize, align: usize) -> *mut u8 {
        devalloc::alloc_aligned(size, align)
    }

    /// A size that no layout can have is as hopeless as the largest that one can, and is counted alike.
    fn layout(size: usize, align: usize) -> Option<Layout> {
        Layout::from_size_align(size.min(1 << 62), align).ok()
    }

    #[unsafe(no_mangle)]
    extern "C" fn devalloc_c_alloc_zeroed(size: usize, align: usize) -> *mut u8 {
        layout(size, align).map_or(null_mut(), devalloc::alloc_zeroed_layout)
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn devalloc_c_realloc(block: *mut u8, size: usize, align: usize) -> *mut u8 {
        // SAFETY: the header passes the contract on to its user.
        layout(size, align).map_or(null_mut(), |new| unsafe { devalloc::realloc_layout(block, new) })
    }

    #[unsafe(no_mangle)]
    unsafe extern "C" fn devalloc_c_free(block: *mut u8) {
        // SAFETY: the header passes the contract on to its user.
        unsafe { devalloc::free(block) }
    }

    #[unsafe(no_mangle)]
    extern "C" fn devalloc_c_is_bound() -> u32 {
        (heap_start() != 0).into()
    }

    #[unsafe(no_mangle)]
    extern "C" fn devalloc_c_out_of_memory(size: u64) -> ! {
        end_thread(Fault::OutOfMemory, size, None)
    }

    #[unsafe(no_mangle)]
    extern "C" fn devalloc_c_out_of_shared_memory(size: u64) -> ! {
        end_thread(Fault::OutOfSharedMemory, size, None)
    }
}
