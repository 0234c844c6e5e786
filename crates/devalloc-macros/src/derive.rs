//! bytemuck's derives, for a crate that does not depend on bytemuck.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote};
use syn::{Data, DeriveInput};

/// Hands a copy of `item` to bytemuck's `derive`, with the path by which every user of devalloc reaches that crate.
///
/// A derive cannot add an attribute to its own item. The copy is discarded once bytemuck has read it, so the
/// implementation that bytemuck writes, with all its checks, names the original.
pub fn forward(derive: TokenStream, item: DeriveInput) -> TokenStream {
    let item = without_self(item);
    let devalloc = format_ident!("{}", dependency_name());
    let bytemuck = format!("::{devalloc}::bytemuck");
    quote! {
        #[derive(::#devalloc::bytemuck::#derive)]
        #[::#devalloc::__internal::discard]
        #[bytemuck(crate = #bytemuck)]
        #item
    }
}

/// Spells out `Self` in a struct's fields, as in `Ref<Self>`. A derive repeats their types where it means something else.
pub fn without_self(mut item: DeriveInput) -> DeriveInput {
    let (ident, (_, arguments, _)) = (&item.ident, item.generics.split_for_impl());
    let arguments = arguments.as_turbofish();
    if let Data::Struct(data) = &mut item.data {
        for field in &mut data.fields {
            let ty = replace_self(field.ty.to_token_stream(), &quote!(#ident #arguments));
            field.ty = syn::parse_quote!(#ty);
        }
    }
    item
}

/// Leaves blocks and the input of macros alone, since they can have a `Self` of their own.
fn replace_self(tokens: TokenStream, name: &TokenStream) -> TokenStream {
    let mut is_input = false;
    let replace = |token: TokenTree| {
        let is_bang = matches!(&token, TokenTree::Punct(punct) if punct.as_char() == '!');
        match (token, std::mem::replace(&mut is_input, is_bang)) {
            (TokenTree::Ident(ident), _) if ident == "Self" => name.clone(),
            (TokenTree::Group(group), false) if group.delimiter() != Delimiter::Brace => {
                let mut replaced = Group::new(group.delimiter(), replace_self(group.stream(), name));
                replaced.set_span(group.span());
                replaced.into_token_stream()
            }
            (token, _) => token.into(),
        }
    };
    tokens.into_iter().map(replace).collect()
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
