//! The byte code that undoes a prologue, as Arm's exception-handling ABI (EHABI) defines it.
//!
//! Steps are given in the prologue's order, and an unwinder runs them in reverse.

use smallvec::{SmallVec, smallvec};

use crate::leb128;

const FINISH: u8 = 0xb0;
pub const SP: u8 = 13;

#[derive(Clone, Default)]
pub struct Opcodes {
    steps: Vec<SmallVec<[u8; 8]>>,
    /// How far `sp` is from where it was on entry.
    sp: i64,
    /// The part of that which no step undoes yet, so that several `.pad`s make one.
    pending: i64,
    /// The register that holds a copy of `sp`, and where that points.
    frame: Option<(u8, i64)>,
    /// Whether unwinding starts from that register.
    starts_from_frame: bool,
}

impl Opcodes {
    pub fn pad(&mut self, bytes: i64) {
        self.sp -= bytes;
        self.pending += bytes;
    }

    /// `mask` has a bit for each of `r0` to `r15`.
    pub fn save(&mut self, mut mask: u32) {
        self.push_down(4 * mask.count_ones());
        // One byte does for `r4` and those that follow it up to `r11`, with or without `lr`.
        let run = (mask >> 4).trailing_ones().min(8);
        let rest = mask >> (4 + run) << (4 + run);
        if run > 0 && rest & !(1 << 14) == 0 {
            self.steps.push(smallvec![0xa0 | u8::from(rest != 0) << 3 | (run - 1) as u8]);
            mask &= 15;
        }
        if mask >> 4 != 0 {
            self.steps.push(smallvec![0x80 | (mask >> 12) as u8, (mask >> 4) as u8]);
        }
        if mask & 15 != 0 {
            self.steps.push(smallvec![0xb1, mask as u8 & 15]);
        }
    }

    /// The code that `pac` gives a return address.
    pub fn save_authentication_code(&mut self) {
        self.push_down(4);
        self.steps.push(smallvec![0xb4]);
    }

    /// `mask` has a bit for each of `d0` to `d31`.
    pub fn save_doubles(&mut self, mask: u32) {
        self.push_down(8 * mask.count_ones());
        for (opcode, mut half) in [(0xc8, (mask >> 16) as u16), (0xc9, mask as u16)] {
            while let Some(last) = half.checked_ilog2() {
                let first = last + 1 - (half << half.leading_zeros()).leading_ones();
                self.steps.push(smallvec![opcode, (first << 4 | (last - first)) as u8]);
                half &= !(u16::MAX << first);
            }
        }
    }

    /// The register that a frame pointer can be measured from, besides `sp`.
    pub fn frame_register(&self) -> Option<u8> {
        self.frame.map(|(register, _)| register)
    }

    pub fn set_frame(&mut self, register: u8, base: u8, offset: i64) {
        let from = self.frame.filter(|_| base != SP).map_or(self.sp, |(_, place)| place);
        (self.frame, self.starts_from_frame) = (Some((register, from + offset)), true);
    }

    pub fn copy_sp(&mut self, register: u8, offset: i64) {
        self.push_down(0);
        self.frame = Some((register, self.sp + offset));
        self.release(-offset);
        self.steps.push(smallvec![0x90 | register]);
    }

    pub fn raw(&mut self, released: i64, bytes: &[u8]) {
        self.push_down(0);
        self.sp -= released;
        self.steps.push(bytes.into());
    }

    fn push_down(&mut self, bytes: u32) {
        let pending = std::mem::take(&mut self.pending);
        self.release(pending);
        self.sp -= i64::from(bytes);
    }

    /// A step that adds `bytes` to the stack pointer.
    fn release(&mut self, bytes: i64) {
        if bytes > 0x200 {
            let count = leb128::encode((bytes - 0x204) >> 2, false, 0);
            return self.steps.push([0xb2].into_iter().chain(count).collect());
        }
        let (direction, mut rest) = (if bytes < 0 { 0x40 } else { 0 }, bytes.abs());
        while rest > 0 {
            self.steps.push(smallvec![direction | ((rest.min(0x100) - 4) >> 2) as u8]);
            rest -= 0x100;
        }
    }

    /// All the bytes, in the order that they run.
    pub fn finish(mut self) -> Vec<u8> {
        match self.frame.filter(|_| self.starts_from_frame) {
            Some((register, place)) => {
                self.release(self.sp + self.pending - place);
                self.steps.push(smallvec![0x90 | register]);
            }
            None => self.push_down(0),
        }
        self.steps.into_iter().rev().flatten().collect()
    }
}

/// The words of a table entry, for one of the ABI's personality routines or for the program's own.
/// `None` if they do not fit.
pub fn pack(routine: Option<u8>, opcodes: &[u8]) -> Option<Vec<u32>> {
    let more_words = |header: usize| u8::try_from((header + opcodes.len()).div_ceil(4) - 1).ok();
    let mut bytes = match routine {
        Some(0) => more_words(1).filter(|more| *more == 0).map(|_| vec![0x80])?,
        Some(index) => vec![0x80 | index, more_words(2)?],
        None => vec![more_words(1)?],
    };
    bytes.extend(opcodes);
    bytes.resize(bytes.len().next_multiple_of(4), FINISH);
    Some(bytes.as_chunks().0.iter().map(|word| u32::from_be_bytes(*word)).collect())
}
