//! What `stat` and its like say about a file, in each system's structure.

use super::{Kernel, USER_ID};
use crate::host::{Outcome, Status};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StatusLayout {
    /// The kernel's `struct stat`, or `stat64` on 32-bit Arm.
    Native,
    /// `struct statx`.
    Extended,
    /// glibc's on 32-bit Arm, with sizes of 32 bits.
    Short,
    X86,
    Apple,
}

impl Kernel<'_> {
    pub fn write_status(&mut self, address: u64, status: Status, layout: StatusLayout) -> Outcome<u64> {
        // The offsets of: mode, links, user, group, block size; size, blocks; the three times.
        let (total, small, large, times) = match (layout, self.cpu.word_size()) {
            (StatusLayout::Extended, _) => (256, [28, 16, 20, 24, 4], [40, 48], [64, 96, 112]),
            (StatusLayout::Native, 8) => (128, [16, 20, 24, 28, 56], [48, 64], [72, 88, 104]),
            (StatusLayout::Native, _) => (104, [16, 20, 24, 28, 56], [48, 64], [72, 80, 88]),
            (StatusLayout::Short, _) => (88, [16, 20, 24, 28, 48], [44, 52], [56, 64, 72]),
            (StatusLayout::X86, _) => (144, [24, 16, 28, 32, 56], [48, 64], [72, 88, 104]),
            (StatusLayout::Apple, _) => (144, [4, 6, 16, 20, 112], [96, 104], [32, 48, 64]),
        };
        let mut bytes = vec![0; total];
        let mut put = |offset: usize, size: usize, value: u64| {
            bytes[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
        };
        put(0, 4, if layout == StatusLayout::Extended { 0x7ff } else { 1 });
        let (facts, size) = (
            [status.mode.into(), 1, USER_ID, USER_ID, 4096],
            if layout == StatusLayout::Short { 4 } else { 8 },
        );
        small.into_iter().zip(facts).for_each(|(at, value)| put(at, 2, value));
        large
            .into_iter()
            .zip([status.size, status.size.div_ceil(512)])
            .for_each(|(at, value)| put(at, size, value));
        let inodes: &[usize] = match (layout, total) {
            (StatusLayout::Extended, _) => &[32],
            (StatusLayout::Native, 104) => &[12, 96],
            (StatusLayout::Short, _) => &[12],
            _ => &[8],
        };
        inodes.iter().for_each(|at| put(*at, 4, status.inode.into()));
        times.into_iter().for_each(|at| put(at, 4, status.modified));
        Ok(self.cpu.memory.write(address, &bytes).map(|()| 0)?)
    }
}
