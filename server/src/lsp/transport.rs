//! Drives tower-lsp's service from our own read loop.
//!
//! The library's loop runs notifications concurrently, so edits can be reordered, and it ends at the first
//! message that it cannot parse. This one finishes each notification before it reads on, and survives
//! whatever it is sent.

use std::io;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;

use futures::{FutureExt, SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::JoinSet;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};
use tower_lsp::{ClientSocket, LspService};
use tower_service::Service;

use super::backend::Backend;
use crate::framing;

/// Writes one message. It can block, so the read loop never calls it: the editor may itself be writing.
pub fn send(message: &impl Serialize) {
    // An editor that has gone closes our input too, which ends the server.
    let _ = framing::write(&mut io::BufWriter::new(io::stdout().lock()), message);
}

pub fn run(mut service: LspService<Backend>, socket: ClientSocket) -> anyhow::Result<ExitCode> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder.worker_threads(1).max_blocking_threads(8).thread_stack_size(addend_analysis::STACK_SIZE);
    let runtime = builder.enable_time().build()?;
    let context = runtime.enter();
    let (to_client, mut from_client) = socket.split();
    runtime.spawn(to_client.for_each(async |request| send(&request)));

    let mut answers = JoinSet::new();
    let mut was_shut_down = false;
    let mut input = io::stdin().lock();
    while let Some(body) = framing::read(&mut input)? {
        while answers.try_join_next().is_some() {}
        match parse(body) {
            Incoming::Request(request) if request.method() == "exit" => break,
            Incoming::Request(request) => {
                was_shut_down |= request.method() == "shutdown";
                let id = request.id().cloned();
                let failure = |_| Ok(id.map(|id| Response::from_error(id, Error::internal_error())));
                let is_in_order = request.id().is_none() || request.method() == "initialize";
                let call = AssertUnwindSafe(service.call(request)).catch_unwind();
                let mut call = call.map(|result| result.unwrap_or_else(failure).ok().flatten()).boxed();
                // The first poll of a request takes its snapshot, before any later edit.
                let done =
                    if is_in_order { Some(runtime.block_on(&mut call)) } else { (&mut call).now_or_never() };
                match done {
                    Some(None) => {}
                    Some(Some(response)) => drop(answers.spawn(async move { send(&response) })),
                    None => drop(answers.spawn(async move { call.await.iter().for_each(send) })),
                }
            }
            // The library panics on an answer to a request that has been given up.
            Incoming::Response(response) => {
                drop(runtime.block_on(AssertUnwindSafe(from_client.send(response)).catch_unwind()));
            }
            Incoming::Invalid(response) => drop(answers.spawn(async move { send(&response) })),
        }
    }
    let _ = runtime.block_on(tokio::time::timeout(std::time::Duration::from_secs(2), answers.join_all()));
    drop(context);
    runtime.shutdown_background();
    Ok(ExitCode::from(u8::from(!was_shut_down)))
}

enum Incoming {
    Request(Request),
    Response(Response),
    /// With the error to send back.
    Invalid(Response),
}

fn parse(body: Vec<u8>) -> Incoming {
    let parsed =
        serde_json::from_slice(&body).or_else(|_| serde_json::from_str(&without_lone_surrogates(&body)));
    let Ok::<Value, _>(mut message) = parsed else {
        return Incoming::Invalid(Response::from_error(Id::Null, Error::parse_error()));
    };
    let id = Id::deserialize(&message["id"]).unwrap_or(Id::Null);
    let incoming = if message.get("method").is_some() {
        mend(&mut message);
        serde_json::from_value(message).map(Incoming::Request)
    } else {
        serde_json::from_value(message).map(Incoming::Response)
    };
    incoming.unwrap_or_else(|_| Incoming::Invalid(Response::from_error(id, Error::invalid_request())))
}

/// Respells what editors really send as the library wants it.
fn mend(message: &mut Value) {
    if message["method"] == "initialized" {
        message["params"] = serde_json::json!({});
    } else if (message["params"].is_null() || message["method"] == "shutdown")
        && let Some(message) = message.as_object_mut()
    {
        message.remove("params");
    } else if let Some(Value::Object(workspace)) = message.pointer_mut("/params/capabilities/workspace")
        && let Some(diagnostics) = workspace.remove("diagnostics")
    {
        workspace.insert("diagnostic".to_owned(), diagnostics);
    }
}

/// An editor's buffer can hold half of a surrogate pair. U+FFFD is as long in UTF-16, so positions hold.
fn without_lone_surrogates(body: &[u8]) -> String {
    let text = String::from_utf8_lossy(body);
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::new(), &text[..]);
    while let Some(at) = rest.find('\\') {
        mended += &rest[..at];
        rest = &rest[at..];
        let (length, is_lone) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
            (Some(0xd800..0xe000), _) => (6, true),
            _ => (if rest.starts_with("\\\\") { 2 } else { 1 }, false),
        };
        mended += if is_lone { "\u{fffd}" } else { &rest[..length] };
        rest = &rest[length..];
    }
    mended + rest
}
