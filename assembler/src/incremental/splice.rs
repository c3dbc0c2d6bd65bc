//! Reads one run again, and puts what it makes in the place of what it made.

use std::mem::take;
use std::ops::Range;

use addend_isa::Arch;
use addend_syntax::Loc;

use super::facts::{Fact, Retracted};
use super::history::{Change, Mark, Run};
use super::shift::Shift;
use super::{Draft, Text};
use crate::assembler::{Assembler, Environment};
use crate::expression::Expr;
use crate::fixup::Fixup;
use crate::symbols::Sym;
use crate::text::Reader;
use crate::{codes, limits};

/// Each edit leaves a few dead symbols behind, so after this many the file is read afresh.
const MOST_EDITS: u32 = 2000;

/// How many bytes two texts start with alike.
fn common_prefix(old: &[u8], new: &[u8]) -> usize {
    let blocks =
        old.chunks_exact(4096).zip(new.chunks_exact(4096)).take_while(|(old, new)| old == new).count() * 4096;
    blocks + old[blocks..].iter().zip(&new[blocks..]).take_while(|(old, new)| old == new).count()
}

fn splice<T>(whole: &mut Vec<T>, range: Range<u32>, part: Vec<T>) {
    whole.splice(range.start as usize..range.end as usize, part);
}

impl Draft {
    /// The run that holds every difference between the draft's text and `new`.
    fn edited_run(&self, new: &[u8]) -> Option<usize> {
        let (old, runs) = (&self.text.bytes[..], &self.history.runs);
        let same = common_prefix(old, new);
        // The statement before a run was ended by its first byte or two, so those have to stay.
        let first_free = |run: &Run| match run.text.start as usize {
            0 => 0,
            start => start + if matches!(old.get(start), Some(b'/' | b'%')) { 2 } else { 1 },
        };
        let last = runs.partition_point(|run| first_free(run) <= same);
        // New text may start as the statements after its run do, which hides where it really begins.
        (last.saturating_sub(2)..last).rev().find(|&index| {
            let (run, tail) = (&runs[index], &old[runs[index].text.end as usize..]);
            new.len() >= first_free(run) + tail.len() && new.ends_with(tail)
        })
    }
}

