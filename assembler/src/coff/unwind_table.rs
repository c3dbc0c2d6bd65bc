//! Encodes a function's unwind codes as a record of `.xdata`, or where they follow the standard pattern, as one word.

use super::unwind_code::{
    Bank, Code, END, END_OF_PART, FIRST_SAVED, FIRST_SAVED_FLOAT, FRAME_POINTER, LINK_REGISTER, NOP,
    SAVE_NEXT, SIGN_RETURN, Save, shorten,
};

/// A function, measured in instructions. All its codes are in the order of a prologue.
pub struct Layout<'f> {
    pub length: u32,
    pub prologue: &'f [Code],
    /// Where each starts, and its codes.
    pub epilogues: Vec<(u32, &'f [Code])>,
    pub has_handler: bool,
    pub part: Part,
}

/// A record covers less than 1 MiB, so a longer function is described in parts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Whole,
    First,
    /// The prologue has run before it.
    Later,
}

pub enum Unwind {
    Packed(u32),
    Record(Vec<u8>),
}

/// The most that one instruction of a standard prologue takes from the stack pointer.
const LARGEST_STEP: u32 = 4080;

const LONGEST_PART: u32 = (1 << 18) - 1;

/// Codes as an unwinder reads them: the last instruction of the prologue first.
fn serialize(codes: &[Code]) -> Vec<u8> {
    codes.iter().rev().chain([&END]).flat_map(|code| code.bytes()).collect()
}

impl<'f> Layout<'f> {
    /// The parts of a whole function, each with where it starts. None ends within an epilogue.
    pub fn parts(&self) -> Vec<(u32, Layout<'f>)> {
        let (mut parts, mut start) = (Vec::new(), 0);
        while parts.is_empty() || start < self.length {
            let limit = start + LONGEST_PART;
            let is_cut = |(at, codes): &&(u32, &[Code])| {
                (start + 1..=limit).contains(at) && at + codes.len() as u32 + 1 > limit
            };
            let end = match self.length <= limit {
                true => self.length,
                false => self.epilogues.iter().find(is_cut).map_or(limit, |(at, _)| *at),
            };
            let own =
                self.epilogues.iter().filter(|(at, _)| *at >= start && (*at < end || end == self.length));
            let part = match start {
                0 if end == self.length => Part::Whole,
                0 => Part::First,
                _ => Part::Later,
            };
            let epilogues = own.map(|(at, codes)| (at - start, *codes)).collect();
            parts.push((start, Layout { length: end - start, epilogues, part, ..*self }));
            start = end;
        }
        parts
    }

    pub fn encode(&self) -> Result<Unwind, &'static str> {
        let prologue = shorten(self.prologue);
        let before = if self.part == Part::Later { END_OF_PART.bytes() } else { Default::default() };
        let mut codes = [&before[..], &serialize(&prologue)].concat();
        let mut seen: Vec<(Vec<Code>, usize)> = Vec::new();
        let mut scopes = Vec::new();
        for &(start, epilogue) in &self.epilogues {
            let epilogue = shorten(epilogue);
            let index = match seen.iter().find(|(known, _)| *known == epilogue) {
                Some(&(_, index)) => index,
                None if prologue.starts_with(&epilogue) => {
                    before.len() + serialize(&prologue[epilogue.len()..]).len() - 1
                }
                None => {
                    let index = codes.len();
                    codes.extend(serialize(&epilogue));
                    seen.push((epilogue, index));
                    index
                }
            };
            scopes.push(start | (index as u32) << 22);
        }
        // One epilogue that ends the function needs no scope: the header has room for where its codes start.
        let sole = match (&*self.epilogues, &*scopes) {
            ([(start, epilogue)], [scope]) if start + epilogue.len() as u32 + 1 == self.length => {
                Some(scope >> 22)
            }
            ([], _) if self.part == Part::Later => Some(0),
            _ => None,
        };
        let sole = sole.filter(|index| *index < 32 && codes.len() <= 124);
        let mirrors =
            sole == Some(0) || sole == Some(1) && prologue.last() == Some(&Code::SetFramePointer(0));
        if mirrors
            && self.part == Part::Whole
            && seen.is_empty()
            && let Some(word) = self.packed(&prologue)
        {
            return Ok(Unwind::Packed(word));
        }
        let (count, words) = (sole.unwrap_or(scopes.len() as u32), codes.len().div_ceil(4) as u32);
        if count > 0xffff || words > 0xff {
            return Err("this function has more unwind codes than one record can hold");
        }
        let header = self.length | u32::from(self.has_handler) << 20 | u32::from(sole.is_some()) << 21;
        let mut record = match count < 32 && words < 32 {
            true => vec![header | count << 22 | words << 27],
            false => vec![header, count | words << 16],
        };
        record.extend(scopes.iter().filter(|_| sole.is_none()));
        codes.resize(4 * words as usize, NOP.bytes()[0]);
        Ok(Unwind::Record(record.iter().flat_map(|word| word.to_le_bytes()).chain(codes).collect()))
    }

    /// The one word, if the prologue is just what an unwinder would make of that word.
    fn packed(&self, prologue: &[Code]) -> Option<u32> {
        let frame = Frame::of(self.prologue)?;
        let fits = frame.general <= 10
            && frame.float <= 8
            && frame.float != 1
            && frame.size < 8192
            && self.length < 2048;
        // Older versions of Windows unwind this frame wrongly from a packed word.
        let is_misread = frame.saves_link && frame.general == 1 && frame.float > 0;
        if self.has_handler
            || is_misread
            || !fits
            || !frame.size.is_multiple_of(16)
            || shorten(&frame.standard_prologue()?) != prologue
        {
            return None;
        }
        let link = match (frame.is_signed, frame.is_chained) {
            (true, true) => 2,
            (true, false) => return None,
            (false, true) => 3,
            (false, false) => u32::from(frame.saves_link),
        };
        let registers = u32::from(frame.float.saturating_sub(1)) << 13 | u32::from(frame.general) << 16;
        Some(1 | self.length << 2 | registers | link << 21 | (frame.size / 16) << 23)
    }
}

