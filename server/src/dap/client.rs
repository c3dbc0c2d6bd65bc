//! The client as the adapter sees it: how to send to it, and how it counts lines and spells paths.

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use addend_analysis::paths;
use addend_debugger::Place;
use addend_syntax::FileId;
use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};
use tower_lsp::lsp_types::Url;

use super::changes::MemoryViews;
use crate::framing;

/// The arguments of `initialize`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Abilities {
    lines_start_at1: Option<bool>,
    columns_start_at1: Option<bool>,
    path_format: Option<String>,
    pub supports_variable_type: bool,
    pub supports_invalidated_event: bool,
    pub supports_memory_event: bool,
    pub supports_run_in_terminal_request: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Source {
    path: Option<String>,
}

pub struct Client {
    output: Box<dyn Write>,
    pub abilities: Abilities,
    pub memory_views: MemoryViews,
    sequence: u64,
    /// Events that must follow the response that is being made.
    held: Option<Vec<Value>>,
    pub is_gone: bool,
}

impl Client {
    pub fn new(output: impl Write + 'static) -> Client {
        let output = Box::new(BufWriter::new(output));
        Client {
            output,
            abilities: Abilities::default(),
            memory_views: MemoryViews::default(),
            sequence: 0,
            held: None,
            is_gone: false,
        }
    }

    fn send(&mut self, mut message: Value) {
        self.sequence += 1;
        message["seq"] = self.sequence.into();
        drop_nulls(&mut message);
        self.is_gone |= framing::write(&mut self.output, &message).is_err();
    }

    pub fn event(&mut self, name: &str, body: Value) {
        let event = json!({ "type": "event", "event": name, "body": body });
        match &mut self.held {
            Some(held) => held.push(event),
            None => self.send(event),
        }
    }

    pub fn request(&mut self, command: &str, arguments: Value) {
        self.send(json!({ "type": "request", "command": command, "arguments": arguments }));
    }

    /// Prints at once, even before a response: a client may stop listening when its launch has failed.
    pub fn print(&mut self, category: &str, text: &str, place: Option<Place>) {
        let body = self.placed(json!({ "category": category, "output": text }), place);
        self.send(json!({ "type": "event", "event": "output", "body": body }));
    }

    pub fn hold_events(&mut self) {
        self.held = Some(Vec::new());
    }

    /// Answers a request, and then sends the events that it gave rise to.
    pub fn respond(&mut self, sequence: i64, command: &str, outcome: anyhow::Result<Value>) {
        let mut response = json!({ "type": "response", "request_seq": sequence, "command": command });
        response["success"] = outcome.is_ok().into();
        match outcome {
            Ok(body) => response["body"] = body,
            Err(error) => {
                let text = format!("{error:#}");
                // The format is a template, so the user's text goes in as a variable.
                let is_shown = ["launch", "restart"].contains(&command);
                let details = json!({ "id": 1, "format": "{text}", "variables": { "text": text }, "showUser": is_shown });
                response["body"] = json!({ "error": details });
                response["message"] = text.into();
            }
        }
        self.send(response);
        self.held.take().into_iter().flatten().for_each(|event| self.send(event));
    }

    fn first_line(&self) -> u32 {
        self.abilities.lines_start_at1.unwrap_or(true).into()
    }

    pub fn first_column(&self) -> u32 {
        self.abilities.columns_start_at1.unwrap_or(true).into()
    }

    /// A line of the client's, counted from 0.
    pub fn line(&self, line: i64) -> u32 {
        line.saturating_sub(self.first_line().into()).clamp(0, u32::MAX.into()) as u32
    }

    /// Either spelling is understood, whichever the client said that it would use.
    pub fn path(&self, text: &str) -> PathBuf {
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "file");
        url.and_then(|url| url.to_file_path().ok()).unwrap_or_else(|| text.into())
    }

    pub fn file(&self, source: &Source, folder: &Path) -> anyhow::Result<FileId> {
        let path = source.path.as_deref().context("the source has no path")?;
        Ok(paths::file_id(folder.join(self.path(path))))
    }

    pub fn spell(&self, path: &Path) -> String {
        let wants_uri = self.abilities.path_format.as_deref() == Some("uri");
        let uri = Url::from_file_path(path).ok().filter(|_| wants_uri);
        uri.map_or_else(|| path.to_string_lossy().into_owned(), String::from)
    }

    pub fn source(&self, file: FileId) -> Value {
        json!({ "name": file.name(), "path": self.spell(file.path()) })
    }

    /// Adds `source`, `line` and `column` to an object.
    pub fn placed(&self, mut object: Value, place: Option<Place>) -> Value {
        if let Some(place) = place {
            object["source"] = self.source(place.file);
            object["line"] = (place.line + self.first_line()).into();
            object["column"] = (place.column + self.first_column()).into();
        }
        object
    }
}

/// The protocol leaves out what is absent. Its only `null` is a `dataId`.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|name, member| !member.is_null() || name == "dataId");
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// An address as the protocol passes it around.
pub fn reference(address: u64) -> String {
    format!("{address:#x}")
}
