//! What vector and floating-point instructions compute, apart from where their operands are.
//!
//! Operations go by their A64 mnemonics. 32-bit Arm has the same ones under other names, so it lifts through
//! these too. Throughout, `d` is what the destination held, and `n` and `m` are the sources. A scalar is a
//! vector of one lane.

mod float;
mod integer;

pub(super) use self::float::conversion;
use crate::uop::{Builder, IntOp, Resize, Shape, Value, Vector, VectorOp, mask};

pub(super) const ZEROS: Vector = [Value::ZERO; 2];

/// Builds operations on vectors of one shape.
pub(super) struct Simd<'b> {
    pub b: &'b mut Builder,
    pub shape: Shape,
    /// Floating point ignores the controls, as in 32-bit Arm's vectors.
    pub standard: bool,
}

pub(super) fn low(value: Value) -> Vector {
    [value, Value::ZERO]
}

/// A one in the lowest bit of each lane of 64 bits.
fn lane_ones(bits: u8) -> u64 {
    u64::MAX / mask(bits.into())
}

/// The 64 bits that `cmode`, `op` and eight bits of an immediate stand for, before any inversion.
pub(super) fn expand_immediate(op: bool, cmode: u8, byte: u64) -> u64 {
    use crate::uop::FloatFormat::{Double, Single};
    match (cmode >> 1, cmode & 1, op) {
        (0..4, ..) => (byte << ((cmode >> 1) * 8)) * lane_ones(32),
        (4 | 5, ..) => (byte << ((cmode >> 1 & 1) * 8)) * lane_ones(16),
        (6, wide, _) => (((byte + 1) << (8 << wide)) - 1) * lane_ones(32),
        (_, 0, false) => byte * lane_ones(8),
        (_, 0, true) => crate::codec::byte_mask(byte),
        (_, _, false) => Single.expand_immediate(byte) * lane_ones(32),
        (_, _, true) => Double.expand_immediate(byte),
    }
}

impl<'b> Simd<'b> {
    pub fn new(b: &'b mut Builder, shape: Shape) -> Simd<'b> {
        Simd { b, shape, standard: false }
    }

    pub fn with(&mut self, shape: Shape) -> Simd<'_> {
        Simd { b: self.b, shape, standard: self.standard }
    }

