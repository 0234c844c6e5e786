//! Generates `devalloc.cuh` from the PTX of `crates/devalloc-c/kernels`.
//!
//! CUDA C++ has no way to define a function in PTX, so each becomes a C++ function that is never inlined. Its body is
//! the PTX, in `asm` statements, and between those are the calls that it makes, in C++. The compiler sees straight code
//! and writes it out in order. So `ptxas` gets the functions that it gets from Rust, and those that must exist only
//! once in a kernel, as `Lanes::sync` must, still do.

mod function;
mod module;
mod names;
mod parameters;
mod words;

use std::fs;

use devalloc_build::internal::KernelCrate;

use self::module::Module;
use crate::Result;
use crate::ptx::nvptx;
use crate::workspace::{Workspace, root};

pub const KERNELS: &str = "crates/devalloc-c/kernels";

/// The header, with `@VERSION@` still in it.
pub fn generate(workspace: &Workspace) -> Result<String> {
    let kernels = KernelCrate::open(&root().join(KERNELS))?;
    let ptx = workspace.target_dir.join(kernels.ptx_name());
    nvptx(workspace)?.compile(&kernels, &[], &ptx)?;
    let generated = translate(&fs::read_to_string(&ptx)?)
        .map_err(|error| format!("cannot make a header of {}: {error}. Extend xtask/src/header", ptx.display()))?;

    let read = |file: &str| fs::read_to_string(root().join("crates/devalloc-c/header").join(file));
    let mut header = String::new();
    for line in read("devalloc.cuh")?.lines() {
        header += &match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"')) {
            Some("parts/generated.cuh") => generated.clone(),
            Some(part) => read(part)?,
            None => format!("{line}\n"),
        };
    }
    Ok(header)
}

fn translate(ptx: &str) -> Result<String> {
    let module = Module::parse(ptx)?;
    let (bytes, stamp) = (module.descriptor_bytes()?, module.stamp()?);
    Ok(format!(
        "extern \"C\" {{\n\
         DEVALLOC_VARIABLE __constant__ __align__(16) unsigned char devalloc_heap[{bytes}];\n\
         DEVALLOC_VARIABLE __device__ unsigned long long devalloc_layout = {stamp}ull;\n\
         }}\n\n\
         namespace devalloc {{\nnamespace detail {{\n\n\
         template <int count>\nstruct words {{\n    unsigned at[count];\n}};\n\n\
         // Link-time optimisation drops a variable that only the text of an `asm` names.\n\
         static __device__ __forceinline__ void keep_variables() {{\n    \
         asm volatile(\"\" : : \"l\"(devalloc_heap), \"l\"(&devalloc_layout));\n}}\n\n\
         {}}}  // namespace detail\n}}  // namespace devalloc\n",
        function::define_exports(&module)?
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn module(body: &str) -> String {
        format!(
            ".visible .const .align 16 .b8 devalloc_heap[64];\n.visible .global .align 8 .u64 devalloc_layout = 7;\n\
             .global .align 1 .b8 table[2] = {{1,2}};\n.global .align 8 .u64 site[1] = {{generic(table)}};\n\
             .func sync()\n{{\n\tbar.warp.sync -1;\n\tret;\n}}\n\
             .func inner()\n{{\n\t{{\n\tcall.uni sync,();\n\t}}\n\tret;\n}}\n\
             .func unused()\n{{\n\ttrap;\n}}\n\
             .visible .func devalloc_c_f()\n{{\n\t.reg .b64 %rd<2>;\n{body}\n\tret;\n}}\n"
        )
    }

    fn call(callee: &str) -> String {
        format!("\t{{\n\tcall.uni {callee},();\n\t}}\n")
    }

    #[test]
    fn a_function_that_calls_nothing_is_never_copied() -> Result {
        let header = translate(&module(&(call("sync") + &call("inner"))))?;
        assert_eq!(header.matches("bar.warp.sync").count(), 1, "{header}");
        assert_eq!(header.matches("__noinline__").count(), 2, "{header}");
        assert!(header.contains("devalloc_heap[64]") && header.contains("= 7ull") && !header.contains("trap"));
        Ok(())
    }

    #[test]
    fn a_table_comes_along() -> Result {
        assert!(translate(&module("\tmov.b64 %rd1,table;"))?.contains("table[2] = {1,2};"));
        Ok(())
    }

    #[test]
    fn what_cannot_be_translated_is_named() {
        for (body, cause) in [
            (&*call("malloc"), "`malloc`"),
            (&call("devalloc_c_f"), "recurses"),
            ("\tmov.b64 %rd1,site;", "`site`"),
            ("\tmov.b64 %rd1,sync;", "`sync`"),
        ] {
            let error = translate(&module(body)).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