impl Assembler<'_> {
    /// Takes up the work of `draft` for the new `text`, and returns how many edits it now holds. After `None` the
    /// assembler is of no further use.
    pub fn resume(&mut self, draft: Draft, text: &Text) -> Option<u32> {
        let is_same_file =
            draft.made.sources.root().id == self.sources.root().id && draft.options == *self.options;
        if !is_same_file || draft.edits >= MOST_EDITS {
            return None;
        }
        let index = draft.edited_run(&text.bytes)?;
        let (run, mut sources) = (draft.history.runs[index].clone(), self.sources.clone());
        let is_next_to_run =
            draft.history.runs.get(index + 1).is_some_and(|it| it.text.start <= run.text.end);
        let growth = (text.bytes.len() as u32).wrapping_sub(draft.text.bytes.len() as u32);
        let mut shift = Shift::of_text(&draft.text, text, &run);
        debug_assert_eq!(text.expansions, text.base + text.bytes.len() as u32 + 1);
        let origin = draft.text.expansions;
        sources.adopt(&draft.made.sources, origin..origin + run.start.expanded, |loc| shift.loc(loc));
        self.restore_made(draft.made);
        let old_sources = std::mem::replace(&mut self.sources, sources);
        self.history.insert(draft.history).origin = text.expansions;

        let own_text = run.text.start as usize..run.text.end.wrapping_add(growth) as usize;
        let (symbols, outside) = (self.symbols.len(), self.isolate(index, &run, &shift)?);
        let statements = self.read_run(text, own_text, &run)?;
        let end = self.progress();
        shift.grow(&run, end);
        self.is_isolated(&outside, &run, &shift).then_some(())?;
        self.reunite(outside, &run, &shift, symbols)?;
        self.sources.adopt(&old_sources, origin + run.end.expanded..u32::MAX, |loc| shift.loc(loc));
        let history = self.history.as_mut()?;
        shift.history(history, index, growth);
        // The blanks between two runs belong to both.
        if let Some(before) = history.runs[..index].last_mut().filter(|it| it.text.end >= run.text.start) {
            before.text.end = statements.start;
        }
        if let Some(after) = history.runs.get_mut(index + 1).filter(|_| is_next_to_run) {
            after.text.start = statements.end;
        }
        history.replaying = None;
        // This comes last, since the caller takes each file that is asked for as one that the new text includes.
        let is_unchanged = |(path, file): &(std::path::PathBuf, _)| self.files.read(path).ok() == *file;
        history.reads.iter().all(is_unchanged).then_some(draft.edits + 1)
    }

    /// Makes the assembler as it was at the start of a run, as far as a plain statement can tell.
    fn isolate(&mut self, index: usize, run: &Run, shift: &Shift) -> Option<Outside> {
        let mut history = self.history.take()?;
        for change in &history.changes[..run.setting.changes as usize] {
            match change {
                Change::Alias(name, alias) => self.aliases.set(name, alias.clone()),
                Change::Macro(saved) => self.macros.restore(saved, shift),
                Change::Purge(name) => self.macros.remove(name),
            }
        }
        (history.replaying, history.is_spoiled) = (Some(index), false);
        let facts = take(&mut history.facts);
        let retracted = self.retract(&facts[run.start.facts as usize..run.end.facts as usize]);
        self.history = Some(history);
        let editor = self.index.as_mut()?;
        let state = editor.states[run.setting.states as usize - 1];
        // Of an Arm core only the last is kept.
        if self.target.arch == Arch::Arm && state.features != self.environment.features {
            return None;
        }
        let current = std::mem::replace(&mut self.sections.current, run.setting.stream);
        let stream = self.sections.stream();
        let outside = Outside {
            bytes: take(&mut stream.bytes),
            statements: take(&mut stream.statements),
            fixups: take(&mut stream.fixups),
            gaps: stream.gaps.split_off(run.setting.gaps as usize),
            len: std::mem::replace(&mut stream.len, run.start.offset),
            content: std::mem::replace(&mut stream.mode, run.content),
            occurrences: take(&mut editor.occurrences),
            expansions: take(&mut editor.expansions),
            sizes: take(&mut self.sizes),
            facts,
            retracted,
            problems: self.problems.split_off(run.start.problems as usize),
            environment: std::mem::replace(
                &mut self.environment,
                Environment { mode: state.mode, features: state.features },
            ),
            pending_row: self.lines.pending.take(),
            machine: self.machine_at_rest()?,
            current,
        };
        self.resume_machine(run.setting.machine);
        Some(outside)
    }

    /// Fails unless the text is plain statements of the run's kind, and ends where the next statement starts.
    /// Returns where the first of them starts and the last ends.
    fn read_run(&mut self, text: &Text, range: Range<usize>, run: &Run) -> Option<Range<u32>> {
        let (mut reader, mut buffer) = (Reader::new(&text.bytes, text.base, self.dialect), Vec::new());
        reader.at = range.start;
        let mut read: Option<Range<u32>> = None;
        loop {
            match reader.next_statement() {
                Some(statement) if statement.start < range.end => {
                    (!statement.is_label
                        || !self.environment.mode.isa().is_register(reader.word(&statement)))
                    .then_some(())?;
                    self.step_plainly(&mut reader, &statement, &mut buffer, &self.progress())?;
                    (self.sections.stream().mode == run.content).then_some(())?;
                    read = Some(read.map_or(statement.start as u32, |it| it.start)..reader.at as u32);
                }
                next => {
                    let end = next.map_or(text.bytes.len(), |statement| statement.start);
                    let is_sound = reader.open_comment.is_none()
                        && !reader.has_long_string
                        && !self.history.as_ref()?.is_spoiled;
                    return read.filter(|_| end == range.end && is_sound);
                }
            }
        }
    }

    /// Whether the rest of the file would be read as it was, after what the run has now made.
    fn is_isolated(&self, outside: &Outside, run: &Run, shift: &Shift) -> bool {
        let (Run { start, end, setting, .. }, Some(history)) = (run, &self.history) else { return false };
        let stream = &self.sections.streams[setting.stream as usize];
        // With no bytes in a run, the labels before it could not be told from those after it.
        let has_bytes = end.offset > start.offset && stream.len > start.offset;
        let is_only_words = end.statements == start.statements && stream.statements.is_empty();
        let moves = |(stream, stretch): &(u32, Range<u32>)| {
            *stream == setting.stream && stretch.start <= end.offset && stretch.end >= start.offset
        };
        let changes_a_number = (shift.growth.offset != 0 || self.has_moved_label(&outside.retracted))
            && history.measured.iter().any(moves);
        // The allowances are not given back what the run had spent.
        let meets_limit = self.problems.iter().chain(&outside.problems).any(|it| it.code() == codes::LIMIT);
        // How much advice a problem gets depends on how many came before it.
        let (old, more) =
            (start.problems as usize + outside.problems.len(), shift.growth.problems as i32 as isize);
        let most = old.max(old.saturating_add_signed(more));
        let changes_advice = more != 0
            && (start.problems as usize) < limits::ADVISED_PROBLEMS
            && most >= limits::ADVISED_PROBLEMS;
        // The advice on a statement can be about the `;` before it.
        let precedes_problem = outside.problems.iter().any(|it| it.loc().start == shift.text_end);
        let changes_counter = history.counts_calls && shift.growth.calls != 0;
        (has_bytes || is_only_words)
            && !(changes_a_number || changes_advice || changes_counter || meets_limit || precedes_problem)
            && most < limits::PROBLEMS
            && self.is_unnoticed(history, &outside.retracted, &history.facts)
    }

    /// Joins what the run has made to the rest, which is moved to make room. Its symbols are the first `symbols`.
    fn reunite(&mut self, mut outside: Outside, run: &Run, shift: &Shift, symbols: usize) -> Option<()> {
        let Run { start, end, .. } = run;
        let facts = std::mem::replace(&mut self.history.as_mut()?.facts, outside.facts);
        let sizes = std::mem::replace(&mut self.sizes, outside.sizes);
        let expansions = std::mem::replace(&mut self.index.as_mut()?.expansions, outside.expansions);
        let problems = self.problems.split_off(start.problems as usize);
        self.problems.append(&mut outside.problems);
        let occurrences = std::mem::replace(&mut self.index.as_mut()?.occurrences, outside.occurrences);
        let stream = self.sections.stream();
        let bytes = std::mem::replace(&mut stream.bytes, outside.bytes);
        let statements = std::mem::replace(&mut stream.statements, outside.statements);
        let fixups = std::mem::replace(&mut stream.fixups, outside.fixups);
        stream.gaps.append(&mut outside.gaps);
        (stream.len, stream.mode) = (outside.len.wrapping_add(shift.growth.offset), outside.content);

        let labels = self.labels_of(&facts);
        shift.everything(self, symbols);
        for (label, loc, meaning) in labels {
            (self.symbols[label].loc, self.symbols[label].meaning) = (loc, meaning);
        }

        splice(&mut self.history.as_mut()?.facts, start.facts..end.facts, facts);
        splice(&mut self.sizes, start.sizes..end.sizes, sizes);
        splice(&mut self.index.as_mut()?.expansions, start.expansions..end.expansions, expansions);
        let stream = self.sections.stream();
        splice(&mut stream.bytes, start.offset..end.offset, bytes);
        splice(&mut stream.statements, start.statements..end.statements, statements);
        splice(&mut stream.fixups, start.fixups..end.fixups, fixups);
        splice(&mut self.problems, start.problems..end.problems, problems);
        splice(&mut self.index.as_mut()?.occurrences, start.occurrences..end.occurrences, occurrences);
        (self.environment, self.lines.pending) = (outside.environment, outside.pending_row);
        self.sections.current = outside.current;
        self.resume_machine(outside.machine);
        Some(())
    }
}

