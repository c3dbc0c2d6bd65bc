//! The steps of AES, SHA, SM3, SM4 and CRC-32 that Arm has instructions for.
//!
//! The operands are the instruction's destination, first source and second source, in that order.

use std::array::from_fn;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CryptoOp {
    AesEncrypt,
    AesDecrypt,
    AesMix,
    AesUnmix,
    Sha1Choose,
    Sha1Parity,
    Sha1Majority,
    Sha1Schedule0,
    Sha1Schedule1,
    Sha256Hash,
    Sha256Hash2,
    Sha256Schedule0,
    Sha256Schedule1,
    Sha512Hash,
    Sha512Hash2,
    Sha512Schedule0,
    Sha512Schedule1,
    Sm3Schedule1,
    Sm3Schedule2,
    /// One of the four round steps `sm3tt1a` to `sm3tt2b`, using word `index` of the second source.
    Sm3Round {
        second: bool,
        late: bool,
        index: u8,
    },
    Sm4Encrypt,
    Sm4Key,
    /// Adds the low `bytes` of the second source to the checksum in the first.
    Crc32 {
        castagnoli: bool,
        bytes: u8,
    },
}

impl CryptoOp {
    pub(super) fn apply(self, d: u128, n: u128, m: u128) -> u128 {
        match self {
            CryptoOp::AesEncrypt => substitute(d ^ n, &AES_BOX, 5),
            CryptoOp::AesDecrypt => substitute(d ^ n, &AES_INVERSE_BOX, 13),
            CryptoOp::AesMix => mix_columns(n, [2, 3, 1, 1]),
            CryptoOp::AesUnmix => mix_columns(n, [14, 11, 13, 9]),
            CryptoOp::Sha1Choose => sha1_rounds(d, n, m, choose),
            CryptoOp::Sha1Parity => sha1_rounds(d, n, m, |x, y, z| x ^ y ^ z),
            CryptoOp::Sha1Majority => sha1_rounds(d, n, m, majority),
            CryptoOp::Sha1Schedule0 => (n << 64 | d >> 64) ^ d ^ m,
            CryptoOp::Sha1Schedule1 => {
                let mut next = words(d ^ n >> 32).map(|word| word.rotate_left(1));
                next[3] ^= next[0].rotate_left(1);
                join(next)
            }
            CryptoOp::Sha256Hash => sha256_rounds(d, n, m).0,
            CryptoOp::Sha256Hash2 => sha256_rounds(n, d, m).1,
            CryptoOp::Sha256Schedule0 => {
                let sigma = words(n << 96 | d >> 32).map(|x| x.rotate_right(7) ^ x.rotate_right(18) ^ x >> 3);
                join(from_fn(|i| sigma[i].wrapping_add(words(d)[i])))
            }
            CryptoOp::Sha256Schedule1 => sha256_schedule(d, n, m),
            CryptoOp::Sha512Hash => sha512_hash(halves(d), halves(n), halves(m)),
            CryptoOp::Sha512Hash2 => sha512_hash2(halves(d), halves(n), halves(m)),
            CryptoOp::Sha512Schedule0 => {
                let sigma =
                    [halves(d)[1], halves(n)[0]].map(|x| x.rotate_right(1) ^ x.rotate_right(8) ^ x >> 7);
                pair(from_fn(|i| sigma[i].wrapping_add(halves(d)[i])))
            }
            CryptoOp::Sha512Schedule1 => {
                let sigma = halves(n).map(|x| x.rotate_right(19) ^ x.rotate_right(61) ^ x >> 6);
                pair(from_fn(|i| sigma[i].wrapping_add(halves(d)[i]).wrapping_add(halves(m)[i])))
            }
            CryptoOp::Sm3Schedule1 => {
                let (mut next, m) = (words(d ^ n), words(m));
                for i in 0..4 {
                    next[i] = sm3_permute(next[i] ^ if i < 3 { m[i + 1] } else { next[0] }.rotate_left(15));
                }
                join(next)
            }
            CryptoOp::Sm3Schedule2 => {
                let mixed = n ^ join(words(m).map(|word| word.rotate_left(7)));
                d ^ mixed ^ u128::from(sm3_permute((mixed as u32).rotate_left(15))) << 96
            }
            CryptoOp::Sm3Round { second, late, index } => {
                sm3_round(words(d), words(n)[3], words(m)[usize::from(index & 3)], second, late)
            }
            CryptoOp::Sm4Encrypt => sm4_rounds(d, n, &[2, 10, 18, 24]),
            CryptoOp::Sm4Key => sm4_rounds(n, m, &[13, 23]),
            CryptoOp::Crc32 { castagnoli, bytes } => {
                let polynomial = if castagnoli { 0x82f6_3b78 } else { 0xedb8_8320 };
                let step =
                    |sum: u32, bit| sum >> 1 ^ ((sum ^ (m >> bit) as u32) & 1).wrapping_neg() & polynomial;
                (0..bytes * 8).fold(n as u32, step).into()
            }
        }
    }
}

