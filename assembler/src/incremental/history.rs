//! Notes the runs of plain statements in a file, and what it would take to read one again.

use std::mem::take;
use std::ops::Range;
use std::path::PathBuf;

use addend_isa::Mode;
use addend_syntax::SourceFile;
use smol_str::SmolStr;

use super::facts::{Fact, Tie};
use crate::assembler::Assembler;
use crate::macros::Saved;
use crate::sections::Position;
use crate::symbols::Sym;
use crate::text::{Reader, Statement};

/// How many statements a run takes in, at most, while a file is first read.
const LONGEST_RUN: u32 = 128;

#[derive(Default)]
pub struct History {
    pub(super) runs: Vec<Run>,
    /// Whether the last run may still grow.
    is_open: bool,
    pub(super) changes: Vec<Change>,
    /// Each numeric label's number and symbol, in order.
    pub numeric_labels: Vec<(u64, Sym)>,
    /// The stream and the offsets of each stretch of bytes whose length has been used as a number.
    pub(super) measured: Vec<(u32, Range<u32>)>,
    /// Each path that was tried for `.include` or `.incbin`, and what it held.
    pub reads: Vec<(PathBuf, Option<SourceFile>)>,
    /// The run that is being read again.
    pub(super) replaying: Option<usize>,
    /// Whether that run now uses something that may have meant another thing when it was first read.
    pub(super) is_spoiled: bool,
    pub(super) facts: Vec<Fact>,
    /// By symbol. Those past the end have none.
    pub(super) ties: Vec<Tie>,
    /// Whether something depends on labels that it does not mention, as a suggested spelling does.
    pub(super) needs_same_labels: bool,
    /// Whether a macro's text depends on how many calls came before.
    pub(super) counts_calls: bool,
    /// Where the text that the assembler itself brings in starts in the source map.
    pub(super) origin: u32,
    /// Whether the statement being read is not plain, or has expanded to one that is not.
    is_other: bool,
    /// Whether it has asked what is known of its symbols so far.
    has_looked: bool,
}

/// A change in what a word means.
pub enum Change {
    Alias(Box<[u8]>, Option<crate::aliases::Alias>),
    Macro(Box<Saved>),
    Purge(SmolStr),
}

/// Statements of the file's own text that are plain, and add only instructions or only data to one stream.
#[derive(Clone)]
pub(super) struct Run {
    /// From the end of the statement before to the start of the statement after.
    pub text: Range<u32>,
    pub start: Mark,
    pub end: Mark,
    pub setting: Setting,
    /// Whether it is code of some set, or data.
    pub content: Option<Option<Mode>>,
}

/// How much there is of each thing that a plain statement may add to.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    pub offset: u32,
    pub statements: u32,
    pub fixups: u32,
    pub occurrences: u32,
    pub problems: u32,
    pub facts: u32,
    pub sizes: u32,
    pub calls: u32,
    pub expansions: u32,
    /// The size of the source map, past [`History::origin`].
    pub expanded: u32,
}

/// What a plain statement leaves as it is. Lists are known by their lengths.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Setting {
    pub stream: u32,
    pub gaps: u32,
    pub states: u32,
    pub changes: u32,
    pub numeric_labels: u32,
    pub machine: u8,
}

/// What else a plain statement does not add to.
type Traces = (usize, usize, usize, u64);

impl History {
    /// Notes a statement that is not plain, and says whether there is no point in running it.
    #[inline]
    pub fn note_other(&mut self) -> bool {
        self.is_other = true;
        self.replaying.is_some()
    }

    /// Notes that the statement being read depends on which of its symbols are defined by now.
    pub fn note_look(&mut self) {
        self.has_looked = true;
    }

    /// Notes a label such as `1$`, whose scope the named labels decide.
    pub fn note_scoped_label(&mut self) {
        (self.is_spoiled, self.needs_same_labels) = (true, true);
    }

    /// Notes an expansion that has the number of calls so far in it.
    pub fn note_counter(&mut self) {
        (self.is_other, self.counts_calls) = (true, true);
    }

    /// Stands for this point of the file, among the runs.
    pub fn moment(&self) -> u32 {
        self.runs.len() as u32
    }

    /// Notes a use of a symbol that was last given a value at `moment`.
    #[inline]
    pub fn use_value(&mut self, moment: u32) {
        self.is_spoiled |= self.replaying.is_some_and(|run| moment as usize > run);
        // What a formula names is not among the statement's mentions.
        self.needs_same_labels |= moment == u32::MAX;
    }

    /// While a run is read again, the nearest labels of this number before it and after it.
    pub fn numeric_neighbours(&self, number: u64) -> Option<[Option<Sym>; 2]> {
        let (before, after) =
            self.numeric_labels.split_at(self.runs[self.replaying?].setting.numeric_labels as usize);
        let is_it = |label: &&(u64, Sym)| label.0 == number;
        Some([before.iter().rfind(is_it), after.iter().find(is_it)].map(|label| label.map(|label| label.1)))
    }
}