/// What is put aside while a run is read again.
struct Outside {
    bytes: Vec<u8>,
    statements: Vec<addend_linker_core::graph::Statement>,
    fixups: Vec<Fixup>,
    expansions: Vec<crate::index::Expansion>,
    sizes: Vec<(Sym, Expr, Loc)>,
    facts: Vec<Fact>,
    retracted: Retracted,
    occurrences: Vec<crate::index::Occurrence>,
    /// Those from the start of the run on.
    gaps: Vec<crate::sections::Gap>,
    problems: Vec<crate::problem::Problem>,
    len: u32,
    content: Option<Option<addend_isa::Mode>>,
    environment: Environment,
    pending_row: Option<crate::dwarf::line::Row>,
    machine: u8,
    current: u32,
}

impl Shift {
    /// Takes in how much more the run has made this time. Only the problems and the text before it were still there.
    fn grow(&mut self, run: &Run, end: Mark) {
        let more = |new: u32, start: u32, end: u32| new.wrapping_sub(end - start);
        self.growth = Mark {
            offset: end.offset.wrapping_sub(run.end.offset),
            statements: more(end.statements, run.start.statements, run.end.statements),
            fixups: more(end.fixups, run.start.fixups, run.end.fixups),
            occurrences: more(end.occurrences, run.start.occurrences, run.end.occurrences),
            problems: end.problems.wrapping_sub(run.end.problems),
            facts: more(end.facts, run.start.facts, run.end.facts),
            sizes: more(end.sizes, run.start.sizes, run.end.sizes),
            calls: more(end.calls, run.start.calls, run.end.calls),
            expansions: more(end.expansions, run.start.expansions, run.end.expansions),
            expanded: end.expanded.wrapping_sub(run.end.expanded),
        };
    }
}
