//! The requests that look at frames and values, or set a value.

use addend_debugger::{Group, Variable};
use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::adapter::{Adapter, Phase, Run, THREAD, frame_index};
use super::client::{Client, reference};
use super::running::InFrame;

/// What the user types to end the program's input.
const END_OF_INPUT: &str = "^D";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StackTrace {
    start_frame: usize,
    levels: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variables {
    variables_reference: usize,
    filter: Option<String>,
    start: Option<u64>,
    count: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluate {
    expression: String,
    frame_id: Option<usize>,
    context: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetVariable {
    variables_reference: usize,
    name: String,
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetExpression {
    expression: String,
    value: String,
    frame_id: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Completions {
    text: String,
    line: Option<i64>,
    column: usize,
    frame_id: Option<usize>,
}

impl Run {
    fn group(&self, handle: usize) -> Result<(usize, Group)> {
        self.handles.get(handle).cloned().context("these variables are from an earlier stop")
    }

    /// The frame and the expression of a variable.
    pub fn entry(&self, handle: usize, name: &str) -> Result<(usize, String)> {
        let (frame, group) = self.group(handle)?;
        let expression = self.session.entry(frame, &group, name)?;
        Ok((frame, expression.with_context(|| format!("there is no variable `{name}`"))?))
    }

    /// The members that variables and results share. The value's text goes under `key`.
    fn describe(&mut self, client: &Client, frame: usize, variable: Variable, key: &str) -> Value {
        json!({
            key: variable.value,
            "type": variable.type_name.filter(|_| client.abilities.supports_variable_type),
            "variablesReference": variable.parts.map_or(0, |parts| self.handles.add((frame, parts))),
            "indexedVariables": variable.count.map(|count| count.min(i32::MAX as u64)),
            "memoryReference": variable.address.map(reference),
        })
    }
}

impl Adapter {
    pub fn threads(&self) -> Value {
        let threads = self.run.iter().map(|run| json!({ "id": THREAD, "name": run.session.program().name }));
        json!({ "threads": threads.collect::<Vec<_>>() })
    }

    pub fn stack_trace(&mut self, request: StackTrace) -> Result<Value> {
        let (run, client) = self.launched()?;
        let count = if request.levels == 0 { usize::MAX } else { request.levels };
        let frames =
            run.session.stack(request.start_frame, count).into_iter().enumerate().map(|(index, frame)| {
                let plain = json!({
                    "id": request.start_frame + index + 1,
                    "name": frame.name,
                    "line": 0,
                    "column": 0,
                    "instructionPointerReference": reference(frame.address),
                    "presentationHint": frame.place.is_none().then_some("subtle"),
                });
                client.placed(plain, frame.place)
            });
        Ok(json!({ "stackFrames": frames.collect::<Vec<_>>(), "totalFrames": run.session.stack_depth() }))
    }

    pub fn scopes(&mut self, request: InFrame) -> Result<Value> {
        let (run, frame) = (self.launched()?.0, frame_index(request.frame_id));
        let scopes = run.session.groups(frame)?.into_iter().map(|(name, group)| {
            let hint = group.holds_registers().then_some("registers");
            json!({ "name": name, "presentationHint": hint, "expensive": false, "variablesReference": run.handles.add((frame, group)) })
        });
        Ok(json!({ "scopes": scopes.collect::<Vec<_>>() }))
    }

    pub fn variables(&mut self, request: Variables) -> Result<Value> {
        let (run, client) = self.launched()?;
        let (frame, group) = run.group(request.variables_reference)?;
        let start = request.start.unwrap_or_default();
        let count = match request.filter.as_deref() {
            Some(filter) if (filter == "indexed") != group.is_array() => 0,
            _ => request.count.filter(|&count| count != 0).unwrap_or(u64::MAX),
        };
        let variables = run.session.variables(frame, &group, start..start.saturating_add(count))?;
        let variables = variables.into_iter().map(|variable| {
            let (name, expression) = (variable.name.clone(), variable.expression.clone());
            let mut described = run.describe(client, frame, variable, "value");
            (described["name"], described["evaluateName"]) = (name.into(), expression.into());
            described
        });
        Ok(json!({ "variables": variables.collect::<Vec<_>>() }))
    }

    pub fn evaluate(&mut self, request: Evaluate) -> Result<Value> {
        let (frame, is_typed) = (frame_index(request.frame_id), request.context.as_deref() == Some("repl"));
        let (run, client) = self.launched()?;
        if is_typed && matches!(run.phase, Phase::Running | Phase::Reading) {
            let line =
                if request.expression == END_OF_INPUT { String::new() } else { request.expression + "\n" };
            self.type_in(line.as_bytes());
            return Ok(json!({ "result": "", "variablesReference": 0 }));
        }
        if let Some((target, value)) = assignment(&request.expression).filter(|_| is_typed) {
            return self.assign(frame, target, value, "result");
        }
        let variable = run.session.evaluate(frame, &request.expression)?;
        Ok(run.describe(client, frame, variable, "result"))
    }

    pub fn set_variable(&mut self, request: SetVariable) -> Result<Value> {
        let (frame, expression) = self.stopped()?.0.entry(request.variables_reference, &request.name)?;
        self.assign(frame, &expression, &request.value, "value")
    }

    pub fn set_expression(&mut self, request: SetExpression) -> Result<Value> {
        self.assign(frame_index(request.frame_id), &request.expression, &request.value, "value")
    }

    fn assign(&mut self, frame: usize, target: &str, value: &str, key: &str) -> Result<Value> {
        let (run, client) = self.stopped()?;
        let pc = run.session.machine().pc();
        run.session.assign(frame, target, value)?;
        if run.session.machine().pc() == pc {
            client.announce_change();
        } else {
            run.stop(client, "goto", json!({}));
        }
        let variable = run.session.evaluate(frame, target)?;
        Ok(run.describe(client, frame, variable, key))
    }

    pub fn completions(&mut self, request: Completions) -> Result<Value> {
        let (run, client) = self.launched()?;
        let column = request.column.saturating_sub(client.first_column() as usize);
        let line = request.text.lines().nth(request.line.map_or(0, |line| client.line(line)) as usize);
        let before: Vec<u16> = line.unwrap_or_default().encode_utf16().take(column).collect();
        let text = String::from_utf16_lossy(&before);
        let (typed, names) = run.session.complete(frame_index(request.frame_id), &text)?;
        let length = typed.encode_utf16().count();
        let start = before.len() - length + client.first_column() as usize;
        let targets = names.iter().map(|name| json!({ "label": name, "start": start, "length": length }));
        Ok(json!({ "targets": targets.collect::<Vec<_>>() }))
    }
}

/// Splits `x0 = 5`, but not `x0 == 5` or `=label`.
fn assignment(text: &str) -> Option<(&str, &str)> {
    let (target, value) = text.split_once('=')?;
    let ends_operand = |letter: char| letter.is_alphanumeric() || "_])".contains(letter);
    (target.trim_end().ends_with(ends_operand) && !value.starts_with('=')).then(|| (target.trim(), value))
}
