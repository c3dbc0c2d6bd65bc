//! Remembers the bytes of recent instructions, since code repeats itself: most lines of a compiler's output have
//! been seen before. Only an instruction that asked about no expression is kept.

use std::hash::BuildHasher;

use addend_isa::{Encoding, Mode, Request, RowId};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

const SLOTS: usize = 1 << 13;
const LONGEST_TEXT: usize = 43;
/// A short file is done before the table would pay for itself.
const WARM_UP: u32 = 2000;

#[derive(Default)]
pub struct Memo {
    slots: Vec<Option<Entry>>,
    seen: u32,
    /// The entries of this generation hold for `setting`.
    generation: u32,
    setting: Option<(Mode, Request)>,
}

#[derive(Clone, Copy)]
struct Entry {
    text: [u8; LONGEST_TEXT],
    len: u8,
    size: u8,
    bytes: [u8; 8],
    generation: u32,
    row: RowId,
}

/// Where an instruction that was not found would go.
pub struct Vacancy(usize);

impl Memo {
    /// For when a word changes its meaning.
    pub fn forget(&mut self) {
        self.generation += 1;
    }

    #[inline]
    pub fn find(&mut self, text: &[u8], mode: Mode, request: &Request) -> Result<Encoding, Option<Vacancy>> {
        if self.seen < WARM_UP || text.len() > LONGEST_TEXT {
            self.seen = self.seen.saturating_add(1);
            return Err(None);
        }
        match &self.setting {
            Some(setting) if setting.0 == mode && setting.1 == *request => {}
            // A short stay in another context, as in an IT block, is not worth all that is known.
            Some(setting)
                if setting.0 == mode
                    && setting.1.features == request.features
                    && request.context > setting.1.context =>
            {
                return Err(None);
            }
            _ => {
                self.slots.resize(SLOTS, None);
                self.setting = Some((mode, *request));
                self.forget();
            }
        }
        let slot = FxBuildHasher.hash_one(text) as usize % SLOTS;
        match &self.slots[slot] {
            Some(entry) if entry.generation == self.generation && entry.text[..entry.len.into()] == *text => {
                Ok(Encoding {
                    bytes: SmallVec::from_buf_and_len(entry.bytes, entry.size.into()),
                    fixup: None,
                    row: entry.row,
                })
            }
            _ => Err(Some(Vacancy(slot))),
        }
    }

    #[inline]
    pub fn keep(&mut self, Vacancy(slot): Vacancy, text: &[u8], encoding: &Encoding) {
        let (len, size, generation, row) =
            (text.len() as u8, encoding.bytes.len() as u8, self.generation, encoding.row);
        let entry = self.slots[slot].insert(Entry {
            text: [0; LONGEST_TEXT],
            len,
            size,
            bytes: [0; 8],
            generation,
            row,
        });
        entry.text[..text.len()].copy_from_slice(text);
        entry.bytes[..encoding.bytes.len()].copy_from_slice(&encoding.bytes);
    }
}
