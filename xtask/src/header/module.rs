//! The functions and variables of a module, in the layout that LLVM gives them.

use std::collections::BTreeMap;

use super::parameters::Parameter;
use super::words::words;
use crate::Result;

pub struct Module<'a> {
    pub functions: BTreeMap<&'a str, Function<'a>>,
    /// The line that declares each.
    pub variables: BTreeMap<&'a str, &'a str>,
}

pub struct Function<'a> {
    pub result: Option<Parameter>,
    pub parameters: Vec<Parameter>,
    /// The lines between its braces, trimmed.
    pub body: Vec<&'a str>,
}

pub struct Call<'a> {
    pub result: Option<&'a str>,
    pub callee: &'a str,
    pub arguments: Vec<&'a str>,
}

impl<'a> Call<'a> {
    /// From a line such as `call.uni (retval0),f,(param0,param1);`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let operands = line.strip_prefix("call.uni ").or(line.strip_prefix("call "))?;
        let mut words = words(operands);
        let result = if operands.starts_with('(') { words.next() } else { None };
        Some(Self { result, callee: words.next()?, arguments: words.collect() })
    }
}

impl<'a> Function<'a> {
    pub fn callees(&self) -> impl Iterator<Item = &'a str> {
        self.body.iter().filter_map(|line| Some(Call::parse(line)?.callee))
    }
}

impl<'a> Module<'a> {
    pub fn parse(ptx: &'a str) -> Result<Self> {
        let (mut functions, mut variables) = (BTreeMap::new(), BTreeMap::new());
        let mut rest = ptx;
        while let Some((line, after)) = rest.split_once('\n') {
            let is = |directive| words(line).any(|word| word == directive);
            let head = &rest[..rest.find([';', '{']).unwrap_or(0)];
            if (is(".func") || is(".entry")) && rest[head.len()..].starts_with('{') {
                let (body, after) = braced(&rest[head.len()..]).ok_or("a function has no end")?;
                if is(".func") {
                    let name = words(line).last().ok_or("a function has no name")?;
                    let (before, after) =
                        head.split_once(&format!(" {name}(")).ok_or("a function has no parameters")?;
                    let list =
                        |text: &str| text.split(".param").skip(1).map(Parameter::parse).collect::<Result<Vec<_>>>();
                    let body = body.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
                    functions.insert(name, Function { result: list(before)?.pop(), parameters: list(after)?, body });
                }
                rest = after;
                continue;
            }
            if is(".global") || is(".const") || is(".shared") {
                variables.extend(words(line).find(|word| word.starts_with(is_initial)).map(|name| (name, line)));
            }
            rest = after;
        }
        Ok(Self { functions, variables })
    }

    pub fn descriptor_bytes(&self) -> Result<u64> {
        self.last_number("devalloc_heap")
    }

    pub fn stamp(&self) -> Result<u64> {
        self.last_number("devalloc_layout")
    }

    fn last_number(&self, variable: &str) -> Result<u64> {
        let number = self.variables.get(variable).and_then(|line| words(line).last()?.parse().ok());
        Ok(number.ok_or(format!("`{variable}` is missing"))?)
    }
}

fn is_initial(c: char) -> bool {
    c.is_ascii_alphabetic() || "_$".contains(c)
}

/// What is between the brace that starts `text` and its partner, and what follows.
fn braced(text: &str) -> Option<(&str, &str)> {
    let mut depth = 0;
    let end = text.bytes().position(|byte| {
        depth += i32::from(byte == b'{') - i32::from(byte == b'}');
        depth == 0
    })?;
    Some((&text[1..end], &text[end + 1..]))
}
