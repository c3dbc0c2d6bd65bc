//! From a file to its modules and diagnostics, afresh or by reusing the result before an edit.

use std::ops::Range;
use std::sync::Arc;

use addend_syntax::{Diagnostic, SourceFile, Span};
use rayon::prelude::*;
use smol_str::SmolStr;

use crate::compiler_test::{is_split, parts};
use crate::model::*;
use crate::read::lexer::closing_brace;
use crate::read::{read_body, read_top_level};
use crate::suggestions::Suggestions;
use crate::{codes, object, refactor, verify};

/// Below this, starting threads costs more than they save.
const PARALLEL_SIZE: usize = 256 << 10;

/// A fix searches its function, so only the first few problems of each get one.
const MAX_FIXES: usize = 50;

/// One `.ll` file, read and verified.
#[derive(Clone, Debug, PartialEq)]
pub struct Analysis {
    /// One, unless the file is a `split-file` test or bitcode.
    pub modules: Vec<Module>,
    /// In the order of the text.
    pub diagnostics: Vec<Diagnostic>,
}

pub fn analyze(file: SourceFile) -> Analysis {
    if file.text.starts_with(b"BC\xc0\xde") || file.text.starts_with(b"\xde\xc0\x17\x0b") {
        let message = format!("this is bitcode, not text: convert it with `llvm-dis {}`", file.id.name());
        let error = Diagnostic::error(codes::BITCODE, Span::new(file.id, 0..0), message);
        return Analysis { modules: Vec::new(), diagnostics: vec![error] };
    }
    Analysis::of(parts(&file).into_iter().map(|(name, range)| read_module(&file, name, range)).collect())
}

impl Analysis {
    /// The same as [`analyze`]. Where the change lies inside one function body, only that is read again.
    pub fn update(&self, file: SourceFile) -> Analysis {
        let reused = match &self.modules[..] {
            [module] if !is_split(&file.text) && module.part.is_none() => reread_body(module, &file),
            _ => None,
        };
        reused.map_or_else(|| analyze(file), |module| Analysis::of(vec![module]))
    }

    /// The module whose text holds `offset`.
    pub fn module_at(&self, offset: u32) -> Option<&Module> {
        self.modules.iter().rfind(|module| module.range.start <= offset && offset <= module.range.end)
    }

    fn of(modules: Vec<Module>) -> Analysis {
        let (mut diagnostics, mut suggestions) = (Vec::new(), Suggestions::default());
        let views = modules.iter().flat_map(|module| {
            let has_records = module.bodies.iter().any(|(body, _)| !body.records.is_empty());
            module.views().map(move |view| (view, verify::across_bodies(view, has_records)))
        });
        for (view, across) in views {
            for (index, problem) in view.pool().problems.iter().chain(&across).enumerate() {
                let mut diagnostic = view.diagnostic(&suggestions.add_to(problem, view.module));
                if problem.code == codes::UNDEFINED && index < MAX_FIXES {
                    diagnostic.fixes.extend(refactor::declare(view, problem.at));
                }
                if problem.code == codes::SYNTAX {
                    diagnostic.blame_lookalike(&view.module.file.text, &[";", "/*"]);
                }
                diagnostics.push(diagnostic);
            }
        }
        let assembled = modules
            .iter()
            .filter_map(|module| object::assemble(module, &module.target()?, object::Purpose::Check));
        diagnostics.extend(assembled.flat_map(|found| found.diagnostics));
        diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        diagnostics.dedup();
        Analysis { modules, diagnostics }
    }
}

fn read_module(file: &SourceFile, part: Option<SmolStr>, range: Range<u32>) -> Module {
    let (mut top, ranges) = read_top_level(&file.text[..range.end as usize], range.start);
    top.follow_aliases();
    let body =
        |(index, range): (usize, Range<u32>)| (checked_body(&file.text, range.clone(), &top, index), range);
    let (mut problems, bodies) = match range.len() < PARALLEL_SIZE {
        true => (verify::top_level(&top), ranges.into_iter().enumerate().map(body).collect()),
        false => {
            rayon::join(|| verify::top_level(&top), || ranges.into_par_iter().enumerate().map(body).collect())
        }
    };
    top.pool.problems.append(&mut problems);
    top.pool.note_global_uses();
    Module { file: file.clone(), part, range, top: Arc::new(top), bodies }
}

pub(crate) fn checked_body(text: &[u8], range: Range<u32>, top: &TopLevel, index: usize) -> Arc<Body> {
    let global = &top[top.definitions[index].0];
    let function = global.function().expect("only a function has a body");
    let mut body = read_body(text, range, top, function);
    let mut problems = verify::body(top, global, function, &body);
    body.pool.problems.append(&mut problems);
    body.pool.note_global_uses();
    Arc::new(body)
}

/// `old` with one body replaced, if the new text differs only between that body's braces.
fn reread_body(old: &Module, file: &SourceFile) -> Option<Module> {
    let (before, after) = (&old.file.text[..], &file.text[..]);
    let same = common_prefix(before, after);
    if same == before.len() && same == after.len() {
        return Some(Module { file: file.clone(), ..old.clone() });
    }
    let index = old.bodies.partition_point(|(_, range)| (range.start as usize) < same).checked_sub(1)?;
    let (start, old_end) = (old.bodies[index].1.start, old.bodies[index].1.end as usize);
    let new_end = closing_brace(after, start as usize).ok()?;
    if closing_brace(before, start as usize) != Ok(old_end) || before[old_end..] != after[new_end..] {
        return None;
    }
    // After a syntax error, the search for a quote or a brace may have gone on into this body.
    let is_malformed = |pool: &Pool| pool.problems.iter().any(|problem| problem.code == codes::SYNTAX);
    if is_malformed(&old.pool) || old.bodies[..index].iter().any(|(body, _)| body.is_unclosed) {
        return None;
    }
    let moved = |offset: u32| (offset as usize + new_end - old_end) as u32;
    let mut module =
        Module { file: file.clone(), range: old.range.start..moved(old.range.end), ..old.clone() };
    let range = start..new_end as u32;
    module.bodies[index] = (checked_body(after, range.clone(), &old.top, index), range);
    for (_, range) in &mut module.bodies[index + 1..] {
        *range = moved(range.start)..moved(range.end);
    }
    Some(module)
}

fn common_prefix(first: &[u8], second: &[u8]) -> usize {
    const CHUNK: usize = 1024;
    let whole =
        first.chunks_exact(CHUNK).zip(second.chunks_exact(CHUNK)).take_while(|(a, b)| a == b).count() * CHUNK;
    whole + first[whole..].iter().zip(&second[whole..]).take_while(|(a, b)| a == b).count()
}
