//! The debug adapter: the Debug Adapter Protocol on the standard streams, translated to a debugger session.
//!
//! One thread owns the session. While the program runs it takes turns between a slice of running and the
//! requests that have come, so a request never sees the machine in the middle of an instruction.

mod adapter;
mod breakpoints;
mod changes;
mod client;
mod code;
mod handles;
mod lifecycle;
mod running;
mod terminal;
mod values;
mod views;

use std::io;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use self::adapter::Adapter;
use self::client::Client;
pub use self::terminal::relay;
use crate::{framing, watchdog};

/// How long the adapter may go on once its client has gone.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// What the adapter's thread is woken by.
enum Input {
    Message(Vec<u8>),
    /// From the program's terminal. No bytes is the end of the input.
    Typed(Vec<u8>),
    /// The terminal has connected, or has had its time.
    Terminal(Option<std::net::TcpStream>),
    Closed,
}

/// Hands inputs to the adapter's thread, and ends the slice that it is running.
#[derive(Clone)]
struct Mailbox {
    sender: mpsc::Sender<Input>,
    interrupt: Arc<AtomicBool>,
}

impl Mailbox {
    fn post(&self, input: Input) {
        // The adapter only stops listening when the process is about to end.
        let _ = self.sender.send(input);
        self.interrupt.store(true, Ordering::Relaxed);
    }
}

pub fn serve() -> anyhow::Result<ExitCode> {
    let (sender, inbox) = mpsc::channel();
    let mailbox = Mailbox { sender, interrupt: Arc::default() };
    let reader = mailbox.clone();
    std::thread::spawn(move || {
        while let Ok(Some(body)) = framing::read(&mut io::stdin().lock()) {
            reader.post(Input::Message(body));
        }
        reader.post(Input::Closed);
        watchdog::exit_after(LAST_WORDS, 0);
    });
    let worker = std::thread::Builder::new().stack_size(addend_analysis::STACK_SIZE).spawn(move || {
        let mut adapter = Adapter::new(Client::new(io::stdout()), mailbox);
        while !adapter.is_over() {
            match if adapter.is_running() { inbox.try_recv().ok() } else { inbox.recv().ok() } {
                Some(Input::Message(body)) => adapter.receive(&body),
                Some(Input::Typed(bytes)) => {
                    adapter.is_input_closed |= bytes.is_empty();
                    adapter.type_in(&bytes);
                }
                Some(Input::Terminal(stream)) => adapter.accept_terminal(stream),
                Some(Input::Closed) => break,
                None => adapter.work(),
            }
        }
    })?;
    Ok(if worker.join().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