/// What the packed form says of a prologue.
#[derive(Default)]
struct Frame {
    general: u8,
    float: u8,
    /// Whether the link register is saved with the others, and not in a frame record.
    saves_link: bool,
    is_chained: bool,
    is_signed: bool,
    size: u32,
}

impl Frame {
    fn of(prologue: &[Code]) -> Option<Frame> {
        let mut frame = Frame::default();
        for &code in prologue.get(..prologue.len().min(32))? {
            match code {
                Code::Allocate(size) => frame.size = frame.size.checked_add(size)?,
                Code::Save(save) => {
                    frame.size += if save.pushes { save.offset } else { 0 };
                    match (save.bank, save.register) {
                        (Bank::X, FRAME_POINTER) => frame.is_chained = true,
                        (Bank::X, LINK_REGISTER) => frame.saves_link = true,
                        (Bank::X, _) => frame.general += 1 + u8::from(save.is_pair),
                        _ => frame.float += 1 + u8::from(save.is_pair),
                    }
                }
                Code::SaveWithLink(..) => (frame.general, frame.saves_link) = (frame.general + 1, true),
                SAVE_NEXT => frame.general += 2,
                SIGN_RETURN => frame.is_signed = true,
                Code::SetFramePointer(_) => {}
                _ => return None,
            }
        }
        (!frame.saves_link || !frame.is_chained).then_some(frame)
    }

    fn standard_prologue(&self) -> Option<Vec<Code>> {
        let general_size = 8 * u32::from(self.general + u8::from(self.saves_link));
        let saved = (general_size + 8 * u32::from(self.float)).next_multiple_of(16);
        let save = |bank, register, is_pair, offset| {
            Code::Save(Save {
                bank,
                register,
                is_pair,
                pushes: offset == 0,
                offset: if offset == 0 { saved } else { offset },
            })
        };
        let mut codes = Vec::from_iter(self.is_signed.then_some(SIGN_RETURN));
        for index in (0..self.general).step_by(2) {
            let (register, offset, is_pair) =
                (FIRST_SAVED + index, 8 * u32::from(index), index + 1 < self.general);
            let is_with_link = !is_pair && self.saves_link;
            // No code both pushes and saves a register with the link register.
            codes.extend((is_with_link && index == 0).then_some(Code::Allocate(saved)));
            codes.push(match is_with_link {
                true => Code::SaveWithLink(register, offset),
                false => save(Bank::X, register, is_pair, offset),
            });
        }
        if self.saves_link && self.general.is_multiple_of(2) {
            codes.push(save(Bank::X, LINK_REGISTER, false, general_size - 8));
        }
        for index in (0..self.float).step_by(2) {
            codes.push(save(
                Bank::D,
                FIRST_SAVED_FLOAT + index,
                index + 1 < self.float,
                general_size + 8 * u32::from(index),
            ));
        }
        let locals = self.size.checked_sub(saved)?;
        let record = Save { bank: Bank::X, register: FRAME_POINTER, is_pair: true, pushes: false, offset: 0 };
        if self.is_chained && locals <= 512 {
            codes.push(Code::Save(Save { pushes: true, offset: locals, ..record }));
        } else {
            let steps = [locals.min(LARGEST_STEP), locals.saturating_sub(LARGEST_STEP)];
            codes.extend(steps.into_iter().filter(|size| *size > 0).map(Code::Allocate));
            codes.extend(self.is_chained.then_some(Code::Save(record)));
        }
        codes.extend(self.is_chained.then_some(Code::SetFramePointer(0)));
        Some(codes)
    }
}
