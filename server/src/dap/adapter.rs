//! The adapter's state, and the way from a message to the code that answers it.

use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};

use addend_debugger::{Explanation, Group, Motion, Session};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Mailbox;
use super::client::Client;
use super::handles::Handles;
use super::lifecycle::Configuration;

/// A program has one thread.
pub const THREAD: u32 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    /// The client is still sending its breakpoints.
    Configuring,
    Running,
    /// Running, but for want of standard input.
    Reading,
    Stopped,
    Exited,
}

/// A launched program.
pub struct Run {
    pub session: Session,
    pub configuration: Configuration,
    pub phase: Phase,
    /// The reason to give when the motion ends with nothing else to report.
    pub step_reason: &'static str,
    /// Why it is stopped, if that is a mistake.
    pub explanation: Option<Explanation>,
    /// What each `variablesReference` stands for, until the program moves: a frame, and a group in it.
    pub handles: Handles<(usize, Group)>,
    /// The addresses that `gotoTargets` has offered.
    pub targets: Handles<u64>,
}

pub struct Adapter {
    pub client: Client,
    pub mailbox: Mailbox,
    pub run: Option<Run>,
    /// Where the program's output goes, if it has a terminal of its own.
    pub terminal: Option<TcpStream>,
    /// The program does not run yet, or its first output would go to the wrong place.
    pub awaits_terminal: bool,
    /// The terminal has ended its input, for good.
    pub is_input_closed: bool,
    pub is_configured: bool,
    is_disconnected: bool,
}

impl Adapter {
    pub fn new(client: Client, mailbox: Mailbox) -> Adapter {
        let (run, terminal, awaits_terminal, is_input_closed, is_configured, is_disconnected) =
            Default::default();
        Adapter {
            client,
            mailbox,
            run,
            terminal,
            awaits_terminal,
            is_input_closed,
            is_configured,
            is_disconnected,
        }
    }

    pub fn is_over(&self) -> bool {
        self.is_disconnected || self.client.is_gone
    }

    pub fn is_running(&self) -> bool {
        self.run.as_ref().is_some_and(|run| run.phase == Phase::Running) && !self.awaits_terminal
    }

    pub fn launched(&mut self) -> Result<(&mut Run, &mut Client)> {
        Ok((self.run.as_mut().context("no program has been launched")?, &mut self.client))
    }

    /// For a request that moves the program or changes it.
    pub fn stopped(&mut self) -> Result<(&mut Run, &mut Client)> {
        let (run, client) = self.launched()?;
        match run.phase {
            Phase::Stopped => Ok((run, client)),
            Phase::Exited => bail!("the program has exited"),
            Phase::Configuring => bail!("the program has not started yet"),
            Phase::Running | Phase::Reading => bail!("the program is running: pause it first"),
        }
    }

    pub fn receive(&mut self, body: &[u8]) {
        let mut message = match crate::framing::parse(body) {
            Ok(message @ Value::Object(_)) => message,
            // With no number to answer to, all that can be done is to say so.
            Ok(_) => return self.client.print("console", "a message is not a JSON object\n", None),
            Err(error) => {
                return self.client.print("console", &format!("a message is not JSON: {error}\n"), None);
            }
        };
        // Our only request is for a terminal.
        if message["type"] == "response" && message["success"] == false {
            return self.accept_terminal(None);
        }
        if message["type"] == "response" || message["type"] == "event" {
            return;
        }
        let arguments = message["arguments"].take();
        let command = message["command"].as_str().unwrap_or_default();
        let sequence = message["seq"].as_i64().unwrap_or_default();
        self.serve(sequence, command, |adapter| adapter.answer(command, arguments));
    }

