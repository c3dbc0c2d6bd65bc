//! Drives tower-lsp's service from our own read loop.
//!
//! The library's loop runs notifications concurrently, so edits can be reordered, and it ends at the first
//! message that it cannot parse. This one finishes each notification before it reads on, and survives
//! whatever it is sent.

use std::io;
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;
use std::time::Duration;

use futures::{FutureExt, SinkExt, StreamExt};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tower_lsp::jsonrpc::{Error, Id, Request, Response};
use tower_lsp::lsp_types::{ClientCapabilities, MarkupKind, Url};
use tower_lsp::{ClientSocket, LspService};
use tower_service::Service;

use super::backend::Backend;
use crate::{framing, watchdog};

/// How long the server may go on answering once its editor has gone.
const LAST_WORDS: Duration = Duration::from_secs(2);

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
    runtime.spawn(to_client.for_each(async |request| send(&without_null_params(json!(request)))));

    let mut answers = JoinSet::new();
    let (mut was_initialized, mut was_shut_down) = (false, false);
    let mut input = io::stdin().lock();
    while let Some(body) = framing::read(&mut input)? {
        while answers.try_join_next().is_some() {}
        match parse(body) {
            Incoming::Request(request) if request.method() == "exit" => break,
            Incoming::Request(request) => {
                was_shut_down |= was_initialized && request.method() == "shutdown";
                let initializes = request.method() == "initialize";
                let id = request.id().cloned();
                // The library leaves an unknown request unanswered if its name starts with `$/`.
                let unknown = id.clone().map(|id| Response::from_error(id, Error::method_not_found()));
                let failure = |_| Ok(id.map(|id| Response::from_error(id, Error::internal_error())));
                let is_in_order = request.id().is_none() || initializes;
                let call = AssertUnwindSafe(service.call(request)).catch_unwind();
                let mut call =
                    call.map(|result| result.unwrap_or_else(failure).ok().flatten().or(unknown)).boxed();
                // The first poll of a request takes its snapshot, before any later edit.
                let done =
                    if is_in_order { Some(runtime.block_on(&mut call)) } else { (&mut call).now_or_never() };
                was_initialized |= initializes && matches!(&done, Some(Some(response)) if response.is_ok());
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
            Incoming::Nothing => {}
        }
    }
    let status = u8::from(!was_shut_down);
    watchdog::exit_after(LAST_WORDS, status);
    runtime.block_on(answers.join_all());
    drop(context);
    runtime.shutdown_background();
    Ok(status.into())
}

enum Incoming {
    Request(Request),
    Response(Response),
    /// With the error to send back.
    Invalid(Response),
    Nothing,
}

fn parse(body: Vec<u8>) -> Incoming {
    let Ok(mut message) = framing::parse(&body) else {
        return Incoming::Invalid(Response::from_error(Id::Null, Error::parse_error()));
    };
    let id = Id::deserialize(&message["id"]).unwrap_or(Id::Null);
    if message.get("method").is_none() && message.get("result").or(message.get("error")).is_some() {
        // Nothing answers an answer, however wrong it is.
        return serde_json::from_value(message).map_or(Incoming::Nothing, Incoming::Response);
    }
    mend(&mut message);
    let message = without_null_params(message);
    let invalid = |_| Incoming::Invalid(Response::from_error(id, Error::invalid_request()));
    serde_json::from_value(message).map_or_else(invalid, Incoming::Request)
}

/// JSON-RPC has no such thing, but editors and the library send it.
fn without_null_params(mut message: Value) -> Value {
    if let Some(members) = message.as_object_mut() {
        members.retain(|name, member| name != "params" || !member.is_null());
    }
    message
}

/// Respells what editors really send as the library wants it.
fn mend(message: &mut Value) {
    if message["method"] == "initialized" {
        message["params"] = json!({});
    } else if message["method"] == "shutdown" {
        message["params"] = Value::Null;
    } else if message["method"] == "initialize" && message["params"].is_object() {
        mend_initialize(&mut message["params"]);
    }
}

fn mend_initialize(params: &mut Value) {
    if params["rootUri"].is_null() {
        let root = params["rootPath"].as_str().and_then(|path| Url::from_file_path(path).ok());
        params["rootUri"] = root.map(String::from).into();
    }
    if !params["capabilities"].is_object() {
        params["capabilities"] = json!({});
    }
    // The library knows fewer levels than the protocol, and we send no traces.
    params["trace"] = Value::Null;
    let capabilities = &mut params["capabilities"];
    if let Some(Value::Array(formats)) = capabilities.pointer_mut("/textDocument/hover/contentFormat") {
        formats.retain(|format| MarkupKind::deserialize(format).is_ok());
    }
    if let Some(Value::Object(workspace)) = capabilities.get_mut("workspace")
        && let Some(diagnostics) = workspace.remove("diagnostics")
    {
        workspace.insert("diagnostic".to_owned(), diagnostics);
    }
    // The protocol has a server ignore values from a later version, for which the library would refuse the editor.
    for (group, features) in capabilities.as_object_mut().into_iter().flatten() {
        let is_understood = |name: &String, feature: &mut Value| {
            ClientCapabilities::deserialize(json!({ group: { name: feature } })).is_ok()
        };
        features.as_object_mut().into_iter().for_each(|features| features.retain(is_understood));
    }
}
