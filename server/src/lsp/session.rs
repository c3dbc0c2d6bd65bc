//! The state of one editor's session, and the way that a request is run against it.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use addend_analysis::{HintSettings, Stale, Workspace, paths};
use addend_syntax::FileId;
use dashmap::DashMap;
use tokio::task::JoinSet;
use tower_lsp::jsonrpc::{self, Error};
use tower_lsp::lsp_types::Url;

use super::capabilities::Editor;
use super::convert::View;

#[derive(Default)]
pub struct Session {
    workspace: Mutex<Workspace>,
    /// Counts edits.
    clock: AtomicU64,
    /// When each file was last edited, by that clock.
    edited: DashMap<FileId, u64>,
    pub editor: OnceLock<Editor>,
    pub hints: Mutex<HintSettings>,
    /// Each file as the editor spelled it, so that it gets the same spelling back.
    urls: DashMap<FileId, Url>,
    files: DashMap<Url, FileId>,
    /// The editor's version of each open file. It changes only while the workspace is locked.
    pub versions: DashMap<FileId, i32>,
}

impl Session {
    pub fn editor(&self) -> Editor {
        self.editor.get().copied().unwrap_or_default()
    }

    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        self.workspace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn note_edit(&self, file: FileId) {
        self.edited.insert(file, self.clock.fetch_add(1, Ordering::Relaxed) + 1);
    }

    /// A buffer that is not on the disk gets a path that no file has.
    pub fn file(&self, url: &Url) -> FileId {
        if let Some(file) = self.files.get(url) {
            return *file;
        }
        match url.to_file_path() {
            Ok(path) if url.scheme() == "file" => self.workspace().file_at(&path),
            _ => {
                let name = url.path().rsplit('/').next().unwrap_or_default();
                paths::file_id(format!("/<{}>/{name}", url.as_str().replace('/', "%2F")))
            }
        }
    }

    pub fn remember(&self, url: Url) -> FileId {
        let file = self.file(&url);
        self.files.insert(url.clone(), file);
        self.urls.insert(file, url);
        file
    }

    pub fn url(&self, file: FileId) -> Option<Url> {
        self.urls.get(&file).map(|url| url.clone()).or_else(|| Url::from_file_path(file.path()).ok())
    }

    /// Answers a request on a worker, from the snapshot of the moment that this is first polled. If that goes stale
    /// it starts again, unless the file that the request is about has changed under its positions.
    pub async fn query<T: Send + 'static>(
        self: &Arc<Self>,
        answer: impl Fn(&View) -> T + Send + 'static,
    ) -> jsonrpc::Result<T> {
        let session = Arc::clone(self);
        let (mut snapshot, asked_at) = (self.workspace().snapshot(), self.clock.load(Ordering::Relaxed));
        let work = move || {
            loop {
                let view = View::new(snapshot, &session);
                match Stale::catch(AssertUnwindSafe(|| answer(&view))) {
                    Ok(value) => return Ok(value),
                    Err(Stale) => snapshot = session.workspace().snapshot(),
                }
                if view.subject().and_then(|file| session.edited.get(&file)).is_some_and(|at| *at > asked_at)
                {
                    return Err(Error::content_modified());
                }
            }
        };
        // A set aborts its tasks when it is dropped, so a request that is cancelled in the queue never starts.
        let mut task = JoinSet::new();
        task.spawn_blocking(work);
        task.join_next().await.and_then(Result::ok).unwrap_or_else(|| Err(Error::internal_error()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// No input is known to make a request panic, so this cannot be tested from outside.
    #[tokio::test]
    async fn a_panic_fails_only_its_own_request() {
        let session = Arc::new(Session::default());
        let failed = session.query::<()>(|view| {
            let _held = view.session.workspace();
            panic!("a fault in one request")
        });
        assert_eq!(failed.await, Err(Error::internal_error()));
        assert_eq!(session.query(|view| view.snapshot.diagnostics().len()).await, Ok(0));
    }
}
