//! Notes the runs of plain statements in a file, and what it would take to read one again.

use std::ops::Range;
use std::path::PathBuf;

use addend_isa::Mode;
use addend_syntax::SourceFile;
use smol_str::SmolStr;

use crate::assembler::Assembler;
use crate::sections::Position;
use crate::symbols::Sym;
use crate::text::{Reader, Statement};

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
}

/// A change in what a word means.
pub enum Change {
    Alias(Box<[u8]>, Option<crate::aliases::Alias>),
    Macro { name: SmolStr, is_defined: bool },
}

/// Statements of the file's own text that only add instructions, or only data, to one stream.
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
    #[inline]
    pub fn is_replaying(&self) -> bool {
        self.replaying.is_some()
    }

    /// Stands for this point of the file, among the runs.
    pub fn moment(&self) -> u32 {
        self.runs.len() as u32
    }

    /// Notes a use of a symbol that was last given a value at `moment`.
    #[inline]
    pub fn use_value(&mut self, moment: u32) {
        self.is_spoiled |= self.replaying.is_some_and(|run| moment as usize > run);
    }

    /// While a run is read again, the nearest labels of this number before it and after it.
    pub fn numeric_neighbours(&self, number: u64) -> Option<[Option<Sym>; 2]> {
        let (before, after) =
            self.numeric_labels.split_at(self.runs[self.replaying?].setting.numeric_labels as usize);
        let is_it = |label: &&(u64, Sym)| label.0 == number;
        Some([before.iter().rfind(is_it), after.iter().find(is_it)].map(|label| label.map(|label| label.1)))
    }

    /// Notes that the statement being read cannot be judged out of its order.
    pub fn spoil(&mut self) {
        self.is_spoiled = true;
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
        history.spoil();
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
        let mut last_end = 0;
        self.run_with(text, base, |this, reader, statement, buffer| {
            let (start, content) = (this.progress(), this.sections.stream().mode);
            let setting = this.step_plainly(reader, statement, buffer);
            let (end, new_content) = (this.progress(), this.sections.stream().mode);
            let Some(history) = &mut this.history else { return };
            if let Some(last) = history.runs.last_mut().filter(|_| history.is_open) {
                history.is_open = setting.is_some() && content == new_content;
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
                history.is_open = true;
            }
            last_end = reader.at as u32;
        });
    }

    /// Runs a statement. If it is plain, returns what it has left as it was.
    #[inline]
    pub(super) fn step_plainly(
        &mut self,
        reader: &mut Reader,
        statement: &Statement,
        buffer: &mut Vec<u8>,
    ) -> Option<Setting> {
        let (setting, traces) = (self.setting(), self.traces());
        let is_plain = self.step(reader, statement, buffer) && reader.open_comment.is_none();
        setting.filter(|_| {
            is_plain && self.setting() == setting && self.traces() == traces && self.stop.is_none()
        })
    }

    #[inline]
    pub(super) fn progress(&mut self) -> Mark {
        let (occurrences, problems) =
            (self.index.as_ref().map_or(0, |it| it.occurrences.len()) as u32, self.problems.len() as u32);
        let stream = self.sections.stream();
        let (statements, fixups) = (stream.statements.len() as u32, stream.fixups.len() as u32);
        Mark { offset: stream.len, statements, fixups, occurrences, problems }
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
        (!self.sections.stream().is_zero_fill).then_some(setting)
    }

    #[inline]
    fn traces(&mut self) -> Traces {
        let measured = self.history.as_ref().map_or(0, |history| history.measured.len());
        let section = self.sections.section();
        (measured, self.deferred.len(), section.pool.uses, section.align)
    }
}
