//! Requests that move the program, and the events that say where it came to rest.

use std::io::Write;

use addend_debugger::{Channel, Event, Granularity, Motion, Site};
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, Phase, Run, THREAD, frame_index};
use super::client::{Client, Source, reference};

#[derive(Deserialize)]
pub struct Step {
    granularity: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InFrame {
    pub frame_id: Option<usize>,
}

#[derive(Deserialize)]
pub struct GotoTargets {
    source: Source,
    line: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Goto {
    target_id: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastWrite {
    expression: String,
    frame_id: Option<usize>,
}

impl Run {
    pub fn start(&mut self, motion: Motion, step_reason: &'static str) -> Result<Value> {
        self.session.start(motion)?;
        (self.phase, self.step_reason) = (Phase::Running, step_reason);
        Ok(Value::Null)
    }

    /// Tells the client that the program is at rest. `more` has any further members of the event.
    pub fn stop(&mut self, client: &mut Client, reason: &str, mut more: Value) {
        (self.phase, self.explanation) = (Phase::Stopped, None);
        self.handles.expire();
        self.targets.expire();
        more["reason"] = reason.into();
        more["threadId"] = THREAD.into();
        more["allThreadsStopped"] = true.into();
        client.event("stopped", more);
    }
}

impl Adapter {
    pub fn resume(&mut self, motion: Motion) -> Result<Value> {
        self.stopped()?.0.start(motion, "step")
    }

    pub fn step(&mut self, motion: fn(Granularity) -> Motion, step: Step) -> Result<Value> {
        let is_instruction = step.granularity.as_deref() == Some("instruction");
        self.resume(motion(if is_instruction { Granularity::Instruction } else { Granularity::Line }))
    }

    pub fn pause(&mut self) -> Result<Value> {
        let (run, client) = self.launched()?;
        if matches!(run.phase, Phase::Running | Phase::Reading) {
            run.session.pause();
            run.stop(client, "pause", json!({}));
        }
        Ok(Value::Null)
    }

    pub fn tell_continued(&mut self) {
        self.client.event("continued", json!({ "threadId": THREAD, "allThreadsContinued": true }));
    }

    /// Adds to the program's standard input. No bytes is the end of the input.
    pub fn type_in(&mut self, bytes: &[u8]) {
        if let Some(run) = &mut self.run {
            run.session.type_in(bytes);
            if run.phase == Phase::Reading {
                run.phase = Phase::Running;
            }
        }
    }

    pub fn proceed(&mut self) {
        let Some(run) = &mut self.run else { return };
        let (event, client) = (run.session.proceed(), &mut self.client);
        for output in run.session.take_output() {
            let category = match output.channel {
                Channel::Output => "stdout",
                Channel::Error => "stderr",
                Channel::Note => "console",
            };
            let terminal = self.terminal.as_mut().filter(|_| output.channel != Channel::Note);
            if terminal.is_none_or(|terminal| terminal.write_all(output.text.as_bytes()).is_err()) {
                client.print(category, &output.text, None);
            }
        }
        match event {
            None => {}
            Some(Event::Stepped) => run.stop(client, run.step_reason, json!({})),
            Some(Event::Breakpoint(ids)) => {
                let reason = match ids.first().and_then(|id| run.session.site(*id)) {
                    Some(Site::Function(_)) => "function breakpoint",
                    Some(Site::Instruction(_)) => "instruction breakpoint",
                    _ => "breakpoint",
                };
                let ids: Vec<_> = ids.iter().map(|id| id.0).collect();
                run.stop(client, reason, json!({ "hitBreakpointIds": ids }));
            }
            Some(Event::Watched(id, text)) => {
                client.print("console", &format!("{text}\n"), None);
                run.stop(client, "data breakpoint", json!({ "hitBreakpointIds": [id.0], "text": text }));
            }
            Some(Event::Explained(explanation)) => {
                let more = json!({ "description": explanation.filter.label(), "text": explanation.summary });
                run.stop(client, "exception", more);
                run.explanation = Some(explanation);
            }
            Some(Event::Finished(text)) => run.stop(client, "step", json!({ "description": text })),
            Some(Event::StartOfHistory) => {
                run.stop(client, "entry", json!({ "description": "Paused at the start of history" }));
            }
            Some(Event::NeedsInput) if self.is_input_closed => run.session.type_in(&[]),
            Some(Event::NeedsInput) => {
                run.phase = Phase::Reading;
                if self.terminal.is_none() {
                    client.print(
                        "console",
                        "waiting for input: type a line here, or ^D to end the input\n",
                        None,
                    );
                }
            }
            Some(Event::Exited(status)) => self.end(Some(status)),
        }
    }

    pub fn exception_info(&mut self) -> Result<Value> {
        let explanation =
            self.stopped()?.0.explanation.as_ref().context("the program did not stop at a mistake")?;
        Ok(
            json!({ "exceptionId": explanation.filter.label(), "description": explanation.to_string(), "breakMode": "always" }),
        )
    }

    pub fn restart_frame(&mut self, request: InFrame) -> Result<Value> {
        let (run, client) = self.stopped()?;
        run.session.go_to_start_of(frame_index(request.frame_id))?;
        run.stop(client, "restart", json!({}));
        Ok(Value::Null)
    }

    pub fn goto_targets(&mut self, request: GotoTargets) -> Result<Value> {
        let (run, client) = self.stopped()?;
        let file = client.file(&request.source, &run.session.program().folder)?;
        let found = run.session.jump_targets(file, client.line(request.line));
        let targets = found.iter().map(|(address, place)| {
            let id = run.targets.add(*address);
            let (label, address) = (format!("{place} at {address:#x}"), reference(*address));
            let line = client.placed(json!({}), Some(*place))["line"].take();
            json!({ "id": id, "label": label, "line": line, "instructionPointerReference": address })
        });
        Ok(json!({ "targets": targets.collect::<Vec<_>>() }))
    }

    pub fn goto(&mut self, request: Goto) -> Result<Value> {
        let (run, client) = self.stopped()?;
        let address = run.targets.get(request.target_id).context("there is no such target")?;
        run.session.jump(*address)?;
        run.stop(client, "goto", json!({}));
        Ok(Value::Null)
    }

    pub fn last_write(&mut self, request: LastWrite) -> Result<Value> {
        let (run, client) = self.stopped()?;
        let description = run.session.go_to_last_write(frame_index(request.frame_id), &request.expression)?;
        client.print("console", &format!("{description}\n"), None);
        run.stop(client, "step", json!({ "text": description }));
        Ok(json!({ "description": description }))
    }
}
