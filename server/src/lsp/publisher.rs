//! The thread that keeps the editor's diagnostics up to date.
//!
//! It starts as soon as anything changes, with no delay: a later edit makes its snapshot stale, and it
//! starts again. Only what differs from last time is sent, and open files go first.

use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use addend_analysis::{Diagnostics, Stale};
use addend_syntax::FileId;
use serde_json::json;
use tokio::runtime::Handle;
use tower_lsp::Client;
use tower_lsp::lsp_types::Diagnostic;

use super::convert::View;
use super::session::Session;
use super::{progress, transport};

/// How long typing has to stop before work that nobody has asked for begins.
const PAUSE: Duration = Duration::from_millis(50);

/// What prompted a round.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// An open file, which the editor knows about and asks about by itself.
    Typed(FileId),
    /// The disk, the folders or the settings.
    Elsewhere,
}

struct Publisher {
    session: Arc<Session>,
    client: Client,
    runtime: Handle,
    /// The last diagnostics of each file that has some or is open, and the version that they were for.
    known: HashMap<FileId, (Option<i32>, Vec<Diagnostic>)>,
    /// Whether an editor that pulls has yet to be told of a change.
    must_pull_again: bool,
}

pub fn start(session: Arc<Session>, client: Client) -> Sender<Change> {
    let (sender, changes) = mpsc::channel();
    let publisher = Publisher {
        session,
        client,
        runtime: Handle::current(),
        known: HashMap::new(),
        must_pull_again: false,
    };
    let thread = std::thread::Builder::new().stack_size(addend_analysis::STACK_SIZE);
    thread.spawn(move || publisher.run(changes)).expect("a thread can be started");
    sender
}

impl Publisher {
    fn run(mut self, receiver: Receiver<Change>) {
        let mut changes = Vec::new();
        while let Ok(change) = receiver.recv_timeout(PAUSE).or_else(|_| {
            self.prepare();
            receiver.recv()
        }) {
            changes.extend([change].into_iter().chain(receiver.try_iter()));
            let is_slow = changes.contains(&Change::Elsewhere) && self.session.editor().shows_progress;
            let _progress = is_slow
                .then(|| progress::show(&self.runtime, self.client.clone(), Arc::clone(&self.session)));
            // After a panic, the next change is a fresh try.
            let outcome =
                catch_unwind(AssertUnwindSafe(|| Stale::catch(AssertUnwindSafe(|| self.round(&changes)))));
            if !matches!(outcome, Ok(Err(Stale))) {
                changes.clear();
            }
        }
    }

    /// Indexes the open files, so that the next request about one does not have to.
    fn prepare(&self) {
        let snapshot = self.session.workspace().snapshot();
        let open: Vec<FileId> = self.session.versions.iter().map(|it| *it.key()).collect();
        let index = move || open.into_iter().for_each(|file| drop(snapshot.outline(file)));
        self.runtime.spawn_blocking(move || Stale::catch(AssertUnwindSafe(index)));
    }

    fn round(&mut self, changes: &[Change]) {
        let session = Arc::clone(&self.session);
        let (snapshot, versions) = {
            let workspace = session.workspace();
            let versions: HashMap<FileId, i32> =
                session.versions.iter().map(|it| (*it.key(), *it.value())).collect();
            (workspace.snapshot(), versions)
        };
        let view = View::new(snapshot, &session);
        self.update(&view, &view.snapshot.first_diagnostics(), &versions, changes, true);
        self.update(&view, view.snapshot.diagnostics(), &versions, changes, false);
        let affects_others =
            versions.keys().any(|file| changes.iter().any(|change| *change != Change::Typed(*file)));
        let must_pull_again = std::mem::take(&mut self.must_pull_again);
        self.refresh(must_pull_again, affects_others, changes.contains(&Change::Elsewhere));
    }

    /// Sends what has changed and, if this `is_first`, an answer to each edit.
    fn update(
        &mut self,
        view: &View,
        all: &Diagnostics,
        versions: &HashMap<FileId, i32>,
        changes: &[Change],
        is_first: bool,
    ) {
        let mut files: Vec<FileId> =
            all.keys().chain(self.known.keys()).chain(versions.keys()).copied().collect();
        files.sort_unstable_by_key(|file| {
            (!changes.contains(&Change::Typed(*file)), !versions.contains_key(file), *file)
        });
        files.dedup();

        for file in files {
            let now =
                (versions.get(&file).copied(), view.diagnostics(all.get(&file).map_or(&[], Vec::as_slice)));
            let before = self.known.remove(&file).unwrap_or_default();
            let was_typed = changes.contains(&Change::Typed(file));
            if view.session.editor().pulls_diagnostics && now.0.is_some() {
                self.must_pull_again |= now.1 != before.1 && !was_typed;
                if before.0.is_none() && !before.1.is_empty() {
                    self.publish(file, None, &[]);
                }
            } else if now != before || was_typed && is_first {
                self.publish(file, now.0, &now.1);
            }
            if now.0.is_some() || !now.1.is_empty() {
                self.known.insert(file, now);
            }
        }
    }

    fn publish(&self, file: FileId, version: Option<i32>, diagnostics: &[Diagnostic]) {
        let Some(uri) = self.session.url(file) else { return };
        let params = tower_lsp::lsp_types::PublishDiagnosticsParams::new(uri, diagnostics.to_vec(), version);
        transport::send(
            &json!({ "jsonrpc": "2.0", "method": "textDocument/publishDiagnostics", "params": params }),
        );
    }

    /// Has the editor ask again for what a change in one file can alter in another.
    fn refresh(&self, diagnostics: bool, hints: bool, everything: bool) {
        let editor = self.session.editor();
        let (hints, everything) = (hints && editor.refreshes_hints, hints && everything);
        if !(diagnostics || hints || everything) {
            return;
        }
        let client = self.client.clone();
        self.runtime.spawn(async move {
            if diagnostics {
                let _ = client.workspace_diagnostic_refresh().await;
            }
            if hints {
                let _ = client.inlay_hint_refresh().await;
            }
            if everything && editor.refreshes_lenses {
                let _ = client.code_lens_refresh().await;
            }
            if everything && editor.refreshes_tokens {
                let _ = client.semantic_tokens_refresh().await;
            }
        });
    }
}
