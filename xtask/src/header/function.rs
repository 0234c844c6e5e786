//! A function of PTX as one of C++.
//!
//! Branches cross the `asm` statements unknown to the compiler. That is sound because it has no value of its own to
//! carry from one to another: each variable is set just before its one use, with no label between.

use std::collections::HashMap;
use std::mem;

use super::module::{Call, Function, Module};
use super::names::Names;
use super::parameters::{self, Parameter};
use crate::Result;

const EXPORT: &str = "devalloc_c_";

/// Defines the functions that the crate exports, each after all that it calls.
pub fn define_exports(module: &Module) -> Result<String> {
    let mut definitions = Definitions { module, names: HashMap::new(), open: Vec::new(), text: String::new() };
    for symbol in module.functions.keys().filter(|symbol| symbol.starts_with(EXPORT)) {
        definitions.define(symbol)?;
    }
    Ok(definitions.text)
}

struct Definitions<'a> {
    module: &'a Module<'a>,
    /// The name in C++ of each that is done.
    names: HashMap<&'a str, String>,
    /// Those that wait for their callees.
    open: Vec<&'a str>,
    text: String,
}

impl<'a> Definitions<'a> {
    fn find(&self, symbol: &str) -> Result<&'a Function<'a>> {
        Ok(self
            .module
            .functions
            .get(symbol)
            .ok_or(format!("`{symbol}` is called, and is no function of the module"))?)
    }

    fn define(&mut self, symbol: &'a str) -> Result<String> {
        if let Some(name) = self.names.get(symbol) {
            return Ok(name.clone());
        }
        if self.open.contains(&symbol) {
            return Err(format!("`{symbol}` recurses").into());
        }
        self.open.push(symbol);
        let (function, export) = (self.find(symbol)?, symbol.strip_prefix(EXPORT));
        let mut body = Body::default();
        body.cpp(export.map_or("", |_| "    keep_variables();\n"));
        let (parameters, result) = body.open(function);
        let mut list = Vec::new();
        for (index, parameter) in parameters.iter().enumerate() {
            list.push(format!("{} p{index}", parameter.cpp_type()));
            body.cpp(&parameter.set(&format!("p{index}")));
        }
        body.translate(self, function, export.is_some())?;
        // Without a result, there is no other statement to say that memory changes.
        let end = result.as_ref().map(|result| result.get("result") + "    return result;\n");
        body.cpp(&end.unwrap_or("    asm volatile(\"\" : : : \"memory\");\n".into()));

        let name = export.map_or(format!("f{}", self.names.len()), String::from);
        let (result, list) = (result.map_or("void".into(), |result| result.cpp_type()), list.join(", "));
        self.text +=
            &format!("// {symbol}\nstatic __device__ __noinline__ {result} {name}({list}) {{\n{}}}\n\n", body.text);
        self.open.pop();
        self.names.insert(symbol, name.clone());
        Ok(name)
    }
}

#[derive(Default)]
struct Body {
    text: String,
    /// The lines of the next `asm` statement.
    pending: String,
    /// How many functions of PTX have gone into it. The names of each start with its number, so that none is the
    /// compiler's own. Braces would not do: a debugger's labels between the statements must be seen from outside.
    copies: usize,
}

impl Body {
    fn ptx(&mut self, line: &str) {
        self.pending += &format!("\n\"{}\\n\"", line.replace('"', "\\\""));
    }

    fn cpp(&mut self, code: &str) {
        if !self.pending.is_empty() {
            // Without operands, a `%` is only itself.
            self.text += &format!("    asm volatile({});\n", mem::take(&mut self.pending));
        }
        self.text += code;
    }

    /// Starts a copy of `function`. Declares and returns its parameters and its result.
    fn open(&mut self, function: &Function) -> (Vec<Parameter>, Option<Parameter>) {
        self.copies += 1;
        let copy = self.copies;
        let parameters: Vec<_> =
            function.parameters.iter().enumerate().map(|(index, it)| it.named(format!("_{copy}in{index}"))).collect();
        let result = function.result.as_ref().map(|result| result.named(format!("_{copy}out")));
        parameters.iter().chain(&result).for_each(|parameter| self.ptx(&parameter.declaration()));
        (parameters, result)
    }

    /// Writes the body of the function that was opened last.
    ///
    /// In Rust an export is inlined into its kernel, and a call more would cost registers. So it `absorbs` its callees
    /// instead, but for those that call nothing.
    fn translate<'a>(&mut self, all: &mut Definitions<'a>, function: &Function<'a>, absorbs: bool) -> Result {
        let mut names = Names::new(self.copies, function);
        for variable in names.take_variables(all.module, function)? {
            self.ptx(&names.apply(variable));
        }
        let (mut lines, mut in_call) = (function.body.iter().copied().peekable(), false);
        while let Some(line) = lines.next() {
            if line == "{" && lines.peek().is_some_and(|next| next.starts_with(".param") || Call::parse(next).is_some())
            {
                (names.calls, in_call) = (names.calls + 1, true);
            } else if line == "}" && in_call {
                in_call = false;
            } else if let Some(declaration) = line.strip_prefix(".param") {
                let parameter = Parameter::parse(declaration)?;
                let name = format!("_{}call{}{}", names.copy, names.calls, parameter.name);
                self.ptx(&parameter.named(name.clone()).declaration());
                names.renamed.insert(parameter.name, name);
            } else if line.starts_with("ld.param") || line.starts_with("st.param") {
                let access = parameters::access(&names.rename(line)).ok_or(format!("`{line}` has an unknown form"))?;
                self.ptx(&names.apply(&access));
            } else if let Some(call) = Call::parse(line) {
                self.call(all, &names, &call, absorbs)?;
            } else if let Some(guard) = line.strip_suffix("ret;") {
                self.ptx(&format!("{}bra _{}end;", names.apply(guard), names.copy));
            } else {
                self.ptx(&names.apply(line));
            }
        }
        self.ptx(&format!("_{}end:", names.copy));
        Ok(())
    }

    fn call<'a>(&mut self, all: &mut Definitions<'a>, names: &Names, call: &Call<'a>, absorbs: bool) -> Result {
        let callee = all.find(call.callee)?;
        let ours = |theirs: &Parameter, name: &str| theirs.named(names.rename(name));
        let arguments: Vec<_> =
            callee.parameters.iter().zip(&call.arguments).map(|(it, name)| ours(it, name)).collect();
        let result = callee.result.as_ref().zip(call.result).map(|(it, name)| ours(it, name));

        if absorbs && callee.callees().next().is_some() {
            let (parameters, returned) = self.open(callee);
            parameters.iter().zip(&arguments).for_each(|(to, from)| self.ptx(&to.copy_from(&from.name)));
            self.translate(all, callee, false)?;
            result.iter().zip(returned).for_each(|(to, from)| self.ptx(&to.copy_from(&from.name)));
            return Ok(());
        }
        arguments.iter().for_each(|argument| self.cpp(&argument.get(&format!("v{}", argument.name))));
        let list: Vec<_> = arguments.iter().map(|argument| format!("v{}", argument.name)).collect();
        let call = format!("{}({})", all.define(call.callee)?, list.join(", "));
        self.cpp(&result.map_or(format!("    {call};\n"), |result| {
            let variable = format!("v{}", result.name);
            format!("    const auto {variable} = {call};\n{}", result.set(&variable))
        }));
        Ok(())
    }
}
