//! The value of an expression. The assembler works it out, from a few lines that define just its names.

use std::fmt::Write;

use addend_assembler::index::NameKind;
use addend_linker_core::graph::Definition;
use addend_syntax::{MemoryFiles, SourceFile};

use super::names::Source;
use super::{Context, tree};
use crate::Role;

const MAX_NAMES: usize = 64;

pub(super) fn evaluate(context: &Context, expression: &str) -> Option<i64> {
    let names = context.names();
    let mut pending: Vec<String> = vec![expression.to_owned()];
    let (mut text, mut seen) = (String::new(), Vec::new());
    let mut labels = Vec::new();
    while let Some(source) = pending.pop() {
        for (_, word) in
            tree::words(source.as_bytes()).filter(|(_, word)| !word.starts_with(|c: char| c.is_ascii_digit()))
        {
            let mut named =
                names.entities.iter().filter(|it| it.text == word && it.kind != crate::Kind::Parameter);
            let Some(entity) = named.next().filter(|_| !seen.contains(&word.to_owned())) else { continue };
            seen.push(word.to_owned());
            // A name that is given several values has no one value here.
            let definitions =
                entity.definition.map(|span| names.occurrences(span.into())).unwrap_or_default();
            if named.next().is_some()
                || seen.len() > MAX_NAMES
                || definitions.iter().filter(|it| it.role == Role::Definition).count() > 1
            {
                return None;
            }
            match entity.source {
                Source::Define(id) => {
                    let definition = &context.assembly.preprocessed.as_ref()?.macros[id as usize];
                    let parameters = definition.parameters.as_ref().map(|it| format!("({})", it.join(",")));
                    writeln!(text, "#define {word}{} {}", parameters.unwrap_or_default(), definition.body)
                        .ok()?;
                    pending.push(definition.body.clone());
                }
                Source::Assembler(id) => {
                    let name = &context.assembly.index.names[id as usize];
                    match (
                        &name.kind,
                        name.symbol.map(|symbol| context.assembly.object.symbol(symbol).definition),
                    ) {
                        (NameKind::Constant(Some(value)), _) => {
                            writeln!(text, ".set {word}, {value}").ok()?
                        }
                        (_, Some(Definition::InBlock { block, offset })) => {
                            labels.push((word.to_owned(), block, offset))
                        }
                        _ => return None,
                    }
                }
                Source::DefineParameter => {}
            }
        }
    }
    // Labels keep their distances, so `end - start` is a number and `end` alone is not.
    for (name, block, offset) in labels {
        writeln!(text, ".section .bss.{0}\n.set {name}, .bss.{0} + {offset}", block.0).ok()?;
    }
    let source = SourceFile::new("<value>.S", format!("{text}.set \"<value>\", {expression}\n"));
    let options = addend_isa::Options::for_target(context.assembly.object.target.clone());
    let object = addend_assembler::assemble(source, &options, &MemoryFiles::default());
    let symbol = object.object.symbols.iter().find(|symbol| symbol.name == "<value>");
    let uses_place = tree::words(expression.as_bytes()).any(|(_, word)| word == ".");
    match symbol.filter(|_| object.diagnostics.is_empty() && !uses_place)?.definition {
        Definition::Absolute(value) => Some(value as i64),
        _ => None,
    }
}