fn words(vector: u128) -> [u32; 4] {
    from_fn(|i| (vector >> (32 * i)) as u32)
}

fn join(words: [u32; 4]) -> u128 {
    words.iter().rev().fold(0, |vector, &word| vector << 32 | u128::from(word))
}

fn halves(vector: u128) -> [u64; 2] {
    [vector as u64, (vector >> 64) as u64]
}

fn pair([low, high]: [u64; 2]) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

/// A product in the field of 256 elements whose polynomial is `x^8 + modulus`.
const fn field_product(mut a: u8, mut b: u8, modulus: u8) -> u8 {
    let mut product = 0;
    while b != 0 {
        product ^= a * (b & 1);
        a = a << 1 ^ ((a >> 7) * modulus);
        b >>= 1;
    }
    product
}

/// The 254th power, which is the inverse, and zero for zero.
const fn field_inverse(mut a: u8, modulus: u8) -> u8 {
    let (mut inverse, mut round) = (1, 0);
    while round < 7 {
        a = field_product(a, a, modulus);
        inverse = field_product(inverse, a, modulus);
        round += 1;
    }
    inverse
}

const AES_BOX: [u8; 256] = aes_boxes().0;
const AES_INVERSE_BOX: [u8; 256] = aes_boxes().1;

const fn aes_boxes() -> ([u8; 256], [u8; 256]) {
    let (mut forward, mut backward, mut byte) = ([0; 256], [0; 256], 0);
    while byte < 256 {
        let x = field_inverse(byte as u8, 0x1b);
        forward[byte] = x ^ x.rotate_left(1) ^ x.rotate_left(2) ^ x.rotate_left(3) ^ x.rotate_left(4) ^ 0x63;
        backward[forward[byte] as usize] = byte as u8;
        byte += 1;
    }
    (forward, backward)
}

/// Shifting the rows is the same as taking every `stride`th byte, around and around.
fn substitute(state: u128, table: &[u8; 256], stride: usize) -> u128 {
    u128::from_le_bytes(from_fn(|i| table[usize::from(state.to_le_bytes()[i * stride % 16])]))
}

fn mix_columns(state: u128, factors: [u8; 4]) -> u128 {
    let bytes = state.to_le_bytes();
    let term = |i: usize, k: usize| field_product(bytes[i & 12 | (i + k) & 3], factors[k], 0x1b);
    u128::from_le_bytes(from_fn(|i| (0..4).fold(0, |sum, k| sum ^ term(i, k))))
}

fn choose<T: std::ops::BitAnd<Output = T> + std::ops::BitXor<Output = T> + Copy>(x: T, y: T, z: T) -> T {
    (y ^ z) & x ^ z
}

fn majority<T: std::ops::BitAnd<Output = T> + std::ops::BitXor<Output = T> + Copy>(x: T, y: T, z: T) -> T {
    choose(x ^ y, z, y)
}

fn sha1_rounds(state: u128, e: u128, schedule: u128, function: fn(u32, u32, u32) -> u32) -> u128 {
    let ([mut a, mut b, mut c, mut d], mut e) = (words(state), e as u32);
    for word in words(schedule) {
        let next = e.wrapping_add(a.rotate_left(5)).wrapping_add(function(b, c, d)).wrapping_add(word);
        (a, b, c, d, e) = (next, a, b.rotate_left(30), c, d);
    }
    join([a, b, c, d])
}

