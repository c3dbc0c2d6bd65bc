//! Decodes one instruction after another.

use addend_isa::{Disassembler, Disassembly, Features, Mode, Options, Request, Target, ThumbContext};
use rustc_hash::FxHashMap;

pub(super) struct Decoder {
    pub mode: Mode,
    disassembler: Disassembler<'static>,
    /// The target's own come first: some bits are one instruction on a Cortex-M, and another elsewhere.
    features: Features,
    thumb: ThumbContext,
    /// Compilers repeat themselves: most instructions have been seen before. By bits and context.
    seen: FxHashMap<(u32, u64), Disassembly>,
}

impl Decoder {
    pub fn new(mode: Mode, target: &Target) -> Decoder {
        let options = Options { target: target.clone(), ..Options::default() };
        let features = mode.isa().features(&options).unwrap_or(Features::ALL);
        let (thumb, seen) = Default::default();
        Decoder { mode, disassembler: Disassembler::new(mode.isa()), features, thumb, seen }
    }

    pub fn next(&mut self, bytes: &[u8], address: u64) -> Option<Disassembly> {
        let bits = match (self.mode, bytes) {
            (Mode::T32, &[low, high @ 0..0xe8, ..]) => Some(u32::from_le_bytes([low, high, 0, 0])),
            _ => bytes.first_chunk().map(|word| u32::from_le_bytes(*word)),
        };
        let key = bits.map(|bits| (bits, self.thumb.bits()));
        let found = key.and_then(|key| self.seen.get(&key).cloned()).or_else(|| {
            let found = self.decode(bytes, address)?;
            self.seen.extend(
                key.filter(|_| found.label.is_none() && found.size <= 4).map(|key| (key, found.clone())),
            );
            Some(found)
        });
        if self.mode == Mode::T32 {
            self.thumb.advance(found.as_ref().map_or(&[], |found| &bytes[..found.size]));
        }
        found
    }

    fn decode(&mut self, bytes: &[u8], address: u64) -> Option<Disassembly> {
        let own =
            Request { address, features: self.features, context: self.thumb.bits(), ..Request::default() };
        let any = Request { features: Features::ALL, ..own };
        self.disassembler.disassemble(bytes, &own).or_else(|| self.disassembler.disassemble(bytes, &any))
    }
}
