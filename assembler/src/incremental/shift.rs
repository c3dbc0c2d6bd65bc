//! Moves every place that follows an edit, in the text and in its stream.
//!
//! A field that holds a [`Loc`] or a [`Position`], and that outlasts reading, has to be named here.

use std::sync::Arc;

use addend_syntax::Loc;

use super::Text;
use super::history::{Change, History, Mark, Run};
use crate::assembler::Assembler;
use crate::index::{Index, NameKind};
use crate::sections::{Position, Sections};
use crate::symbols::Meaning;

/// Each distance may be negative, and wraps.
pub struct Shift {
    /// Where the run ended in the old source map, and how far the text before and after that has moved.
    pub(super) text_end: u32,
    before: u32,
    after: u32,
    /// Where its expansions ended there.
    expansions_end: u32,
    /// Where the run ended in its stream.
    stream: u32,
    end: Mark,
    pub(super) growth: Mark,
}

impl Shift {
    pub(super) fn of_text(old: &Text, new: &Text, run: &Run) -> Shift {
        Shift {
            text_end: old.base + run.text.end,
            before: new.base.wrapping_sub(old.base),
            after: new.expansions.wrapping_sub(old.expansions),
            expansions_end: old.expansions + run.end.expanded,
            stream: run.setting.stream,
            end: run.end,
            growth: Mark::default(),
        }
    }

    /// The default, which stands for the file as a whole, stays.
    #[inline]
    pub fn loc(&self, loc: Loc) -> Loc {
        let by = if loc.start >= self.expansions_end {
            self.after.wrapping_add(self.growth.expanded)
        } else if loc.start >= self.text_end {
            self.after
        } else if loc.end > 0 {
            self.before
        } else {
            0
        };
        Loc { start: loc.start.wrapping_add(by), end: loc.end.wrapping_add(by) }
    }

    #[inline]
    pub fn locs<'l>(&self, locs: impl IntoIterator<Item = &'l mut Loc>) {
        locs.into_iter().for_each(|loc| *loc = self.loc(*loc));
    }

    #[inline]
    fn offset(&self, stream: u32, offset: &mut u32) {
        if stream == self.stream && *offset >= self.end.offset {
            *offset = offset.wrapping_add(self.growth.offset);
        }
    }

    #[inline]
    pub fn positions<'p>(&self, positions: impl IntoIterator<Item = &'p mut Position>) {
        positions.into_iter().for_each(|position| self.offset(position.stream, &mut position.offset));
    }

    /// Moves all but the symbols after the first `symbols`, which are new.
    pub(super) fn everything(&self, assembler: &mut Assembler, symbols: usize) {
        self.sections(&mut assembler.sections);
        for symbol in assembler.symbols.iter_mut().take(symbols) {
            self.locs([&mut symbol.loc]);
            if let Meaning::Label(position) = &mut symbol.meaning {
                self.positions([position]);
            }
        }
        self.locs(assembler.deferred.iter_mut().map(|deferred| &mut deferred.instruction.loc));
        self.locs(assembler.sizes.iter_mut().map(|size| &mut size.2));
        self.locs(assembler.versions.iter_mut().map(|version| &mut version.loc));
        self.locs(assembler.assertions.iter_mut().map(|assertion| &mut assertion.2));
        self.locs(assembler.problems.iter_mut().flat_map(|problem| problem.locs_mut()));
        self.positions(assembler.lines.rows.iter_mut().map(|row| &mut row.0));
        for frame in &mut assembler.frames.all {
            self.locs(
                frame
                    .personality
                    .iter_mut()
                    .chain(&mut frame.lsda)
                    .map(|pointer| &mut pointer.1)
                    .chain([&mut frame.loc]),
            );
            self.positions(
                frame
                    .steps
                    .iter_mut()
                    .map(|step| &mut step.0)
                    .chain([&mut frame.start])
                    .chain(&mut frame.end),
            );
        }
        assembler.arm.shift(self);
        assembler.coff.procedures.iter_mut().for_each(|procedure| procedure.shift(self));
        assembler.index.iter_mut().for_each(|index| self.index(index));
    }

    fn sections(&self, sections: &mut Sections) {
        for section in &mut sections.all {
            self.locs(
                section.pool.entries.iter_mut().map(|literal| &mut literal.loc).chain([&mut section.loc]),
            );
        }
        for (id, stream) in (0..).zip(&mut sections.streams) {
            for statement in &mut stream.statements {
                self.locs([&mut statement.loc]);
                self.offset(id, &mut statement.offset);
            }
            for fixup in &mut stream.fixups {
                self.locs([&mut fixup.loc]);
                self.positions([&mut fixup.position]);
            }
            for gap in &mut stream.gaps {
                if id == self.stream && gap.offset >= self.end.offset {
                    gap.statements = gap.statements.wrapping_add(self.growth.statements);
                }
                self.locs([&mut gap.loc]);
                self.offset(id, &mut gap.offset);
            }
            self.positions(stream.modes.iter_mut().map(|mode| &mut mode.0));
        }
    }

    fn index(&self, index: &mut Index) {
        for name in &mut index.names {
            self.locs(&mut name.definition);
            if let NameKind::Macro(signature) = &mut name.kind {
                self.locs([&mut Arc::make_mut(signature).body]);
            }
        }
        for expansion in &mut index.expansions {
            (expansion.call, expansion.base) =
                (self.loc(expansion.call), self.loc(Loc::at(expansion.base, 0..0)).start);
        }
        self.locs(index.occurrences.iter_mut().map(|occurrence| &mut occurrence.loc));
        self.locs(index.includes.iter_mut().map(|include| &mut include.0));
        self.locs(index.states.iter_mut().map(|state| &mut state.loc));
        self.locs(&mut index.inactive);
    }

    /// `edited` is the run, whose text has grown by `growth`.
    pub(super) fn history(&self, history: &mut History, edited: usize, growth: u32) {
        for change in &mut history.changes {
            if let Change::Macro(saved) = change {
                saved.shift(self);
            }
        }
        for (stream, stretch) in &mut history.measured {
            self.offset(*stream, &mut stretch.start);
            self.offset(*stream, &mut stretch.end);
        }
        for (index, run) in history.runs.iter_mut().enumerate().skip(edited) {
            let stream = run.setting.stream;
            if index > edited {
                run.text.start = run.text.start.wrapping_add(growth);
                self.mark(stream, &mut run.start);
            }
            run.text.end = run.text.end.wrapping_add(growth);
            self.mark(stream, &mut run.end);
        }
    }

    #[inline]
    fn mark(&self, stream: u32, mark: &mut Mark) {
        mark.occurrences = mark.occurrences.wrapping_add(self.growth.occurrences);
        mark.problems = mark.problems.wrapping_add(self.growth.problems);
        mark.facts = mark.facts.wrapping_add(self.growth.facts);
        mark.sizes = mark.sizes.wrapping_add(self.growth.sizes);
        mark.calls = mark.calls.wrapping_add(self.growth.calls);
        mark.expansions = mark.expansions.wrapping_add(self.growth.expansions);
        mark.expanded = mark.expanded.wrapping_add(self.growth.expanded);
        if stream == self.stream {
            mark.offset = mark.offset.wrapping_add(self.growth.offset);
            mark.statements = mark.statements.wrapping_add(self.growth.statements);
            mark.fixups = mark.fixups.wrapping_add(self.growth.fixups);
        }
    }
}
