//! Converts between byte offsets and lines.

use std::ops::Range;

/// A line and a byte offset within it, both from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// Where each line of a text starts. As in editors, `\n`, `\r\n` and a lone `\r` each end a line.
#[derive(Clone, Debug)]
pub struct LineIndex {
    starts: Vec<u32>,
    len: u32,
}

impl LineIndex {
    pub fn new(text: &[u8]) -> LineIndex {
        let ends = memchr::memchr2_iter(b'\n', b'\r', text)
            .filter(|&at| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n'));
        let starts = std::iter::once(0).chain(ends.map(|at| at as u32 + 1)).collect();
        LineIndex { starts, len: text.len() as u32 }
    }

    pub fn position(&self, offset: u32) -> Position {
        let offset = offset.min(self.len);
        let line = self.starts.partition_point(|&start| start <= offset) - 1;
        Position { line: line as u32, column: offset - self.starts[line] }
    }

    /// The bytes of a line with its ending. Past the last line, an empty range at the end.
    pub fn line(&self, line: u32) -> Range<usize> {
        let start = |line: usize| self.starts.get(line).copied().unwrap_or(self.len) as usize;
        start(line as usize)..start(line as usize + 1)
    }
}
