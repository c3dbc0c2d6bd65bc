//! Passes over the lines that the preprocessor has nothing to do with, as most lines of assembly are.

/// The pairs of bytes that can start a macro's name, a comment, a literal or the next line.
///
/// Testing each pair takes no branch that is hard to predict, which finding each token's end does.
pub struct Skimmer {
    /// By first byte, a bit for each second one.
    pairs: [u64; 256],
}

impl Default for Skimmer {
    fn default() -> Skimmer {
        let mut pairs = [0; 256];
        b"/\"'\n\r".iter().for_each(|byte| pairs[usize::from(*byte)] = u64::MAX);
        Skimmer { pairs }
    }
}

impl Skimmer {
    pub fn stop_at(&mut self, name: &[u8]) {
        self.pairs[usize::from(name[0])] |= name.get(1).map_or(u64::MAX, |second| 1 << (second % 64));
    }

    /// The length of the line that `text` starts with, if it is certain to be plain, or else 0.
    #[inline]
    pub fn plain_length(&self, text: &[u8]) -> usize {
        let stop =
            text.windows(2).position(|pair| self.pairs[usize::from(pair[0])] >> (pair[1] % 64) & 1 != 0);
        stop.filter(|stop| matches!(text[*stop], b'\n' | b'\r')).unwrap_or(0)
    }
}
