//! bytemuck's derives, for a crate that does not depend on bytemuck.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// Hands a copy of `item` to bytemuck's `derive`, with the path by which every user of devalloc reaches that crate.
///
/// A derive cannot add an attribute to its own item. The copy is discarded once bytemuck has read it, so the
/// implementation that bytemuck writes, with all its checks, names the original.
pub fn forward(derive: TokenStream, item: TokenStream) -> TokenStream {
    let devalloc = format_ident!("{}", dependency_name());
    let bytemuck = format!("::{devalloc}::bytemuck");
    quote! {
        #[derive(::#devalloc::bytemuck::#derive)]
        #[::#devalloc::__internal::discard]
        #[bytemuck(crate = #bytemuck)]
        #item
    }
}

/// What the crate that is being compiled calls devalloc. A derive has no `$crate`, but it runs inside the compiler,
/// whose arguments include `--extern NAME=FOLDER/libdevalloc-HASH.rlib`.
pub fn dependency_name() -> String {
    let name = std::env::args_os().find_map(|argument| {
        let (name, file) = argument.to_str()?.split_once('=')?;
        file.rsplit(['/', '\\']).next()?.starts_with("libdevalloc-").then(|| name.to_owned())
    });
    name.filter(|name| syn::parse_str::<syn::Ident>(name).is_ok()).unwrap_or("devalloc".into())
}