fn sha256_rounds(low: u128, high: u128, schedule: u128) -> (u128, u128) {
    let (mut x, mut y) = (words(low), words(high));
    for word in words(schedule) {
        let ([a, b, c, d], [e, f, g, h]) = (x, y);
        let sigma1 = e.rotate_right(6) ^ e.rotate_right(11) ^ e.rotate_right(25);
        let sigma0 = a.rotate_right(2) ^ a.rotate_right(13) ^ a.rotate_right(22);
        let sum = h.wrapping_add(sigma1).wrapping_add(choose(e, f, g)).wrapping_add(word);
        x = [sum.wrapping_add(sigma0).wrapping_add(majority(a, b, c)), a, b, c];
        y = [sum.wrapping_add(d), e, f, g];
    }
    (join(x), join(y))
}

fn sha256_schedule(d: u128, n: u128, m: u128) -> u128 {
    let (mut next, middle) = (words(d), words(m << 96 | n >> 32));
    for i in 0..4 {
        let x = if i < 2 { words(m)[i + 2] } else { next[i - 2] };
        next[i] =
            next[i].wrapping_add(middle[i]).wrapping_add(x.rotate_right(17) ^ x.rotate_right(19) ^ x >> 10);
    }
    join(next)
}

fn sha512_hash(d: [u64; 2], n: [u64; 2], m: [u64; 2]) -> u128 {
    let round = |e: u64, f, g, sum: u64| {
        sum.wrapping_add(choose(e, f, g))
            .wrapping_add(e.rotate_right(14) ^ e.rotate_right(18) ^ e.rotate_right(41))
    };
    let high = round(m[1], n[0], n[1], d[1]);
    pair([round(high.wrapping_add(m[0]), m[1], n[0], d[0]), high])
}

fn sha512_hash2(d: [u64; 2], n: [u64; 2], m: [u64; 2]) -> u128 {
    let round = |a: u64, b, c, sum: u64| {
        sum.wrapping_add(majority(a, b, c))
            .wrapping_add(a.rotate_right(28) ^ a.rotate_right(34) ^ a.rotate_right(39))
    };
    let high = round(m[0], m[1], n[0], d[1]);
    pair([round(high, m[0], m[1], d[0]), high])
}

fn sm3_permute(x: u32) -> u32 {
    x ^ x.rotate_left(15) ^ x.rotate_left(23)
}

fn sm3_round([d, c, b, a]: [u32; 4], mixed: u32, word: u32, second: bool, late: bool) -> u128 {
    let function = match (late, second) {
        (false, _) => a ^ b ^ c,
        (true, false) => majority(a, b, c),
        (true, true) => choose(a, b, c),
    };
    let sum = function.wrapping_add(d).wrapping_add(word);
    if second {
        let sum = sum.wrapping_add(mixed);
        join([c, b.rotate_left(19), a, sum ^ sum.rotate_left(9) ^ sum.rotate_left(17)])
    } else {
        join([c, b.rotate_left(9), a, sum.wrapping_add(mixed ^ a.rotate_left(12))])
    }
}

/// SM4's box is an inversion between two uses of one affine map.
fn sm4_box(byte: u8) -> u8 {
    let affine = |x: u8| x ^ x.rotate_left(1) ^ x.rotate_left(3) ^ x.rotate_left(6) ^ x.rotate_left(7) ^ 0xd3;
    affine(field_inverse(affine(byte), 0xf5))
}

fn sm4_rounds(state: u128, keys: u128, rotations: &[u32]) -> u128 {
    join(words(keys).iter().fold(words(state), |[a, b, c, d], key| {
        let x = u32::from_le_bytes((b ^ c ^ d ^ key).to_le_bytes().map(sm4_box));
        [b, c, d, rotations.iter().fold(a ^ x, |sum, &places| sum ^ x.rotate_left(places))]
    }))
}
