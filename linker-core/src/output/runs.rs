//! Cuts sections into runs, which are written one at a time. So a large file never stands whole in memory.

use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;

use super::{OutputError, PARALLEL_SIZE, zeros};
use crate::link::Link;
use crate::link::layout::{Part, Section};

/// A run of this size stays in the processor's cache until it is written. A larger block is a run by itself.
const RUN_SIZE: u64 = 128 << 10;

/// A file that several threads write to. What none of them writes holds zeros.
pub(super) struct Shared<W>(pub Mutex<W>);

impl<W: Write + Seek> Shared<W> {
    pub fn put(&self, offset: u64, bytes: &[u8]) -> Result<(), OutputError> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        Ok(file.write_all(bytes)?)
    }
}

/// Neighbouring parts of one section.
struct Run<'a> {
    section: &'a Section,
    parts: Range<usize>,
    /// Where it starts in memory, and all of its place in the file.
    address: u64,
    place: Range<u64>,
    has_detours: bool,
}

impl Link {
    /// Hands `put` the bytes of each section with their offset in the file. It leaves out long stretches of zeros.
    pub(super) fn write_sections(
        &self,
        sections: Vec<(&Section, u64)>,
        put: impl Fn(u64, &[u8]) -> Result<(), OutputError> + Sync,
    ) -> Result<(), OutputError> {
        let runs = self.runs(sections)?;
        let write = |run: &Run<'_>| put(run.place.start, &self.bytes_of(run)?);
        if runs.last().is_some_and(|last| last.place.end >= PARALLEL_SIZE) {
            runs.par_iter().with_max_len(1).try_for_each(write)
        } else {
            runs.iter().try_for_each(write)
        }
    }

    fn runs<'a>(&self, mut sections: Vec<(&'a Section, u64)>) -> Result<Vec<Run<'a>>, OutputError> {
        sections.retain(|(section, _)| !section.zero_fill);
        sections.sort_by_key(|(_, offset)| *offset);
        let (mut runs, mut taken) = (Vec::<Run<'_>>::new(), 0);
        for (section, offset) in sections {
            // A detour moves an instruction from one part to another.
            let has_detours = self.detours(section).next().is_some();
            let longest = if has_detours { u64::MAX } else { RUN_SIZE };
            let first = runs.len();
            for (index, part) in section.parts.iter().enumerate() {
                let (address, size) = self.part_range(part);
                let start = offset + (address - section.address);
                if start < taken {
                    return Err(OutputError(format!(
                        "`{}` overlaps another section in the file",
                        section.name
                    )));
                }
                taken = start + size;
                match runs[first..].last_mut().filter(|run| taken - run.place.start <= longest) {
                    Some(run) => (run.parts.end, run.place.end) = (index + 1, taken),
                    None if self.is_blank(part) => {}
                    None => runs.push(Run {
                        section,
                        parts: index..index + 1,
                        address,
                        place: start..taken,
                        has_detours,
                    }),
                }
            }
        }
        Ok(runs)
    }

    fn is_blank(&self, part: &Part) -> bool {
        match part {
            Part::Block(index) => self.block(*index).bytes().is_empty() && self.table_of(*index).is_none(),
            Part::Pool(_) => false,
            Part::Bytes { pattern, .. } => pattern.iter().all(|byte| *byte == 0),
        }
    }

    fn bytes_of(&self, run: &Run<'_>) -> Result<Vec<u8>, OutputError> {
        let mut bytes = zeros(run.place.end - run.place.start)?;
        for part in &run.section.parts[run.parts.clone()] {
            let (address, size) = self.part_range(part);
            self.write_part(part, &mut bytes[(address - run.address) as usize..][..size as usize])?;
        }
        if run.has_detours {
            self.take_detours(run.section, run.address, &mut bytes)?;
        }
        Ok(bytes)
    }
}
