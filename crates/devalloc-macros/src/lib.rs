//! The `#[kernel]` attribute, and the derives for its parameters. Use them through the `devalloc` crate.

mod check;
mod derive;
mod expand;
mod fields;

use proc_macro::TokenStream;
use quote::quote;

/// Makes a function a kernel.
///
/// On the GPU it becomes a PTX entry under its plain name. In Rust, the name becomes a constant: a
/// typed descriptor that the host launches, and that cannot be called.
///
/// | Parameter | The host passes |
/// |---|---|
/// | any `Pod` value | the value |
/// | `&[T]` | `&buffer` or a slice of it |
/// | `&[Atomic<T>]`, `Own<T>`, `Scatter<T>` | `&mut buffer` or a mutable slice of it |
/// | `&[List<T>]` | `&lists` |
/// | `OwnList<T>`, `WarpList<T>`, `BlockList<T>`, `Append<T>` | `&mut lists` |
/// | `Map<K, V>`, `MapView<K, V>` | `&mut map`, `&map` |
/// | `Pool<T>`, `PoolView<T>` | `&mut pool`, `&pool` |
/// | `Heap` | `&heap` |
/// | `Shared<T>` | a count of elements |
/// | `Arena` | a count of bytes |
/// | `SharedHeap` | a `SharedHeapSize` |
/// | `*const T`, `*mut T`, in an `unsafe fn` only | a buffer, or an address as `u64` |
///
/// On a GPU the parameters take at most 4,352 bytes together, or 32,764 when built for sm_88, sm_100 or later. A value
/// takes its size, and any other parameter up to 16.
#[proc_macro_attribute]
pub fn kernel(arguments: TokenStream, function: TokenStream) -> TokenStream {
    let function = syn::parse_macro_input!(function);
    syn::parse_macro_input!(arguments as syn::parse::Nothing);
    check::name(&function)
        .and_then(|()| expand::kernel(function, true))
        .unwrap_or_else(syn::Error::into_compile_error)
        .into()
}

/// Makes one of devalloc's own kernels, which run even behind a launch that failed.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn service(_: TokenStream, function: TokenStream) -> TokenStream {
    expand::kernel(syn::parse_macro_input!(function), false).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Derives `Pod` as bytemuck does, in a crate that need not depend on bytemuck.
///
/// The type is `#[repr(C)]` or `#[repr(transparent)]`, has no padding, and has only fields that are `Pod`.
#[proc_macro_derive(Pod, attributes(bytemuck))]
pub fn pod(item: TokenStream) -> TokenStream {
    derive::forward(quote!(Pod), syn::parse_macro_input!(item)).into()
}

/// Derives `Zeroable` as bytemuck does, in a crate that need not depend on bytemuck.
#[proc_macro_derive(Zeroable, attributes(bytemuck, zeroable))]
pub fn zeroable(item: TokenStream) -> TokenStream {
    derive::forward(quote!(Zeroable), syn::parse_macro_input!(item)).into()
}

/// Lets a struct be a pool's node, or a field of one. It must be `Pod`, and not `packed`.
///
/// Its atomic twin has fields of the same names and visibility.
#[proc_macro_derive(AtomicFields)]
pub fn atomic_fields(item: TokenStream) -> TokenStream {
    fields::derive(syn::parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

/// Removes its item.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn discard(_: TokenStream, _: TokenStream) -> TokenStream {
    TokenStream::new()
}
