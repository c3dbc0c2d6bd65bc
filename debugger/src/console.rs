//! The guest's standard streams, as buffers that the session fills and drains between slices of running.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use addend_emulator::{Console, Stream};

/// With this many bytes waiting the slice ends, so that a program that prints forever takes no more memory.
const MOST_WAITING: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Channel {
    Output,
    Error,
    /// The debugger's own remarks, and log points.
    Note,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub channel: Channel,
    pub text: String,
}

#[derive(Default)]
struct Buffers {
    written: Vec<(Channel, Vec<u8>)>,
    waiting: usize,
    typed: VecDeque<u8>,
    /// The user has ended the input. As at a terminal, that lasts for one read.
    is_ended: bool,
    file: Option<std::fs::File>,
}

#[derive(Clone)]
pub(crate) struct Terminal {
    buffers: Arc<Mutex<Buffers>>,
    interrupt: Arc<AtomicBool>,
}

impl Terminal {
    /// Input comes from `file`, or else from [`Terminal::type_in`].
    pub fn new(file: Option<std::fs::File>, interrupt: Arc<AtomicBool>) -> Terminal {
        Terminal { buffers: Arc::new(Mutex::new(Buffers { file, ..Buffers::default() })), interrupt }
    }

    fn buffers(&self) -> MutexGuard<'_, Buffers> {
        self.buffers.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the slice should end. The machine does not look while it keeps meeting breakpoints.
    #[inline]
    pub fn is_interrupted(&self) -> bool {
        self.interrupt.load(Ordering::Relaxed) && self.interrupt.swap(false, Ordering::Relaxed)
    }

    /// No bytes is the end of the input.
    pub fn type_in(&self, bytes: &[u8]) {
        let mut buffers = self.buffers();
        buffers.typed.extend(bytes);
        buffers.is_ended |= bytes.is_empty();
    }

    pub fn print(&self, channel: Channel, bytes: &[u8]) {
        let mut buffers = self.buffers();
        match buffers.written.last_mut() {
            Some((last, text)) if *last == channel => text.extend(bytes),
            _ => buffers.written.push((channel, bytes.to_vec())),
        }
        buffers.waiting += bytes.len();
        if buffers.waiting > MOST_WAITING {
            self.interrupt.store(true, Ordering::Relaxed);
        }
    }

    pub fn remark(&self, text: &str) {
        self.print(Channel::Note, format!("{text}\n").as_bytes());
    }

    /// Takes what has been written, except for the first bytes of a character whose rest is still to come.
    pub fn drain(&self) -> Vec<Output> {
        let mut buffers = self.buffers();
        let mut written = std::mem::take(&mut buffers.written);
        buffers.waiting = 0;
        if let Some((channel, bytes)) = written.last_mut() {
            let tail = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
            if std::str::from_utf8(tail).is_err_and(|error| error.error_len().is_none()) {
                buffers.written.push((*channel, bytes.split_off(bytes.len() - tail.len())));
            }
        }
        let output =
            |(channel, bytes): (_, Vec<u8>)| Output { channel, text: String::from_utf8_lossy(&bytes).into() };
        written.into_iter().filter(|(_, bytes)| !bytes.is_empty()).map(output).collect()
    }
}

impl Console for Terminal {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let buffers = &mut *self.buffers();
        match &mut buffers.file {
            Some(file) => file.read(buffer),
            None if buffers.typed.is_empty()
                && !buffer.is_empty()
                && !std::mem::take(&mut buffers.is_ended) =>
            {
                Err(io::ErrorKind::WouldBlock.into())
            }
            None => {
                buffers.typed.make_contiguous();
                buffers.typed.read(buffer)
            }
        }
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        self.print(if stream == Stream::Output { Channel::Output } else { Channel::Error }, bytes);
        Ok(())
    }

    fn note(&mut self, text: &str) {
        self.remark(text);
    }
}
