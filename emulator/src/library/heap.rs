//! `malloc` and its relatives. A header before each block lets us name a bad or repeated `free`.

use super::Returned::{Int, Nothing, Word};
use super::{Call, Function, Returned, misuse};
use crate::Permissions;
use crate::host::{Errno, Outcome};
use crate::memory::{page_of, round_up_to_page};

pub(super) const FUNCTIONS: &[Function] = &[
    // The mangled names are C++'s `new` and `delete`.
    ("malloc _Znwm _Znam _Znwj _Znaj", |c| c.word().and_then(|size| give(c, size, HEADER))),
    ("aligned_alloc memalign", |c| c.words().and_then(|[alignment, size]| give(c, size, alignment))),
    ("posix_memalign", |c| {
        let ([pointer, alignment, size], word) = (c.words()?, c.word_size());
        let Word(block @ 1..) = give(c, size, alignment)? else { return Ok(Int(Errno::NO_MEMORY.0.into())) };
        Ok(c.memory().store(pointer, word, block).map(|()| Int(0))?)
    }),
    ("calloc", |c| {
        let size = c.words().map(|[count, size]| count.saturating_mul(size))?;
        let returned = give(c, size, HEADER)?;
        // A large block is fresh, and so already zero.
        if let (Word(block @ 1..), ..=LARGE) = (returned, size) {
            c.memory().write(block, &vec![0; size as usize])?;
        }
        Ok(returned)
    }),
    ("realloc", |c| c.words().and_then(|[block, size]| realloc(c, block, size))),
    ("reallocarray", |c| {
        c.words().and_then(|[block, count, size]| realloc(c, block, count.saturating_mul(size)))
    }),
    ("free _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm _ZdlPvj _ZdaPvj", |c| {
        c.word().and_then(|block| c.free(block)).map(|()| Nothing)
    }),
];

/// The block's size and its state, eight bytes each. It also gives the alignment that `malloc` promises.
const HEADER: u64 = 16;
const IN_USE: u64 = 0xa110_c8ed_a110_c8ed;
/// A free block's state is this, with the next free block of its size in the low 48 bits.
const FREE: u64 = 0xf4ee << 48;
/// A larger block gets pages of its own.
const LARGE: u64 = 1 << 17;
const ARENA: u64 = 1 << 20;

#[derive(Clone, Default)]
pub(super) struct Heap {
    /// The first free block of each size.
    free: rustc_hash::FxHashMap<u64, u64>,
    unused: std::ops::Range<u64>,
}

fn give(call: &mut Call, size: u64, alignment: u64) -> Outcome<Returned> {
    let block = call.allocate(size, alignment);
    call.or_zero(block)
}

fn realloc(call: &mut Call, block: u64, size: u64) -> Outcome<Returned> {
    let old_size = if block == 0 { 0 } else { call.size_of("realloc", block)? };
    if (1..=old_size).contains(&size) {
        return Ok(Word(block));
    }
    let new = if size == 0 && block != 0 { Word(0) } else { give(call, size, HEADER)? };
    match new {
        Word(0) if size != 0 => return Ok(new),
        Word(new @ 1..) => {
            let bytes = call.memory().read_vec(block, old_size)?;
            call.memory().write(new, &bytes)?;
        }
        _ => {}
    }
    call.free(block).map(|()| new)
}

impl Call<'_> {
    fn pages(&mut self, size: u64) -> Outcome<u64> {
        let mappings = &self.kernel.process.mappings;
        Ok(mappings.allocate(&mut self.kernel.cpu.memory, size, Permissions::DATA).ok_or(Errno::NO_MEMORY)?)
    }

    pub(super) fn allocate(&mut self, size: u64, alignment: u64) -> Outcome<u64> {
        if !alignment.is_power_of_two() || alignment > LARGE || size > self.memory().limit() {
            return Err(Errno::NO_MEMORY.into());
        }
        // Sizes go up in quarters of a power of two, so a block that grows is seldom copied.
        let size = size.max(1).next_multiple_of((size.next_power_of_two() / 8).max(HEADER));
        let reused =
            self.state.heap.free.get(&size).copied().filter(|&block| block != 0 && block % alignment == 0);
        let block = if let Some(block) = reused {
            let next = self.memory().load(block.wrapping_sub(8), 8)? ^ FREE;
            if next >> 48 != 0 {
                return Err(misuse(format!(
                    "the heap is corrupt: something wrote just before the free block at {block:#x}"
                )));
            }
            self.state.heap.free.insert(size, next);
            block
        } else if size > LARGE {
            (self.pages(size + HEADER + alignment)? + HEADER).next_multiple_of(alignment)
        } else {
            if self.state.heap.unused.start + HEADER + alignment + size > self.state.heap.unused.end {
                self.state.heap.unused = self.pages(ARENA).map(|start| start..start + ARENA)?;
            }
            let block = (self.state.heap.unused.start + HEADER).next_multiple_of(alignment);
            self.state.heap.unused.start = block + size;
            block
        };
        self.kernel.write_numbers(block.wrapping_sub(HEADER), 8, &[size, IN_USE])?;
        Ok(block)
    }

    fn size_of(&mut self, function: &str, block: u64) -> Outcome<u64> {
        let limit = self.memory().limit();
        match [HEADER, 8].map(|back| self.memory().load(block.wrapping_sub(back), 8)) {
            [Ok(size), Ok(IN_USE)] if size <= 2 * limit => Ok(size),
            [_, Ok(state)] if (state ^ FREE) >> 48 == 0 => {
                Err(misuse(format!("`{function}` of {block:#x}, which is already free")))
            }
            _ => Err(misuse(format!(
                "`{function}` of {block:#x}, which is not a block from `malloc`, or lies after one that overflowed"
            ))),
        }
    }

    pub(super) fn free(&mut self, block: u64) -> Outcome<()> {
        if block == 0 {
            return Ok(());
        }
        let size = self.size_of("free", block)?;
        if size > LARGE {
            self.memory().unmap(page_of(block - HEADER)..round_up_to_page(block.saturating_add(size)));
            return Ok(());
        }
        let next = self.state.heap.free.insert(size, block).unwrap_or(0);
        Ok(self.memory().store(block - 8, 8, FREE | next)?)
    }
}
