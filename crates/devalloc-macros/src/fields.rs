//! The derive of `AtomicFields`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Result};

/// Declares the struct's atomic twin. Whatever the tokens turn out to mean, each field of that is some type's twin, and
/// the pool compares the sizes and alignments.
pub fn derive(item: DeriveInput) -> Result<TokenStream> {
    let item = crate::derive::without_self(item);
    let DeriveInput { vis, ident, generics, data: Data::Struct(data), .. } = &item else {
        let message = "only a struct can have `AtomicFields`. Keep a node's kind in a `u32`";
        return Err(Error::new_spanned(&item.ident, message));
    };
    let devalloc = format_ident!("{}", crate::derive::dependency_name());
    let (parameters, arguments, bounds) = generics.split_for_impl();
    let twin = format_ident!("__Atomic{}", ident);
    let fields = data.fields.iter().map(|field| {
        let (vis, name, ty) = (&field.vis, field.ident.iter(), &field.ty);
        quote_spanned!(field.ty.span()=> #vis #(#name:)* <#ty as ::#devalloc::AtomicFields>::Atomic)
    });
    let body = match data.fields {
        Fields::Named(_) => quote!(#bounds { #(#fields,)* }),
        _ => quote!((#(#fields,)*) #bounds;),
    };
    let members: Vec<_> = data.fields.members().collect();
    Ok(quote! {
        const _: () = {
            #[repr(C)]
            #[doc(hidden)]
            #vis struct #twin #generics #body

            // SAFETY: each field of the twin is a twin.
            unsafe impl #parameters ::#devalloc::AtomicFields for #ident #arguments #bounds {
                type Atomic = #twin #arguments;

                #[inline(always)]
                fn load_from(_fields: &Self::Atomic) -> Self {
                    Self { #(#members: ::#devalloc::AtomicFields::load_from(&_fields.#members),)* }
                }

                #[inline(always)]
                fn store_in(self, _fields: &Self::Atomic) {
                    #(::#devalloc::AtomicFields::store_in(self.#members, &_fields.#members);)*
                }
            }
        };
    })
}
