//! Remembers the bytes of recent instructions, since code repeats itself: most lines of a compiler's output have
//! been seen before. An instruction is kept if it asked about no expression, or only about a last operand that is
//! a temporary label or the target of a `bl`. Its entry then serves for every such name.

use std::hash::BuildHasher;

use addend_isa::{Encoding, Fixup, Mode, RelocKind, Request, RowId};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::text::is_name_byte;

const LONGEST_TEXT: usize = 38;
/// A short file is done before the table would pay for itself, and a large table costs more to set up.
const WARM_UP: u32 = 500;
const LONG_FILE: u32 = 20_000;
const SLOTS: [usize; 2] = [1 << 10, 1 << 14];

#[derive(Default)]
pub struct Memo {
    slots: Vec<Option<Entry>>,
    seen: u32,
    /// The entries of this generation hold for `setting`.
    generation: u32,
    setting: Option<(Mode, Request)>,
}

/// One line of the processor's cache.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Entry {
    text: [u8; LONGEST_TEXT],
    len: u8,
    size: u8,
    bytes: [u8; 8],
    generation: u32,
    row: RowId,
    /// For the label.
    relocation: Option<RelocKind>,
}

/// Where an instruction that was not found would go.
pub struct Vacancy {
    slot: usize,
    /// The label that it ends with.
    label: Option<Label>,
}

#[derive(Clone, Copy)]
struct Label {
    start: usize,
    /// How much of the text is the same for every such label.
    shared: usize,
}

/// The last operand, if it is a name that cannot be a register or a keyword.
#[inline]
fn last_label(text: &[u8], mode: Mode) -> Option<Label> {
    let start = text.iter().rposition(|byte| !is_name_byte(*byte))? + 1;
    match text.split_at(start) {
        (_, [b'.', b'L', ..]) => Some(Label { start, shared: start + ".L".len() }),
        // Arm's `bl` has no other operand, and its registers have short names.
        (b"bl\t" | b"bl ", [b'a'..=b'z' | b'_', _, _, _, _, ..]) if !matches!(mode, Mode::Custom(_)) => {
            Some(Label { start, shared: start })
        }
        _ => None,
    }
}

/// All of `text` but what tells its label from another.
#[inline]
fn key(text: &[u8], label: Option<Label>) -> &[u8] {
    label.map_or(text, |label| &text[..label.shared])
}

impl Memo {
    /// For when a word changes its meaning.
    pub fn forget(&mut self) {
        self.generation += 1;
    }

    /// An encoding with a fixup holds only if that operand turns out to be a symbol with no value yet.
    #[inline]
    pub fn find(&mut self, text: &[u8], mode: Mode, request: &Request) -> Result<Encoding, Option<Vacancy>> {
        self.seen = self.seen.saturating_add(1);
        if self.seen < WARM_UP {
            return Err(None);
        }
        match &self.setting {
            Some(setting) if setting.0 == mode && setting.1 == *request => {}
            // A short stay in another context, as in an IT block, is not worth all that is known.
            Some(setting)
                if setting.0 == mode
                    && setting.1.features == request.features
                    && (request.context > setting.1.context || request.min_size > setting.1.min_size) =>
            {
                return Err(None);
            }
            _ => {
                self.setting = Some((mode, *request));
                self.forget();
            }
        }
        let slots = SLOTS[usize::from(self.seen >= LONG_FILE)];
        if self.slots.len() != slots {
            self.slots.resize(slots, None);
        }
        let label = last_label(text, mode);
        let key = key(text, label);
        if key.len() > LONGEST_TEXT {
            return Err(None);
        }
        let slot = FxBuildHasher.hash_one(key) as usize & (slots - 1);
        match &self.slots[slot] {
            Some(entry) if entry.generation == self.generation && entry.text[..entry.len.into()] == *key => {
                Ok(Encoding {
                    bytes: SmallVec::from_buf_and_len(entry.bytes, entry.size.into()),
                    fixup: label.map(|label| Fixup {
                        id: 0,
                        range: label.start..text.len(),
                        kind: entry.relocation,
                    }),
                    row: entry.row,
                })
            }
            _ => Err(Some(Vacancy { slot, label })),
        }
    }

    /// `asked` is how many expressions the table had to ask about.
    #[inline]
    pub fn keep(&mut self, Vacancy { slot, label }: Vacancy, text: &[u8], encoding: &Encoding, asked: usize) {
        let symbolic = encoding.fixup.as_ref().map(|fixup| fixup.range.clone());
        if asked != usize::from(label.is_some()) || symbolic != label.map(|label| label.start..text.len()) {
            return;
        }
        let key = key(text, label);
        let entry = self.slots[slot].insert(Entry {
            text: [0; LONGEST_TEXT],
            len: key.len() as u8,
            size: encoding.bytes.len() as u8,
            bytes: [0; 8],
            generation: self.generation,
            row: encoding.row,
            relocation: encoding.fixup.as_ref().and_then(|fixup| fixup.kind),
        });
        entry.text[..key.len()].copy_from_slice(key);
        entry.bytes[..encoding.bytes.len()].copy_from_slice(&encoding.bytes);
    }
}
