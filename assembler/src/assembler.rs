//! The state of one file's assembly. Each other module adds the methods of its own subject.

use std::sync::atomic::AtomicBool;

use addend_isa::{Features, Format, Mode, Options, Target};
use addend_syntax::{FileId, Files, Loc, Severity, SourceMap};
use smol_str::SmolStr;

use crate::aliases::Aliases;
use crate::directives::Directives;
use crate::directives::symbol::Version;
use crate::dwarf::frame::Frames;
use crate::dwarf::line::Lines;
use crate::expression::{Expr, Node};
use crate::incremental::History;
use crate::index::Index;
use crate::instruction::{Deferred, Encoders, Memo};
use crate::labels::NumericLabels;
use crate::macros::Macros;
use crate::macros::condition::Conditions;
use crate::prefix::Prefix;
use crate::problem::{Problem, Result};
use crate::sections::{Position, Sections};
use crate::symbols::{Sym, Symbols};
use crate::text::Dialect;
use crate::{arm, codes, coff, limits};

pub struct Assembler<'a> {
    pub options: &'a Options,
    pub files: &'a dyn Files,
    pub cancel: &'a AtomicBool,
    pub target: Target,
    pub format: Format,
    pub dialect: Dialect,
    pub directives: Directives,
    pub encoders: Encoders,
    pub memo: Memo,

    // How the next statement is read.
    pub environment: Environment,
    pub aliases: Aliases,
    pub macros: Macros,
    pub conditions: Conditions,
    pub numeric_labels: NumericLabels,
    pub including: Vec<FileId>,
    /// How many macros, repeats and includes are running.
    pub depth: usize,
    pub stop: Option<Stop>,
    /// What has been used of the limits on expansion and on filling.
    pub expanded: u64,
    pub filled: u64,

    // What the statements so far have made.
    pub sources: SourceMap,
    pub sections: Sections,
    pub symbols: Symbols,
    pub nodes: Vec<Node>,
    pub deferred: Vec<Deferred>,
    pub sizes: Vec<(Sym, Expr, Loc)>,
    pub weak_targets: Vec<Sym>,
    pub versions: Vec<Version>,
    pub assertions: Vec<(Expr, Severity, Loc)>,
    pub source_names: Vec<SmolStr>,
    pub frames: Frames,
    pub lines: Lines,
    pub own_lines: Vec<(Position, Loc)>,
    pub prefix: Option<Prefix>,
    pub arm: arm::State,
    pub coff: coff::State,
    pub problems: Vec<Problem>,

    /// Only kept for the editor.
    pub index: Option<Index>,
    /// Only kept for a file that is being edited.
    pub history: Option<Box<History>>,
    /// The symbols that this statement may have used. They reach the index when it ends.
    pub mentions: Vec<(Sym, Loc)>,
}

/// What decides how an instruction is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Environment {
    pub mode: Mode,
    pub features: Features,
}

/// Why no more statements are read for now.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// `.exitm`: up to the innermost macro or repeat.
    ExitMacro,
    /// After a runaway expansion: up to the file's own text.
    Unwind,
    /// `.end`.
    End,
    /// A limit or the caller ended the work, so what is missing from the file is no error.
    Abandon,
}

impl<'a> Assembler<'a> {
    pub fn new(
        sources: SourceMap,
        options: &'a Options,
        files: &'a dyn Files,
        cancel: &'a AtomicBool,
    ) -> Assembler<'a> {
        let target = options.target.clone();
        let temporary_prefix: &[u8] = if target.format() == Format::MachO { b"L" } else { b".L" };
        Assembler {
            options,
            files,
            cancel,
            format: target.format(),
            dialect: Dialect::of(&target),
            directives: Directives::of(&target),
            target,
            encoders: Encoders::default(),
            memo: Memo::default(),
            environment: Environment { mode: options.start_mode(), features: Features::ALL },
            aliases: Aliases::default(),
            macros: Macros::default(),
            conditions: Conditions::default(),
            numeric_labels: NumericLabels::default(),
            including: Vec::new(),
            depth: 0,
            stop: None,
            expanded: 0,
            filled: 0,
            symbols: Symbols::new(temporary_prefix, (sources.root().text.len() / 256).min(1 << 17)),
            sources,
            sections: Sections::default(),
            nodes: Vec::new(),
            deferred: Vec::new(),
            sizes: Vec::new(),
            weak_targets: Vec::new(),
            versions: Vec::new(),
            assertions: Vec::new(),
            source_names: Vec::new(),
            frames: Frames::default(),
            lines: Lines::default(),
            own_lines: Vec::new(),
            prefix: None,
            arm: arm::State::default(),
            coff: coff::State::default(),
            problems: Vec::new(),
            index: None,
            history: None,
            mentions: Vec::new(),
        }
    }

    #[cold]
    pub fn report(&mut self, problem: Problem) {
        if self.problems.len() < limits::PROBLEMS {
            self.problems.push(problem);
        } else if problem.is_error() {
            // The file must not pass for correct because warnings took all the room.
            self.problems[limits::PROBLEMS - 1] = problem;
        }
    }

    #[inline]
    pub fn report_any(&mut self, outcome: Result) {
        if let Err(problem) = outcome {
            self.report(problem);
        }
    }

    pub fn warn_any(&mut self, outcome: Result) {
        self.report_any(outcome.map_err(|problem| problem.with_severity(Severity::Warning)));
    }

    /// Counts `bytes` against the limit on expansion.
    pub fn spend(&mut self, bytes: u64, loc: Loc) -> Result {
        if bytes <= limits::EXPANDED_BYTES - self.expanded {
            self.expanded += bytes;
            return Ok(());
        }
        // Once most of the allowance is gone, each later macro call would only fail in its turn.
        self.stop =
            Some(if self.expanded > limits::EXPANDED_BYTES / 2 { Stop::Abandon } else { Stop::Unwind });
        let message =
            format!("this expands past the limit of {} MiB for a file", limits::EXPANDED_BYTES >> 20);
        Err(Problem::error(codes::LIMIT, loc, message))
    }
}
