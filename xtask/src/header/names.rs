//! The names in one copy of a function, which must differ from those of every other copy and from the compiler's.

use std::collections::{BTreeSet, HashMap};

use super::module::{Call, Function, Module};
use super::words::{replace_words, words};
use crate::Result;

pub struct Names {
    /// The number of the copy, with which its names start.
    pub copy: usize,
    /// How many calls it has made so far.
    pub calls: usize,
    /// Parameters, results and variables.
    pub renamed: HashMap<String, String>,
    /// The registers that it declares, without their numbers. Any other is the GPU's, such as `%tid`.
    registers: BTreeSet<String>,
}

impl Names {
    pub fn new(copy: usize, function: &Function) -> Self {
        let parameters = function.parameters.iter().enumerate().map(|(index, it)| (it, format!("_{copy}in{index}")));
        let result = function.result.iter().map(|it| (it, format!("_{copy}out")));
        let declarations = function.body.iter().filter(|line| line.starts_with(".reg"));
        let registers = declarations.flat_map(|line| words(line)).filter(|word| word.starts_with('%'));
        let renamed = parameters.chain(result).map(|(it, name)| (it.name.clone(), name)).collect();
        Self { copy, calls: 0, renamed, registers: registers.map(String::from).collect() }
    }

    /// The declarations of the tables that it reads, of which it gets its own copies.
    pub fn take_variables<'a>(&mut self, module: &Module<'a>, function: &Function) -> Result<Vec<&'a str>> {
        let lines = function.body.iter().filter(|line| Call::parse(line).is_none());
        let mut declarations = Vec::new();
        for word in lines.flat_map(|line| words(line)).filter(|word| *word != "devalloc_heap").collect::<BTreeSet<_>>()
        {
            match module.variables.get(word) {
                Some(line) if line.starts_with(".global") && line.contains("= {") && !line.contains('(') => {
                    self.renamed.insert(word.into(), format!("_{}{}", self.copy, word.replace('$', "_")));
                    declarations.push(*line);
                }
                None if !module.functions.contains_key(word) => {}
                _ => return Err(format!("the address of `{word}` is taken, and that is no table of numbers").into()),
            }
        }
        Ok(declarations)
    }

    pub fn rename(&self, line: &str) -> String {
        replace_words(line, |word| self.renamed.get(word).cloned())
    }

    /// Renames registers, labels and the stack too.
    pub fn apply(&self, line: &str) -> String {
        replace_words(&self.rename(line), |word| {
            let is_ours = word.starts_with('$')
                || word.starts_with("__local_depot")
                || self.registers.contains(word.trim_end_matches(|c: char| c.is_ascii_digit()));
            is_ours.then(|| format!("_{}{}", self.copy, word.trim_start_matches(['%', '$'])))
        })
    }
}
