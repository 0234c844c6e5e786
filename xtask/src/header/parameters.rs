//! Parameters and results. In the header each is a row of 32-bit registers, which C++ can fill and read.

use super::words::words;
use crate::Result;

#[derive(Clone)]
pub struct Parameter {
    pub name: String,
    words: usize,
}

impl Parameter {
    /// From what follows `.param`, such as `.b64 x` or `.align 4 .b8 x[12]`.
    pub fn parse(declaration: &str) -> Result<Self> {
        let parse = || {
            let mut words = words(declaration);
            let bits: usize = words.find_map(|word| word.strip_prefix('.')?.get(1..)?.parse().ok())?;
            let name = words.find(|word| !word.starts_with(|c: char| c == '.' || c.is_ascii_digit()))?.into();
            let count = words.next().and_then(|count| count.parse().ok()).unwrap_or(1);
            Some(Self { name, words: (bits * count).div_ceil(32) })
        };
        Ok(parse().ok_or(format!("the parameter `{declaration}` has an unknown form"))?)
    }

    pub fn named(&self, name: String) -> Self {
        Self { name, words: self.words }
    }

    pub fn declaration(&self) -> String {
        format!(".reg .b32 {}_<{}>;", self.name, self.words)
    }

    pub fn cpp_type(&self) -> String {
        match self.words {
            1 => "unsigned".into(),
            2 => "u64".into(),
            count => format!("words<{count}>"),
        }
    }

    /// PTX that gives it the value of another.
    pub fn copy_from(&self, other: &str) -> String {
        (0..self.words).map(|word| format!("mov.b32 {}_{word},{other}_{word};", self.name)).collect()
    }

    /// C++ that gives it the value of a variable.
    pub fn set(&self, variable: &str) -> String {
        self.statements(variable, |ours, kind, theirs| format!("{ours},%0;\" : : \"{kind}\"({theirs})"))
    }

    /// C++ that defines a variable with its value.
    pub fn get(&self, variable: &str) -> String {
        let get = self.statements(variable, |ours, kind, theirs| format!("%0,{ours};\" : \"={kind}\"({theirs}) :"));
        format!("    {} {variable};\n{get}", self.cpp_type())
    }

    /// The clobber tells the compiler that the function around these reads and writes memory.
    fn statements(&self, variable: &str, operands: impl Fn(String, char, String) -> String) -> String {
        let name = &self.name;
        let statement = |bits, operands| format!("    asm volatile(\"mov.b{bits} {operands} : \"memory\");\n");
        let word = |index, theirs| statement(32, operands(format!("{name}_{index}"), 'r', theirs));
        match self.words {
            1 => word(0, variable.into()),
            2 => statement(64, operands(format!("{{{name}_0,{name}_1}}"), 'l', variable.into())),
            count => (0..count).map(|index| word(index, format!("{variable}.at[{index}]"))).collect(),
        }
    }
}

/// The same as an `ld.param` or `st.param`, on the registers. `None` if it has an unknown form.
pub fn access(line: &str) -> Option<String> {
    let (opcode, operands) = line.split_once(' ')?;
    let (before, rest) = operands.split_once('[')?;
    let (place, after) = rest.split_once(']')?;
    let (name, offset) = place.split_once('+').unwrap_or((place, "0"));
    let (kind, bits) = opcode.rsplit_once('.')?.1.split_at_checked(1)?;
    let (offset, bits, sign) =
        (offset.parse::<usize>().ok()?, bits.parse::<usize>().ok()?, if kind == "s" { 's' } else { 'u' });
    let is_load = opcode.starts_with("ld");

    let values =
        if is_load { before } else { after }.split([',', '{', '}', ';', ' ']).filter(|value| !value.is_empty());
    let mut code = String::new();
    for (index, value) in values.enumerate().filter(|(_, value)| *value != "_") {
        let start = 8 * offset + index * bits;
        let (word, shift) = (format!("{name}_{}", start / 32), start % 32);
        let pair = format!("{{{word},{name}_{}}}", start / 32 + 1);
        // A register may be wider than the access. A number is as wide as it needs to be.
        let width = [("%rd", 64), ("%rs", 16), ("%r", 32)].iter().find(|(prefix, _)| value.starts_with(prefix));
        let width = width.map_or(32, |(_, width)| *width);
        let narrowed = if width == 32 { format!("mov.b32 t,{value};") } else { format!("cvt.u32.u{width} t,{value};") };
        code += &match (is_load, bits) {
            (true, 64) => format!("mov.b64 {value},{pair};"),
            (true, 32) if width == 32 => format!("mov.b32 {value},{word};"),
            (true, _) => {
                format!("{{.reg .b32 t;bfe.{sign}32 t,{word},{shift},{bits};cvt.{sign}{width}.{sign}32 {value},t;}}")
            }
            (false, 64) => format!("{{.reg .b64 t;mov.b64 t,{value};mov.b64 {pair},t;}}"),
            (false, 32) => narrowed.replace(" t,", &format!(" {word},")),
            (false, _) => format!("{{.reg .b32 t;{narrowed}bfi.b32 {word},t,{word},{shift},{bits};}}"),
        };
    }
    Some(code)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accesses_keep_their_widths_and_places() {
        for (line, expected) in [
            ("ld.param.b64 %rd1,[x+8];", "mov.b64 %rd1,{x_2,x_3};"),
            ("ld.param.v2.b32 {%r1,%r2},[x];", "mov.b32 %r1,x_0;mov.b32 %r2,x_1;"),
            ("ld.param.b8 %rs1,[x+5];", "{.reg .b32 t;bfe.u32 t,x_1,8,8;cvt.u16.u32 %rs1,t;}"),
            ("ld.param.s32 %rd1,[x];", "{.reg .b32 t;bfe.s32 t,x_0,0,32;cvt.s64.s32 %rd1,t;}"),
            ("st.param.b32 [x],%rd1;", "cvt.u32.u64 x_0,%rd1;"),
            ("st.param.v2.b32 [x],{-1,%r2};", "mov.b32 x_0,-1;mov.b32 x_1,%r2;"),
            ("st.param.b64 [x],0;", "{.reg .b64 t;mov.b64 t,0;mov.b64 {x_0,x_1},t;}"),
            ("st.param.b8 [x+2],%rs1;", "{.reg .b32 t;cvt.u32.u16 t,%rs1;bfi.b32 x_0,t,x_0,16,8;}"),
        ] {
            assert_eq!(access(line).as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_parameter_has_the_type_of_its_size() -> Result {
        for (declaration, expected) in [(".b32 x,", "unsigned"), (".b64 x)", "u64"), (".align 4 .b8 x[9]", "words<3>")]
        {
            assert_eq!(Parameter::parse(declaration)?.cpp_type(), expected);
        }
        Ok(())
    }
}