    /// Sends the response to one request, even if making it panics.
    fn serve(&mut self, sequence: i64, command: &str, answer: impl FnOnce(&mut Adapter) -> Result<Value>) {
        self.client.hold_events();
        let outcome = catch_unwind(AssertUnwindSafe(|| answer(self)));
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("addend failed on this request")));
        self.client.respond(sequence, command, outcome);
    }

    /// Runs the program for a moment.
    pub fn work(&mut self) {
        if catch_unwind(AssertUnwindSafe(|| self.proceed())).is_err() {
            self.client.print("important", "addend failed while it ran the program\n", None);
            self.end(None);
        }
    }

    fn answer(&mut self, command: &str, arguments: Value) -> Result<Value> {
        match command {
            "initialize" => self.initialize(parse(arguments)?),
            "launch" => self.launch(parse(arguments)?),
            "attach" => bail!("addend runs programs in its own emulator, so there is nothing to attach to"),
            "configurationDone" => self.finish_configuration(),
            "restart" => self.restart(parse(arguments)?),
            "terminate" => {
                self.end(None);
                Ok(Value::Null)
            }
            "disconnect" => {
                self.is_disconnected = true;
                Ok(Value::Null)
            }
            "setBreakpoints" => self.set_line_breakpoints(parse(arguments)?),
            "setFunctionBreakpoints" => self.set_function_breakpoints(parse(arguments)?),
            "setInstructionBreakpoints" => self.set_instruction_breakpoints(parse(arguments)?),
            "setDataBreakpoints" => self.set_data_breakpoints(parse(arguments)?),
            "dataBreakpointInfo" => self.data_breakpoint_info(parse(arguments)?),
            "setExceptionBreakpoints" => self.set_filters(parse(arguments)?),
            "continue" => self.resume(Motion::Continue).map(|_| json!({ "allThreadsContinued": true })),
            "reverseContinue" => self.resume(Motion::Reverse),
            "next" => self.step(Motion::Over, parse(arguments)?),
            "stepIn" => self.step(Motion::In, parse(arguments)?),
            "stepBack" => self.step(Motion::Back, parse(arguments)?),
            "stepOut" => self.resume(Motion::Out),
            "pause" => self.pause(),
            "restartFrame" => self.restart_frame(parse(arguments)?),
            "gotoTargets" => self.goto_targets(parse(arguments)?),
            "goto" => self.goto(parse(arguments)?),
            "exceptionInfo" => self.exception_info(),
            "addend/lastWrite" => self.last_write(parse(arguments)?),
            "threads" => Ok(self.threads()),
            "stackTrace" => self.stack_trace(parse(arguments)?),
            "scopes" => self.scopes(parse(arguments)?),
            "variables" => self.variables(parse(arguments)?),
            "evaluate" => self.evaluate(parse(arguments)?),
            "setVariable" => self.set_variable(parse(arguments)?),
            "setExpression" => self.set_expression(parse(arguments)?),
            "completions" => self.completions(parse(arguments)?),
            "readMemory" => self.read_memory(parse(arguments)?),
            "writeMemory" => self.write_memory(parse(arguments)?),
            "disassemble" => self.disassemble(parse(arguments)?),
            "addend/view" => self.view(parse(arguments)?),
            _ => bail!("`{command}` is not a request that addend supports"),
        }
    }
}

/// Clients send `null` for what they mean to leave out, and Lua sends an empty table as a list.
fn parse<T: DeserializeOwned>(mut arguments: Value) -> Result<T> {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(members) => {
                members.retain(|_, member| !is_nothing(member));
                members.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    fn is_nothing(value: &Value) -> bool {
        value.is_null() || value.as_array().is_some_and(Vec::is_empty)
    }
    if is_nothing(&arguments) {
        arguments = json!({});
    }
    ensure!(arguments.is_object(), "the arguments are not an object");
    prune(&mut arguments);
    serde_json::from_value(arguments).context("the arguments are wrong")
}

/// Frames are numbered from 1 on the wire. With none, the innermost is meant.
pub fn frame_index(id: Option<usize>) -> usize {
    id.unwrap_or_default().saturating_sub(1)
}

#[cfg(test)]
mod tests {
    use std::io::{BufReader, pipe};

    use super::*;
    use crate::framing;

    /// No input is known to make a request panic, so this cannot be tested from outside.
    #[test]
    fn a_panic_fails_only_its_own_request() {
        let (reader, writer) = pipe().unwrap();
        let mailbox = Mailbox { sender: std::sync::mpsc::channel().0, interrupt: Default::default() };
        let mut adapter = Adapter::new(Client::new(writer), mailbox);
        adapter.serve(1, "threads", |_| panic!("a fault in one request"));
        adapter.receive(br#"{ "seq": 2, "type": "request", "command": "threads" }"#);

        let mut reader = BufReader::new(reader);
        for (sequence, success) in [(1, false), (2, true)] {
            let response = framing::parse(&framing::read(&mut reader).unwrap().unwrap()).unwrap();
            assert!(response["request_seq"] == sequence && response["success"] == success, "{response}");
        }
    }
}
