//! All that a guest can reach outside itself: the console, files in the allowed folders, and the clock.
//!
//! Every request goes through a journal. The first time, it is carried out and its answer kept. When history
//! runs the same instructions again they get the kept answers, so nothing is printed or written twice and the
//! replay is exact. Nothing else that the guest sees depends on the host.

mod descriptors;
mod folders;
mod pipe;

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use rustc_hash::FxHashSet;

pub(crate) use descriptors::{Descriptors, Whence};
use folders::Folders;
pub(crate) use folders::{Entry, OpenMode, Status};
pub(crate) use pipe::Events;

use crate::{Console, Fault, Stop, Stream};

/// A Linux error number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(pub u8);

impl Errno {
    pub const NOT_FOUND: Errno = Errno(2);
    pub const NO_PROCESS: Errno = Errno(3);
    pub const INTERRUPTED: Errno = Errno(4);
    pub const IO: Errno = Errno(5);
    pub const BAD_DESCRIPTOR: Errno = Errno(9);
    pub const NO_CHILD: Errno = Errno(10);
    pub const AGAIN: Errno = Errno(11);
    pub const NO_MEMORY: Errno = Errno(12);
    pub const DENIED: Errno = Errno(13);
    pub const BAD_ADDRESS: Errno = Errno(14);
    pub const EXISTS: Errno = Errno(17);
    pub const NOT_FOLDER: Errno = Errno(20);
    pub const IS_FOLDER: Errno = Errno(21);
    pub const INVALID: Errno = Errno(22);
    pub const TOO_MANY_FILES: Errno = Errno(24);
    pub const NOT_TERMINAL: Errno = Errno(25);
    pub const NOT_SEEKABLE: Errno = Errno(29);
    pub const BROKEN_PIPE: Errno = Errno(32);
    pub const DOMAIN: Errno = Errno(33);
    pub const RANGE: Errno = Errno(34);
    pub const NO_CALL: Errno = Errno(38);
    pub const LINK_LOOP: Errno = Errno(40);
    pub const TOO_LARGE: Errno = Errno(75);
    pub const BAD_CHARACTER: Errno = Errno(84);
    pub const TIMED_OUT: Errno = Errno(110);
    /// The guest is never told of this one: the call is made again once a signal's handler has returned.
    pub const RESTART: Errno = Errno(u8::MAX);
}

/// Why a request to the system gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// The guest is told.
    Errno(Errno),
    /// The machine stops, and the request is made again if it goes on.
    Stop(Stop),
}

pub(crate) type Outcome<T> = Result<T, Failure>;

impl From<Errno> for Failure {
    fn from(errno: Errno) -> Failure {
        Failure::Errno(errno)
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Failure {
        Failure::Stop(fault.into())
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Failure {
        use io::ErrorKind::*;
        Failure::Errno(match error.kind() {
            WouldBlock => return Failure::Stop(Stop::NeedsInput),
            NotFound => Errno::NOT_FOUND,
            PermissionDenied => Errno::DENIED,
            AlreadyExists => Errno::EXISTS,
            NotADirectory => Errno::NOT_FOLDER,
            IsADirectory => Errno::IS_FOLDER,
            InvalidInput => Errno::INVALID,
            StorageFull => Errno(28),
            BrokenPipe => Errno::BROKEN_PIPE,
            InvalidFilename => Errno(36),
            DirectoryNotEmpty => Errno(39),
            _ => Errno::IO,
        })
    }
}

/// Something that the journal can keep.
trait Answer: Clone + Send + 'static {
    fn heap_size(&self) -> usize {
        0
    }
}

impl Answer for () {}
impl Answer for usize {}
impl Answer for Duration {}
impl Answer for Option<Duration> {}
impl Answer for Status {}

impl<T: Clone + Send + 'static> Answer for Vec<T> {
    fn heap_size(&self) -> usize {
        size_of_val(&self[..])
    }
}

pub(crate) struct Host {
    console: Box<dyn Console>,
    folders: Folders,
    terminals: [bool; 3],
    noted: FxHashSet<String>,
    /// Each answer with its size, or `None` if no history is kept.
    journal: Option<VecDeque<(Box<dyn std::any::Any + Send>, usize)>>,
    /// How many answers were dropped from the front.
    forgotten: usize,
    /// How many requests the guest has made.
    pub position: usize,
    pub journal_size: usize,
}

impl Host {
    pub fn new(console: Box<dyn Console>, folders: &[PathBuf], keep_journal: bool) -> io::Result<Host> {
        Ok(Host {
            terminals: console.terminals(),
            console,
            folders: Folders::open(folders)?,
            noted: FxHashSet::default(),
            journal: keep_journal.then(VecDeque::new),
            forgotten: 0,
            position: 0,
            journal_size: 0,
        })
    }