impl Assembler<'_> {
    pub fn note_change(&mut self, change: impl FnOnce() -> Change) {
        if let Some(history) = &mut self.history {
            history.changes.push(change());
        }
    }

    /// Notes that a number has been worked out from the addresses of these positions.
    pub fn note_measured(&mut self, positions: &[Position]) {
        let Some(history) = &mut self.history else { return };
        history.is_spoiled = true;
        for (index, from) in positions.iter().enumerate() {
            let Some(to) = positions[index + 1..].iter().find(|it| it.stream == from.stream) else {
                continue;
            };
            // Padding in between depends on all that comes before it.
            let start = if from.gaps == to.gaps { from.offset.min(to.offset) } else { 0 };
            history.measured.push((from.stream, start..from.offset.max(to.offset)));
        }
    }

    /// As [`Self::run`], for the file's own text, with notes taken.
    pub fn run_with_history(&mut self, text: &[u8], base: u32) {
        let (mut last_end, mut length) = (0, 0);
        self.history.iter_mut().for_each(|history| history.origin = self.sources.size());
        let mut latest = (self.progress(), self.sections.stream().mode);
        self.run_with(text, base, |this, reader, statement, buffer| {
            let (start, content) = latest;
            let setting = this.step_plainly(reader, statement, buffer, &start);
            latest = (this.progress(), this.sections.stream().mode);
            let (end, new_content) = latest;
            // A label can take away the fixup before it, or give a register's name another meaning.
            let is_register = || this.environment.mode.isa().is_register(reader.word(statement));
            if statement.is_label && (end.fixups < start.fixups || is_register()) {
                this.history = None;
            }
            let Some(history) = &mut this.history else { return };
            length += 1;
            if let Some(last) = history.runs.last_mut().filter(|_| history.is_open) {
                history.is_open = setting.is_some() && content == new_content && length < LONGEST_RUN;
                if history.is_open {
                    last.end = end;
                } else {
                    last.text.end = statement.start as u32;
                }
            }
            if let Some(setting) = setting.filter(|_| !history.is_open) {
                history.runs.push(Run {
                    text: last_end..text.len() as u32,
                    start,
                    end,
                    setting,
                    content: new_content,
                });
                (history.is_open, length) = (true, 0);
            }
            last_end = reader.at as u32;
        });
    }

    /// Runs a statement, which comes after `start`. If it is plain, returns what it has left as it was.
    #[inline]
    pub(super) fn step_plainly(
        &mut self,
        reader: &mut Reader,
        statement: &Statement,
        buffer: &mut Vec<u8>,
        start: &Mark,
    ) -> Option<Setting> {
        let (setting, traces) = (self.setting(), self.traces());
        let is_plain = self.step(reader, statement, buffer) && reader.open_comment.is_none();
        let has_problem = self.problems.len() > start.problems as usize;
        let history = self.history.as_mut()?;
        let (is_other, has_looked) = (take(&mut history.is_other), take(&mut history.has_looked));
        let has_subject = history.facts.len() > start.facts as usize;
        let setting = setting.filter(|_| {
            is_plain
                && !is_other
                && !(has_subject && has_problem)
                && self.setting() == setting
                && self.traces() == traces
                && self.stop.is_none()
                && (!has_subject
                    || self.settle_facts(start.facts as usize, self.sizes.len() > start.sizes as usize))
        });
        if setting.is_none() || has_looked || has_problem {
            // A label may be repeated, but only at the same address.
            let tie = if (has_problem || statement.is_label) && setting.is_none() {
                Tie::Place
            } else {
                Tie::Traits
            };
            self.tie_mentions(start.occurrences as usize, tie);
            let (history, index) = (self.history.as_mut()?, self.index.as_ref()?);
            history.needs_same_labels |=
                has_problem && index.symbols_from(start.occurrences as usize).next().is_some();
            if setting.is_none() {
                history.facts.truncate(start.facts as usize);
            }
        }
        setting
    }

    #[inline]
    pub(super) fn progress(&self) -> Mark {
        let (occurrences, expansions) = self
            .index
            .as_ref()
            .map_or((0, 0), |it| (it.occurrences.len() as u32, it.expansions.len() as u32));
        let (facts, origin) = self.history.as_ref().map_or((0, 0), |it| (it.facts.len() as u32, it.origin));
        let stream = &self.sections.streams[self.sections.current as usize];
        Mark {
            offset: stream.len,
            statements: stream.statements.len() as u32,
            fixups: stream.fixups.len() as u32,
            occurrences,
            problems: self.problems.len() as u32,
            facts,
            sizes: self.sizes.len() as u32,
            calls: self.macros.calls(),
            expansions,
            expanded: self.sources.size() - origin,
        }
    }

    #[inline]
    fn setting(&mut self) -> Option<Setting> {
        let (here, history) = (self.sections.here(), self.history.as_ref()?);
        let setting = Setting {
            stream: here.stream,
            gaps: here.gaps,
            states: self.index.as_ref()?.states.len() as u32,
            changes: history.changes.len() as u32,
            numeric_labels: history.numeric_labels.len() as u32,
            machine: self.machine_at_rest()?,
        };
        (!self.sections.stream().is_zero_fill && !self.macros.is_alternate).then_some(setting)
    }

    #[inline]
    fn traces(&mut self) -> Traces {
        let measured = self.history.as_ref().map_or(0, |history| history.measured.len());
        let section = self.sections.section();
        (measured, self.deferred.len(), section.pool.uses, section.align)
    }
}
