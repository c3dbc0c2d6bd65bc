//! A terminal for the program's standard streams.
//!
//! The program runs inside the adapter, so the editor's terminal runs a relay: a second addend, which connects
//! to the adapter on the loopback interface and proves itself with a secret from its environment.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::process::ExitCode;
use std::time::Duration;

use addend_debugger::Program;
use anyhow::{Context, Result};
use serde_json::json;

use super::adapter::Adapter;
use super::{Input, Mailbox};

const SECRET_VARIABLE: &str = "ADDEND_TERMINAL";
/// How long a stranger that connects may keep the relay waiting.
const PATIENCE: Duration = Duration::from_secs(2);

/// How long the editor may take to start the relay.
const LONGEST_START: Duration = Duration::from_secs(20);

impl Adapter {
    pub fn accept_terminal(&mut self, stream: Option<TcpStream>) {
        if std::mem::take(&mut self.awaits_terminal) && stream.is_none() {
            self.client.print("console", "no terminal could be opened, so the debug console is used\n", None);
        }
        self.terminal = stream.or(self.terminal.take());
    }

    pub fn open_terminal(&mut self, kind: &str, program: &Program) -> Result<()> {
        self.awaits_terminal = true;
        if !self.client.abilities.supports_run_in_terminal_request {
            self.accept_terminal(None);
            return Ok(());
        }
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot open a terminal")?;
        let secret = format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?);
        let (binary, port) = (std::env::current_exe()?, listener.local_addr()?.port().to_string());
        self.client.request(
            "runInTerminal",
            json!({
                "kind": kind,
                "title": program.name,
                "cwd": self.client.spell(&program.folder),
                "args": [binary.to_string_lossy(), "dap", "--relay", port],
                "env": { SECRET_VARIABLE: secret },
            }),
        );
        let (mailbox, alarm) = (self.mailbox.clone(), self.mailbox.clone());
        std::thread::spawn(move || {
            std::thread::sleep(LONGEST_START);
            alarm.post(Input::Terminal(None));
        });
        std::thread::spawn(move || listen(listener, &secret, &mailbox));
        Ok(())
    }
}

fn listen(listener: TcpListener, secret: &str, mailbox: &Mailbox) -> io::Result<()> {
    let is_relay = |mut stream: &TcpStream| {
        let mut given = vec![0; secret.len()];
        let heard = stream.set_read_timeout(Some(PATIENCE)).and_then(|()| stream.read_exact(&mut given));
        heard.is_ok() && given == secret.as_bytes()
    };
    let Some(mut stream) = listener.incoming().flatten().find(is_relay) else { return Ok(()) };
    drop(listener);
    stream.set_read_timeout(None)?;
    mailbox.post(Input::Terminal(Some(stream.try_clone()?)));
    let mut buffer = [0; 4096];
    loop {
        let count = stream.read(&mut buffer).unwrap_or_default();
        mailbox.post(Input::Typed(buffer[..count].to_vec()));
        if count == 0 {
            return Ok(());
        }
    }
}

/// Joins this process's standard streams to the adapter that is listening on `port`, until that ends.
pub fn relay(port: u16) -> Result<ExitCode> {
    let secret = std::env::var(SECRET_VARIABLE).context("only a debug adapter can start a relay")?;
    let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).context("the debugger has ended")?;
    stream.write_all(secret.as_bytes())?;
    let mut upstream = stream.try_clone()?;
    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut upstream).and(upstream.shutdown(Shutdown::Write))
    });
    let (mut buffer, mut output) = ([0; 4096], io::stdout());
    // A prompt has no newline, and must still be shown.
    while let Ok(count @ 1..) = stream.read(&mut buffer) {
        output.write_all(&buffer[..count]).and_then(|()| output.flush())?;
    }
    Ok(ExitCode::SUCCESS)
}
