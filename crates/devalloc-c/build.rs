//! Compiles the service kernels, and gives the library the name that it is installed under.

fn main() {
    devalloc_build::kernels("kernels");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "linux") {
        println!("cargo::rustc-link-arg-cdylib=-Wl,-soname,libdevalloc.so");
    }
}