    pub fn wide(&mut self) -> Simd<'_> {
        self.with(self.shape.widened())
    }

    /// Applies an operation to each half of a vector that the shape reaches.
    pub fn halves(&mut self, mut operation: impl FnMut(&mut Builder, usize) -> Value) -> Vector {
        let low = operation(self.b, 0);
        let low = self.b.truncate(self.shape.total_bits().min(64) as u8, low);
        [low, if self.shape.is_full() { operation(self.b, 1) } else { Value::ZERO }]
    }

    /// An integer operation on each lane. Saturation sets the sticky flag.
    pub fn lanes(&mut self, op: IntOp, n: Vector, m: Vector) -> Vector {
        let is_bitwise = matches!(op, IntOp::And | IntOp::AndNot | IntOp::Or | IntOp::Xor);
        if is_bitwise || self.shape.bits == 64 && matches!(op, IntOp::Add | IntOp::Sub | IntOp::Equal) {
            return self.halves(|b, half| b.int(op, 64, n[half], m[half]));
        }
        self.b.vector(VectorOp::Int { op, shape: self.shape, sticky: true }, &[n, m])
    }

    pub fn constant(&self, lane: u64) -> Vector {
        [Value::Const((lane & mask(self.shape.bits.into())) * lane_ones(self.shape.bits)); 2]
    }

    /// A value's low bits in every lane.
    pub fn splat(&mut self, value: Value) -> Vector {
        let lane = self.b.truncate(self.shape.bits, value);
        let fills = self.shape.bits == 64 || self.shape.lanes == 1;
        let half = if fills { lane } else { self.b.mul(64, lane, lane_ones(self.shape.bits)) };
        self.halves(|_, _| half)
    }

    pub fn element(&mut self, vector: Vector, index: u8, signed: bool) -> Value {
        let bit = index * self.shape.bits;
        self.b.extract(vector[usize::from(bit / 64)], bit % 64, self.shape.bits, signed)
    }

    /// One lane of a vector in every lane.
    pub fn duplicate(&mut self, vector: Vector, index: u8) -> Vector {
        let element = self.element(vector, index, false);
        self.splat(element)
    }

    pub fn replace(&mut self, mut vector: Vector, index: u8, value: Value) -> Vector {
        let bit = index * self.shape.bits;
        let half = &mut vector[usize::from(bit / 64)];
        *half = self.b.insert(*half, value, bit % 64, self.shape.bits);
        vector
    }

    /// Each lane is the one of `n` and then `m` that `source` gives for its index. `None` is zero.
    pub fn shuffle(&mut self, n: Vector, m: Vector, source: impl Fn(u8) -> Option<u8>) -> Vector {
        let Shape { bits, lanes } = self.shape;
        let size = bits / 8;
        let index = |byte: u8| {
            let lane = source(byte / size).filter(|_| byte / size < lanes)?;
            Some(lane / lanes * 16 + lane % lanes * size + byte % size)
        };
        self.b.vector(
            VectorOp::Shuffle(std::array::from_fn(|byte| index(byte as u8).unwrap_or(u8::MAX))),
            &[n, m],
        )
    }

    /// `zip`, `uzp` or `trn`. `part` is 0 for the first result and 1 for the second.
    pub fn permute(&mut self, name: &str, part: u8, n: Vector, m: Vector) -> Vector {
        let lanes = self.shape.lanes;
        self.shuffle(n, m, |lane| match name {
            "zip" => Some(lane % 2 * lanes + part * lanes / 2 + lane / 2),
            "uzp" => Some(lane * 2 + part),
            _ => Some(lane % 2 * lanes + lane / 2 * 2 + part),
        })
    }

    /// The first and the second of each pair of neighbours in `n` and then `m`.
    pub fn pairs(&mut self, n: Vector, m: Vector) -> [Vector; 2] {
        [0, 1].map(|part| self.permute("uzp", part, n, m))
    }

    /// Combines neighbours with an operation of [`Simd::binary`] until one lane is left.
    pub fn reduce(&mut self, name: &str, mut vector: Vector) -> Option<Vector> {
        let mut shape = self.shape;
        while shape.lanes > 1 {
            let [even, odd] = self.with(shape).pairs(vector, ZEROS);
            shape.lanes /= 2;
            vector = self.with(shape).binary(name, ZEROS, even, odd)?;
        }
        Some(vector)
    }

    /// Each byte of `indices` picks one from the table, or else keeps that of `fallback`.
    pub fn look_up(&mut self, table: &[Vector], entry_size: u8, indices: Vector, fallback: Vector) -> Vector {
        let parts = (0..).step_by(entry_size.into()).zip(table);
        let found = parts.fold(fallback, |found, (first, &part)| {
            self.b.vector(VectorOp::Lookup { first, size: entry_size }, &[part, indices, found])
        });
        self.halves(|_, half| found[half])
    }

    /// The lanes of the low half, at twice the width.
    pub fn extend(&mut self, signed: bool, n: Vector) -> Vector {
        let resize = Resize { signed, saturate: None };
        self.b.vector(VectorOp::Resize { resize, shape: self.shape, to_bits: self.shape.bits * 2 }, &[n])
    }

    /// Lanes of twice the width, cut down to the shape's.
    pub fn narrow(&mut self, signed: bool, saturate: Option<bool>, n: Vector) -> Vector {
        let resize = Resize { signed, saturate };
        self.b
            .vector(VectorOp::Resize { resize, shape: self.shape.widened(), to_bits: self.shape.bits }, &[n])
    }

    /// The bits of `ones` where `selector` has ones, and elsewhere those of `zeros`.
    pub fn blend(&mut self, selector: Vector, ones: Vector, zeros: Vector) -> Vector {
        let differing = self.lanes(IntOp::Xor, ones, zeros);
        let flipped = self.lanes(IntOp::And, differing, selector);
        self.lanes(IntOp::Xor, flipped, zeros)
    }

    /// Loads or stores whole registers that lie one after the other, and gives those that were loaded.
    pub fn transfer(
        &mut self,
        registers: &[Vector],
        interleaved: bool,
        load: bool,
        base: Value,
        start: u64,
    ) -> Vec<Vector> {
        let halves = 1 + usize::from(self.shape.is_full());
        let offset = |register: usize, half: usize| start + (register * halves + half) as u64 * 8;
        if load {
            let read = |register| self.halves(|b, half| b.load(8, false, base, offset(register, half)));
            let loaded: Vec<Vector> = (0..registers.len()).map(read).collect();
            return if interleaved { self.interleave(&loaded, false) } else { loaded };
        }
        let stored = if interleaved { self.interleave(registers, true) } else { registers.to_vec() };
        for (register, vector) in stored.iter().enumerate() {
            (0..halves).for_each(|half| self.b.store(8, vector[half], base, offset(register, half)));
        }
        Vec::new()
    }

    /// Loads or stores one lane of each register, and gives those that were loaded. With no index, a load fills
    /// every lane.
    pub fn transfer_lane(
        &mut self,
        registers: &[Vector],
        index: Option<u8>,
        load: bool,
        base: Value,
    ) -> Vec<Vector> {
        let (bytes, mut loaded) = (self.shape.bits / 8, Vec::new());
        for (offset, &register) in (0u64..).step_by(bytes.into()).zip(registers) {
            if load {
                let value = self.b.load(bytes, false, base, offset);
                loaded.push(match index {
                    Some(index) => self.replace(register, index, value),
                    None => self.splat(value),
                });
            } else {
                let value = self.element(register, index.unwrap_or(0), false);
                self.b.store(bytes, value, base, offset);
            }
        }
        loaded
    }

    /// Sorts the structures of memory, `count` lanes each, into a vector for each member, or back if `store`.
    fn interleave(&mut self, vectors: &[Vector], store: bool) -> Vec<Vector> {
        let (count, lanes) = (vectors.len() as u8, self.shape.lanes);
        let source = |vector: u8, lane: u8| match (store, vector * lanes + lane) {
            (true, place) => place % count * lanes + place / count,
            (false, _) => lane * count + vector,
        };
        let gather = |vector: u8| {
            let parts = (0..).zip(vectors.chunks(2)).map(|(chunk, pair): (u8, _)| {
                let within = |lane| {
                    source(vector, lane).checked_sub(chunk * 2 * lanes).filter(|&lane| lane < 2 * lanes)
                };
                self.shuffle(pair[0], pair[pair.len() - 1], within)
            });
            let parts: Vec<Vector> = parts.collect();
            parts.into_iter().reduce(|a, b| self.lanes(IntOp::Or, a, b)).unwrap_or(ZEROS)
        };
        (0..count).map(gather).collect()
    }

    /// An operation on two vectors of the result's shape.
    pub fn binary(&mut self, name: &str, d: Vector, n: Vector, m: Vector) -> Option<Vector> {
        const PAIRWISE: [&str; 10] =
            ["addp", "smaxp", "umaxp", "sminp", "uminp", "faddp", "fmaxp", "fminp", "fmaxnmp", "fminnmp"];
        if PAIRWISE.contains(&name) {
            let [even, odd] = self.pairs(n, m);
            return self.binary(&name[..name.len() - 1], d, even, odd);
        }
        if name.starts_with('f') {
            self.float_binary(name, d, n, m)
        } else {
            self.integer_binary(name, d, n, m)
        }
    }

    /// An operation on one vector of the result's shape.
    pub fn unary(&mut self, name: &str, d: Vector, n: Vector) -> Option<Vector> {
        self.integer_unary(name, d, n).or_else(|| self.float_unary(name, 0, n))
    }
}
