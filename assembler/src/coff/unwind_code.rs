//! Windows' unwind codes for ARM64. Each stands for one instruction of a prologue or an epilogue.

use smallvec::{SmallVec, smallvec};

pub const FRAME_POINTER: u8 = 29;
pub const LINK_REGISTER: u8 = 30;
pub const FIRST_SAVED: u8 = 19;
pub const FIRST_SAVED_FLOAT: u8 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Allocate(u32),
    Save(Save),
    /// A register and the link register, at an offset.
    SaveWithLink(u8, u32),
    /// A save outside the usual convention.
    SaveAny(Save),
    /// The frame pointer is set to the stack pointer plus this.
    SetFramePointer(u32),
    /// A code that is these bytes, whatever is around it.
    Plain(&'static [u8]),
    /// A code of SVE, with its operands in place.
    Scalable([u8; 3], usize),
}

pub const NOP: Code = Code::Plain(&[0xe3]);
pub const END: Code = Code::Plain(&[0xe4]);
/// What follows is the prologue of the function that this is a later part of.
pub const END_OF_PART: Code = Code::Plain(&[0xe5]);
pub const SAVE_NEXT: Code = Code::Plain(&[0xe6]);
pub const SIGN_RETURN: Code = Code::Plain(&[0xfc]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Save {
    pub bank: Bank,
    pub register: u8,
    pub is_pair: bool,
    /// Whether the stack pointer first moves down by `offset`, and the save is at its new place.
    pub pushes: bool,
    pub offset: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    X,
    D,
    Q,
}

impl Code {
    pub fn bytes(self) -> SmallVec<[u8; 4]> {
        let wide = |word: u32| SmallVec::from_slice(&(word as u16).to_be_bytes());
        match self {
            Code::Allocate(size @ ..0x200) => smallvec![(size / 16) as u8],
            Code::Allocate(size @ ..0x8000) => wide(0xc000 | (size / 16)),
            Code::Allocate(size) => (0xe000_0000 | (size / 16)).to_be_bytes().into(),
            Code::Save(Save { bank, register, is_pair, pushes, offset }) => {
                let slot = offset / 8 - u32::from(pushes);
                let index =
                    u32::from(register - if bank == Bank::X { FIRST_SAVED } else { FIRST_SAVED_FLOAT });
                match (bank, register, is_pair, pushes) {
                    (Bank::X, FIRST_SAVED, true, true) if offset < 256 => {
                        smallvec![0x20 | (offset / 8) as u8]
                    }
                    (Bank::X, FRAME_POINTER, true, _) => smallvec![0x40 << u8::from(pushes) | slot as u8],
                    (Bank::X, _, true, _) => wide(0xc800 | u32::from(pushes) << 10 | index << 6 | slot),
                    (Bank::X, _, false, false) => wide(0xd000 | index << 6 | slot),
                    (Bank::X, _, false, true) => wide(0xd400 | index << 5 | slot),
                    (_, _, true, _) => wide(0xd800 | u32::from(pushes) << 9 | index << 6 | slot),
                    (_, _, false, false) => wide(0xdc00 | index << 6 | slot),
                    (_, _, false, true) => wide(0xde00 | index << 5 | slot),
                }
            }
            Code::SaveWithLink(register, offset) => {
                wide(0xd600 | u32::from((register - FIRST_SAVED) / 2) << 6 | (offset / 8))
            }
            Code::SaveAny(save) => {
                let slot = (save.offset / save.free_scale()) as u8 - u8::from(save.pushes);
                let which = u8::from(save.is_pair) << 6 | u8::from(save.pushes) << 5 | save.register;
                smallvec![0xe7, which, (save.bank as u8) << 6 | slot]
            }
            Code::SetFramePointer(0) => smallvec![0xe1],
            Code::SetFramePointer(offset) => smallvec![0xe2, (offset / 8) as u8],
            Code::Plain(bytes) => bytes.into(),
            Code::Scalable(bytes, len) => bytes[..len].into(),
        }
    }
}

impl Save {
    /// The unit of the offset in a [`Code::SaveAny`].
    pub fn free_scale(self) -> u32 {
        if self.is_pair || self.pushes || self.bank == Bank::Q { 16 } else { 8 }
    }

    /// What [`SAVE_NEXT`] stands for after this one.
    pub fn next(self) -> Save {
        let offset = if self.pushes { 16 } else { self.offset + 16 };
        Save { register: self.register.saturating_add(2), pushes: false, offset, ..self }
    }
}

/// Puts [`SAVE_NEXT`] for each pair of general registers that follows on from the pair before. Some versions of
/// Windows get it wrong for floating-point pairs.
pub fn shorten(codes: &[Code]) -> Vec<Code> {
    let mut expected = None;
    let short = |&code: &Code| {
        let follows = |save: Save| save.register != FRAME_POINTER && expected == Some(save);
        let (short, pair) = match code {
            Code::Save(save) if follows(save) => (SAVE_NEXT, Some(save)),
            Code::Save(save @ Save { bank: Bank::X, is_pair: true, .. }) => (code, Some(save)),
            _ => (code, expected.filter(|_| code == SAVE_NEXT)),
        };
        expected = pair.map(Save::next);
        short
    };
    codes.iter().map(short).collect()
}
