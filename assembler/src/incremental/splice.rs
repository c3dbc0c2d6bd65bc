//! Reads one run again, and puts what it makes in the place of what it made.

use std::mem::take;
use std::ops::Range;

use addend_isa::Arch;

use super::history::{Change, Mark, Run};
use super::shift::Shift;
use super::{Draft, Text};
use crate::assembler::{Assembler, Environment};
use crate::limits;
use crate::text::Reader;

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
        let is_unchanged = |(path, file): &(std::path::PathBuf, _)| self.files.read(path).ok() == *file;
        let is_same_file =
            draft.made.sources.root().id == self.sources.root().id && draft.options == *self.options;
        if !is_same_file || draft.edits >= MOST_EDITS || !draft.history.reads.iter().all(is_unchanged) {
            return None;
        }
        let index = draft.edited_run(&text.bytes)?;
        let (run, mut sources) = (draft.history.runs[index].clone(), self.sources.clone());
        let growth = (text.bytes.len() as u32).wrapping_sub(draft.text.bytes.len() as u32);
        let mut shift = Shift::of_text(&draft.text, text, &run);
        debug_assert_eq!(text.expansions, text.base + text.bytes.len() as u32 + 1);
        sources.adopt(&draft.made.sources, draft.text.expansions, |loc| shift.loc(loc));
        self.restore_made(draft.made);
        (self.sources, self.history) = (sources, Some(draft.history));

        let own_text = run.text.start as usize..run.text.end.wrapping_add(growth) as usize;
        let (symbols, outside) = (self.symbols.len(), self.isolate(index, &run)?);
        self.read_run(text, own_text, &run)?;
        let end = self.progress();
        shift.grow(&run, end);
        self.reunite(outside, &run, &shift, symbols)?;
        let history = self.history.as_mut()?;
        shift.history(history, index, growth);
        history.replaying = None;
        Some(draft.edits + 1)
    }

    /// Makes the assembler as it was at the start of a run, as far as a plain statement can tell.
    fn isolate(&mut self, index: usize, run: &Run) -> Option<Outside> {
        let mut history = self.history.take()?;
        for change in &history.changes[..run.setting.changes as usize] {
            match change {
                Change::Alias(name, alias) => self.aliases.set(name, alias.clone()),
                Change::Macro { name, is_defined } => self.macros.set_name_only(name, *is_defined),
            }
        }
        (history.replaying, history.is_spoiled) = (Some(index), false);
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
    fn read_run(&mut self, text: &Text, range: Range<usize>, run: &Run) -> Option<()> {
        let (mut reader, mut buffer) = (Reader::new(&text.bytes, text.base, self.dialect), Vec::new());
        reader.at = range.start;
        loop {
            match reader.next_statement() {
                Some(statement) if statement.start < range.end => {
                    self.step_plainly(&mut reader, &statement, &mut buffer)?;
                    (self.sections.stream().mode == run.content).then_some(())?;
                }
                next => {
                    let end = next.map_or(text.bytes.len(), |statement| statement.start);
                    let is_sound = reader.open_comment.is_none() && !self.history.as_ref()?.is_spoiled;
                    return (end == range.end && is_sound).then_some(());
                }
            }
        }
    }

    /// Joins what the run has made to the rest, which is moved to make room. Its symbols are the first `symbols`.
    fn reunite(&mut self, mut outside: Outside, run: &Run, shift: &Shift, symbols: usize) -> Option<()> {
        let Run { start, end, setting, .. } = run;
        // With no bytes in a run, the labels before it could not be told from those after it.
        let has_bytes = end.offset > start.offset && self.sections.stream().len > start.offset;
        let moves = |(stream, stretch): &(u32, Range<u32>)| {
            *stream == setting.stream && stretch.start < end.offset && stretch.end > start.offset
        };
        let changes_a_number = shift.growth.offset != 0 && self.history.as_ref()?.measured.iter().any(moves);
        // How much advice a problem gets depends on how many came before it.
        let (old, more) =
            (start.problems as usize + outside.problems.len(), shift.growth.problems as i32 as isize);
        let most = old.max(old.saturating_add_signed(more));
        let changes_advice = more != 0
            && (start.problems as usize) < limits::ADVISED_PROBLEMS
            && most >= limits::ADVISED_PROBLEMS;
        if !has_bytes || changes_a_number || changes_advice || most >= limits::PROBLEMS {
            return None;
        }
        let problems = self.problems.split_off(start.problems as usize);
        self.problems.append(&mut outside.problems);
        let occurrences = std::mem::replace(&mut self.index.as_mut()?.occurrences, outside.occurrences);
        let stream = self.sections.stream();
        let bytes = std::mem::replace(&mut stream.bytes, outside.bytes);
        let statements = std::mem::replace(&mut stream.statements, outside.statements);
        let fixups = std::mem::replace(&mut stream.fixups, outside.fixups);
        stream.gaps.append(&mut outside.gaps);
        (stream.len, stream.mode) = (outside.len.wrapping_add(shift.growth.offset), outside.content);

        shift.everything(self, symbols);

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
    fixups: Vec<crate::fixup::Fixup>,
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
    /// Takes in how much more the run has made this time. Only the problems before it were still there.
    fn grow(&mut self, run: &Run, end: Mark) {
        let more = |new: u32, start: u32, end: u32| new.wrapping_sub(end - start);
        self.growth = Mark {
            offset: end.offset.wrapping_sub(run.end.offset),
            statements: more(end.statements, run.start.statements, run.end.statements),
            fixups: more(end.fixups, run.start.fixups, run.end.fixups),
            occurrences: more(end.occurrences, run.start.occurrences, run.end.occurrences),
            problems: end.problems.wrapping_sub(run.end.problems),
        };
    }
}
