//! A pipe, both of whose ends are the guest's.

use std::collections::VecDeque;

use super::{Errno, Outcome};

const CAPACITY: usize = 1 << 16;
/// A write of at most this much is never split.
const ATOMIC: usize = 4096;

bitflags::bitflags! {
    /// What `poll` says of a descriptor.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub(crate) struct Events: u8 {
        const READ = 1;
        const WRITE = 4;
        const ERROR = 8;
        const HUNG_UP = 0x10;
        const NOT_OPEN = 0x20;
        /// These are reported without being asked for.
        const TROUBLE = 0x38;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Reading,
    Writing,
}

#[derive(Clone, Debug)]
pub(super) struct Pipe {
    bytes: VecDeque<u8>,
    /// By [`End`].
    pub blocks: [bool; 2],
    /// Whether one end has been closed.
    pub is_broken: bool,
}

impl Pipe {
    pub fn new(blocks: bool) -> Pipe {
        Pipe { bytes: VecDeque::new(), blocks: [blocks; 2], is_broken: false }
    }

    pub fn read(&mut self, most: usize) -> Outcome<Vec<u8>> {
        if self.bytes.is_empty() && !self.is_broken {
            return Err(Errno::AGAIN.into());
        }
        Ok(self.bytes.drain(..most.min(self.bytes.len())).collect())
    }

    pub fn write(&mut self, bytes: &[u8]) -> Outcome<u64> {
        let count = bytes.len().min(CAPACITY - self.bytes.len());
        let may_split = bytes.len() > ATOMIC && !self.blocks[End::Writing as usize] && count > 0;
        if self.is_broken {
            return Err(Errno::BROKEN_PIPE.into());
        } else if count < bytes.len() && !may_split {
            return Err(Errno::AGAIN.into());
        }
        self.bytes.extend(&bytes[..count]);
        Ok(count as u64)
    }

    pub fn events(&self, end: End) -> Events {
        let (ready, is_ready, broken) = match end {
            End::Reading => (Events::READ, !self.bytes.is_empty(), Events::HUNG_UP),
            End::Writing => (Events::WRITE, self.bytes.len() + ATOMIC <= CAPACITY, Events::ERROR),
        };
        let mut events = Events::empty();
        events.set(ready, is_ready);
        events.set(broken, self.is_broken);
        events
    }
}
