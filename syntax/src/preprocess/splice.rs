//! Joins each line that ends in a backslash to the next, before anything else reads the text.

use memchr::memchr_iter;

use super::lexer::is_blank;
use crate::{Loc, Piece};

/// The joined text and its pieces, or `None` where no line is continued. `base` locates `text`.
pub fn splice(text: &[u8], base: u32) -> Option<(Vec<u8>, Vec<Piece>)> {
    let (mut joined, mut pieces, mut start) = (Vec::new(), Vec::new(), 0);
    let mut copy = |range: std::ops::Range<usize>| {
        pieces.push(Piece { at: joined.len() as u32, from: Loc::at(base, range.clone()), argument: None });
        joined.extend_from_slice(&text[range]);
    };
    for backslash in memchr_iter(b'\\', text) {
        let end = backslash + 1 + text[backslash + 1..].iter().take_while(|&&byte| is_blank(byte)).count();
        let newline = match text[end..] {
            [b'\r', b'\n', ..] => 2,
            [b'\r' | b'\n', ..] => 1,
            _ => continue,
        };
        copy(start..backslash);
        start = end + newline;
    }
    if start == 0 {
        return None;
    }
    copy(start..text.len());
    Some((joined, pieces))
}
