//! The guest's standard streams.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Output,
    Error,
}

/// The guest's standard input, output and error. History never repeats a call.
pub trait Console: Send {
    /// Zero bytes is the end of the input. [`io::ErrorKind::WouldBlock`] stops the machine with
    /// [`Stop::NeedsInput`](crate::Stop::NeedsInput).
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize>;

    /// Waits at most `longest` for input or its end, and says whether a read can now be answered.
    fn wait(&mut self, _longest: Duration) -> bool {
        true
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()>;

    /// A remark from the emulator itself, such as the name of a system call that it lacks.
    fn note(&mut self, text: &str) {
        // A note that cannot be shown must not disturb the guest.
        let _ = self.write(Stream::Error, format!("addend: {text}\n").as_bytes());
    }

    /// Which of input, output and error are terminals. A C library writes each line at once to one, and collects
    /// whole blocks for anything else.
    fn terminals(&self) -> [bool; 3] {
        [true; 3]
    }

    /// The input, if it is a regular file. The guest then reads that itself, and can seek in it.
    fn input_file(&self) -> Option<File> {
        None
    }
}

/// This process's own standard streams.
pub struct Stdio;

static LOOKOUT: Mutex<Option<Lookout>> = Mutex::new(None);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Input {
    Buffered,
    Ended,
}

/// A thread that waits until the buffer of standard input has something, since a read has no time limit.
struct Lookout {
    news: Receiver<Input>,
    seen: Option<Input>,
}

impl Lookout {
    fn start() -> Lookout {
        /// Long enough for the thread to find input that is already there.
        const HEAD_START: Duration = Duration::from_millis(20);
        let (sender, news) = mpsc::channel();
        std::thread::spawn(move || {
            let has_ended = io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty);
            sender.send(if has_ended { Input::Ended } else { Input::Buffered })
        });
        Lookout { seen: news.recv_timeout(HEAD_START).ok(), news }
    }

    fn wait(&mut self, longest: Duration) -> bool {
        self.seen = self.seen.or_else(|| self.news.recv_timeout(longest).ok());
        self.seen.is_some()
    }

    fn join(mut self) -> Input {
        self.wait(Duration::MAX);
        self.seen.unwrap_or(Input::Buffered)
    }
}

impl Console for Stdio {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let lookout = LOOKOUT.lock().unwrap_or_else(PoisonError::into_inner).take();
        // A terminal reports its end only once.
        if lookout.is_some_and(|lookout| lookout.join() == Input::Ended) {
            return Ok(0);
        }
        io::stdin().read(buffer)
    }

    fn wait(&mut self, longest: Duration) -> bool {
        LOOKOUT
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get_or_insert_with(Lookout::start)
            .wait(longest)
    }

    fn write(&mut self, stream: Stream, bytes: &[u8]) -> io::Result<()> {
        match stream {
            Stream::Output => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            Stream::Error => io::stderr().write_all(bytes),
        }
    }

    fn terminals(&self) -> [bool; 3] {
        [io::stdin().is_terminal(), io::stdout().is_terminal(), io::stderr().is_terminal()]
    }

    fn input_file(&self) -> Option<File> {
        #[cfg(unix)]
        let input = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
        #[cfg(windows)]
        let input = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
        input.ok().map(File::from).filter(|file| file.metadata().is_ok_and(|it| it.is_file()))
    }
}
