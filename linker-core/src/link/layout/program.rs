//! Joins the user's scripts, and the default one if they lay nothing out, into one list of statements.

use std::sync::LazyLock;

use addend_isa::Options;
use addend_syntax::{Diagnostic, FileId, MemoryFiles, SourceFile};

use crate::codes;
use crate::options::LinkOptions;
use crate::script::ast::Statement;
use crate::script::{Script, Word};

const DEFAULT_NAME: &str = "<default script>";
const ELF: &str = include_str!("default.ld");
const WINDOWS: &str = include_str!("windows.ld");

pub(crate) fn default_script_file() -> FileId {
    FileId::new(DEFAULT_NAME)
}

/// It is parsed once, on first use.
pub(crate) fn default_script(options: &LinkOptions) -> &'static Script {
    fn parse(text: &'static str) -> Script {
        Script::parse(SourceFile::new(DEFAULT_NAME, text), &Options::default(), &MemoryFiles::default())
    }
    static FOR_ELF: LazyLock<Script> = LazyLock::new(|| parse(ELF));
    static FOR_WINDOWS: LazyLock<Script> = LazyLock::new(|| parse(WINDOWS));
    static FOR_DESCRIBED: LazyLock<Script> = LazyLock::new(|| parse(include_str!("described.ld")));
    match options.target.custom() {
        Some(_) => &FOR_DESCRIBED,
        None if options.is_windows() => &FOR_WINDOWS,
        None => &FOR_ELF,
    }
}

pub(crate) struct Program<'a> {
    /// The user's.
    pub scripts: Vec<&'a Script>,
    pub statements: Vec<&'a Statement>,
    /// Whether the default script gives the layout.
    pub is_default: bool,
}

impl<'a> Program<'a> {
    pub fn new(options: &'a LinkOptions, found: &mut Vec<Diagnostic>) -> Program<'a> {
        let scripts: Vec<&Script> = options.scripts.iter().map(|script| &**script).collect();
        let is_default = !scripts.iter().any(|script| script.lays_out());
        let all = scripts.iter().copied().chain(is_default.then(|| default_script(options)));
        let mut statements: Vec<&Statement> = all.flat_map(|script| &script.commands.statements).collect();
        // An insertion goes after those that came before it at the same place.
        let (after, before): (Vec<_>, Vec<_>) = scripts
            .iter()
            .flat_map(|script| &script.commands.insertions)
            .partition(|insertion| insertion.after);
        let mut pending: Vec<_> = after.into_iter().rev().chain(before).collect();
        while !pending.is_empty() {
            let count = pending.len();
            pending.retain(|insertion| {
                let is_anchor = |statement: &&Statement| match statement {
                    Statement::Section(section) => section.name.text == insertion.anchor.text,
                    _ => false,
                };
                let Some(at) = statements.iter().position(is_anchor) else { return true };
                let at = at + usize::from(insertion.after);
                statements.splice(at..at, &insertion.statements);
                false
            });
            if pending.len() == count {
                for Word { text, span } in pending.drain(..).map(|insertion| &insertion.anchor) {
                    found.push(Diagnostic::error(
                        codes::SCRIPT_LAYOUT,
                        *span,
                        format!("there is no output section `{text}` to insert at"),
                    ));
                }
            }
        }
        Program { scripts, statements, is_default }
    }

    pub fn walk(&self, visit: &mut impl FnMut(&'a Statement)) {
        self.statements.iter().for_each(|statement| statement.walk(visit));
    }

    pub fn entry(&self) -> Option<&'a Word> {
        self.scripts.iter().rev().find_map(|script| script.entry())
    }
}