    fn ask<T: Answer>(&mut self, request: impl FnOnce(&mut Host) -> Outcome<T>) -> Outcome<T> {
        let kept = self.journal.as_ref().and_then(|journal| journal.get(self.position - self.forgotten));
        if let Some(answer) = kept.and_then(|(answer, _)| answer.downcast_ref::<Result<T, Errno>>()) {
            self.position += 1;
            return Ok(answer.clone()?);
        }
        let answer = match request(self) {
            Ok(value) => Ok(value),
            Err(Failure::Errno(errno)) => Err(errno),
            Err(stop) => return Err(stop),
        };
        self.forget_future();
        if let Some(journal) = &mut self.journal {
            let size = 64 + answer.as_ref().map_or(0, T::heap_size);
            journal.push_back((Box::new(answer.clone()), size));
            self.journal_size += size;
        }
        self.position += 1;
        Ok(answer?)
    }

    pub fn forget_future(&mut self) {
        if let Some(journal) = &mut self.journal {
            self.journal_size -=
                journal.drain(self.position - self.forgotten..).map(|(_, size)| size).sum::<usize>();
        }
    }

    pub fn forget_before(&mut self, position: usize) {
        if let Some(journal) = &mut self.journal {
            self.journal_size -=
                journal.drain(..position - self.forgotten).map(|(_, size)| size).sum::<usize>();
            self.forgotten = position;
        }
    }

    pub fn read_console(&mut self, most: usize) -> Outcome<Vec<u8>> {
        self.ask(|host| {
            let mut bytes = vec![0; most];
            let count = host.console.read(&mut bytes)?;
            Ok(bytes[..count].to_vec())
        })
    }

    /// Waits at most `longest` for the console to have input, and gives how long that took if it came.
    pub fn wait(&mut self, longest: Duration) -> Outcome<Option<Duration>> {
        self.ask(|host| {
            let start = Instant::now();
            Ok(host.console.wait(longest).then(|| start.elapsed().min(longest)))
        })
    }

    pub fn write_console(&mut self, stream: Stream, bytes: &[u8]) -> Outcome<()> {
        match self.ask(|host| Ok(host.console.write(stream, bytes)?)) {
            // As SIGPIPE does, so that `addend run | head` ends.
            Err(Failure::Errno(Errno::BROKEN_PIPE)) => Err(Failure::Stop(Stop::Exited(128 + 13))),
            outcome => outcome,
        }
    }

    pub fn note(&mut self, text: &str) {
        let _ = self.ask(|host| {
            host.console.note(text);
            Ok(())
        });
    }

    pub fn note_once(&mut self, text: String) {
        // A guest that tries every number must not fill our memory or the screen.
        if self.noted.len() < 100 && !self.noted.contains(&text) {
            self.console.note(&text);
            self.noted.insert(text);
        }
    }

    /// The time since 1970.
    pub fn clock(&mut self) -> Duration {
        self.ask(|_| Ok(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default())).unwrap_or_default()
    }

    pub fn random(&mut self, size: usize) -> Outcome<Vec<u8>> {
        self.ask(|_| {
            let mut bytes = vec![0; size];
            getrandom::fill(&mut bytes).map_err(|_| Errno::IO)?;
            Ok(bytes)
        })
    }

    pub fn random_number(&mut self) -> u64 {
        self.random(8).unwrap_or_default().iter().fold(0, |number, &byte| number << 8 | u64::from(byte))
    }

    pub fn working_folder(&self) -> Vec<u8> {
        self.folders.working_folder().as_os_str().as_encoded_bytes().to_vec()
    }

    pub fn status(&mut self, path: &[u8]) -> Outcome<Status> {
        self.ask(|host| host.folders.status(path, true))
    }

    /// That of a symbolic link itself, if the path names one.
    pub fn link_status(&mut self, path: &[u8]) -> Outcome<Status> {
        self.ask(|host| host.folders.status(path, false))
    }

    pub fn read_link(&mut self, path: &[u8]) -> Outcome<Vec<u8>> {
        self.ask(|host| host.folders.read_link(path))
    }

    pub fn real_path(&mut self, path: &[u8]) -> Outcome<Vec<u8>> {
        self.ask(|host| host.folders.real_path(path))
    }

    pub fn remove(&mut self, path: &[u8], folder: bool) -> Outcome<()> {
        self.ask(|host| host.folders.remove(path, folder))
    }

    pub fn rename(&mut self, from: &[u8], to: &[u8]) -> Outcome<()> {
        self.ask(|host| host.folders.rename(from, to))
    }

    pub fn make_folder(&mut self, path: &[u8]) -> Outcome<()> {
        self.ask(|host| host.folders.make_folder(path))
    }
}
