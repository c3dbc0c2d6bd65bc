//! Finds the size of every gap.
//!
//! Sizes depend on addresses and addresses on sizes, so we go round until nothing moves. Each round first
//! places everything, which settles padding, and then sizes the other gaps from those addresses. Instructions
//! and LEB128 numbers only ever grow, so they cannot go back and forth.

use addend_linker_core::graph::Statement;
use addend_syntax::Loc;

use crate::assembler::Assembler;
use crate::emit::padding;
use crate::expression::Expr;
use crate::problem::{Problem, Result};
use crate::sections::{GapKind, Position, SectionId};
use crate::{codes, leb128, limits};

impl Assembler<'_> {
    pub fn lay_out(&mut self) {
        self.sections.is_laid_out = true;
        for round in 1.. {
            let moved = (0..self.sections.all.len()).filter_map(|section| self.place_section(section)).last();
            let resized =
                (0..self.sections.streams.len()).filter_map(|stream| self.resize_gaps(stream)).last();
            let Some(loc) = resized.or(moved) else { break };
            if round == limits::LAYOUT_ROUNDS {
                let message = format!("the size of this depends on itself: {round} rounds did not settle it");
                self.report(Problem::error(codes::BAD_EXPRESSION, loc, message));
                break;
            }
        }
        self.refuse_oversized_gaps();
    }

    /// Gives each stream and gap its address. Returns an `.org` or `.space` that changed size, since it may look ahead.
    fn place_section(&mut self, section: SectionId) -> Option<Loc> {
        let (mut start, mut moved) = (0, None);
        for index in 0..self.sections.all[section].streams.len() {
            let id = self.sections.all[section].streams[index].1 as usize;
            self.sections.streams[id].start = start;
            let mut total = 0;
            for index in 0..self.sections.streams[id].gaps.len() {
                let gap = &self.sections.streams[id].gaps[index];
                let address = start + total + u64::from(gap.offset);
                let size = match gap.kind {
                    GapKind::Align { align, most, .. } => padding(address, align, most),
                    GapKind::Origin { target, .. } => {
                        self.origin_padding(target, section, address, gap.loc).unwrap_or(0)
                    }
                    GapKind::Repeat { count, fill } => {
                        self.repeat_size(count, fill.size, gap.loc).unwrap_or(0)
                    }
                    _ => gap.size,
                };
                if size != gap.size && !matches!(gap.kind, GapKind::Align { .. }) {
                    moved = Some(gap.loc);
                }
                total = total.saturating_add(size).min(2 * limits::ZERO_FILL_BYTES);
                let gap = &mut self.sections.streams[id].gaps[index];
                (gap.size, gap.total) = (size, total);
            }
            start =
                (start + total + u64::from(self.sections.streams[id].len)).min(2 * limits::ZERO_FILL_BYTES);
        }
        moved
    }

    /// Returns a gap that changed size. Errors wait until the gaps are filled, when addresses are final.
    fn resize_gaps(&mut self, stream: usize) -> Option<Loc> {
        let mut resized = None;
        for index in 0..self.sections.streams[stream].gaps.len() {
            let gap = &self.sections.streams[stream].gaps[index];
            let (old, loc) = (gap.size, gap.loc);
            let size = match gap.kind {
                GapKind::Align { .. } | GapKind::Origin { .. } | GapKind::Repeat { .. } => continue,
                GapKind::Leb128 { value, is_signed } => {
                    let number = self.evaluate_number(value, loc).unwrap_or(0);
                    leb128::encode(number, is_signed, old as usize).len() as u64
                }
                GapKind::Unwind(procedure) => self.unwind_record(procedure).len() as u64,
                GapKind::Instruction(deferred) => {
                    let position = Position { stream: stream as u32, gaps: index as u32, offset: gap.offset };
                    self.relaxed_size(deferred, position, old)
                }
                GapKind::Thumb(choice) => {
                    let position = Position { stream: stream as u32, gaps: index as u32, offset: gap.offset };
                    self.thumb_size(choice, position, old, loc)
                }
            };
            if size != old {
                self.sections.streams[stream].gaps[index].size = size;
                resized = Some(loc);
            }
        }
        resized
    }

    /// The bytes from `address` to the target of an `.org`.
    pub fn origin_padding(&self, target: Expr, section: SectionId, address: u64, loc: Loc) -> Result<u64> {
        let value = self.evaluate(target, loc)?;
        let start = self.sections.place(self.sections.start_of(section));
        let offset = match value.as_address().and_then(|term| start.distance_to(term.place?)) {
            Some(offset) => offset.wrapping_add(value.number),
            None => self.evaluate_number(target, loc)?,
        };
        u64::try_from(offset).ok().and_then(|offset| offset.checked_sub(address)).ok_or_else(|| {
            let message =
                format!("this moves back to offset {offset}, but the section already has {address} bytes");
            Problem::error(codes::OUT_OF_RANGE, loc, message)
        })
    }

    pub fn repeat_size(&self, count: Expr, size: u8, loc: Loc) -> Result<u64> {
        let count = self.evaluate_number(count, loc)?;
        let negative =
            || Problem::warning(codes::OUT_OF_RANGE, loc, format!("a count of {count} makes no bytes"));
        u64::try_from(count).map(|count| count.saturating_mul(size.into())).map_err(|_| negative())
    }

    /// Refuses the first gap that is past a limit, before any memory goes to it.
    fn refuse_oversized_gaps(&mut self) {
        for id in 0..self.sections.streams.len() {
            for index in 0..self.sections.streams[id].gaps.len() {
                let stream = &self.sections.streams[id];
                let (size, total, loc) =
                    (stream.gaps[index].size, stream.gaps[index].total, stream.gaps[index].loc);
                let allowed = if !stream.is_zero_fill {
                    self.spend_fill(size, loc)
                } else if size > 0 && stream.start + total > limits::ZERO_FILL_BYTES {
                    let limit = limits::ZERO_FILL_BYTES >> 40;
                    Err(Problem::error(
                        codes::LIMIT,
                        loc,
                        format!("this is past the limit of {limit} TiB of zero fill"),
                    ))
                } else {
                    Ok(())
                };
                if let Err(problem) = allowed {
                    self.report(problem);
                    return self.drop_padding();
                }
            }
        }
    }

    /// After a refusal no padding can be trusted to stay small, so all of it is dropped.
    fn drop_padding(&mut self) {
        for gap in self.sections.streams.iter_mut().flat_map(|stream| &mut stream.gaps) {
            if let GapKind::Align { fill, .. } | GapKind::Origin { fill, .. } | GapKind::Repeat { fill, .. } =
                gap.kind
            {
                (gap.size, gap.kind) = (0, GapKind::Repeat { count: Expr::Number(0), fill });
            }
        }
        for section in 0..self.sections.all.len() {
            self.place_section(section);
        }
    }

    /// Joins a section's streams and fills its gaps. Returns its bytes and their statements.
    pub fn flatten(&mut self, section: SectionId) -> (Vec<u8>, Vec<Statement>) {
        let (mut bytes, mut statements) = (Vec::new(), Vec::new());
        for index in 0..self.sections.all[section].streams.len() {
            let id = self.sections.all[section].streams[index].1 as usize;
            let stream = &mut self.sections.streams[id];
            let (known, mut own) =
                (std::mem::take(&mut stream.bytes), std::mem::take(&mut stream.statements));
            if index == 0 && stream.gaps.is_empty() {
                (bytes, statements) = (known, own);
                continue;
            }
            let mut gaps = stream.gaps.iter().peekable();
            let mut shift = stream.start;
            for (index, statement) in own.iter_mut().enumerate() {
                while let Some(gap) = gaps.next_if(|gap| gap.statements as usize <= index) {
                    shift = stream.start + gap.total;
                }
                statement.offset = u32::try_from(shift + u64::from(statement.offset)).unwrap_or(u32::MAX);
            }
            if index == 0 {
                statements = own;
            } else {
                statements.append(&mut own);
            }
            bytes.reserve(known.len());
            let mut copied = 0;
            for index in 0..stream.gaps.len() {
                let offset = (self.sections.streams[id].gaps[index].offset as usize).min(known.len());
                bytes.extend_from_slice(&known[copied..offset]);
                copied = offset;
                self.fill_gap(id, index, &mut bytes);
            }
            bytes.extend_from_slice(&known[copied..]);
        }
        (bytes, statements)
    }

    fn fill_gap(&mut self, id: usize, index: usize, bytes: &mut Vec<u8>) {
        let stream = &self.sections.streams[id];
        let gap = &stream.gaps[index];
        let position = Position { stream: id as u32, gaps: index as u32, offset: gap.offset };
        let (size, loc) = (if stream.is_zero_fill { 0 } else { gap.size as usize }, gap.loc);
        let end = bytes.len() + size;
        let outcome = match gap.kind {
            GapKind::Align { fill, .. } => {
                fill.write(bytes, size);
                Ok(())
            }
            GapKind::Origin { target, fill } => {
                fill.write(bytes, size);
                self.origin_padding(target, stream.section, self.sections.address(position), loc).map(drop)
            }
            GapKind::Repeat { count, fill } => {
                fill.write(bytes, size);
                self.repeat_size(count, fill.size, loc).map(drop)
            }
            GapKind::Leb128 { value, is_signed } => self
                .evaluate_number(value, loc)
                .map(|number| bytes.extend(leb128::encode(number, is_signed, size))),
            GapKind::Unwind(procedure) => {
                bytes.extend(self.unwind_record(procedure));
                Ok(())
            }
            GapKind::Instruction(deferred) => {
                self.finish_relaxed(deferred, position, size as u8);
                Ok(())
            }
            GapKind::Thumb(choice) => {
                self.fill_thumb_gap(choice, position, size, loc, bytes);
                Ok(())
            }
        };
        bytes.resize(end, 0);
        self.report_any(outcome);
    }
}
