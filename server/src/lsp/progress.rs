//! Shows how far indexing has come, once it has taken long enough to notice.

use std::sync::Arc;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tower_lsp::Client;
use tower_lsp::lsp_types::notification::Progress;
use tower_lsp::lsp_types::request::WorkDoneProgressCreate;
use tower_lsp::lsp_types::*;

use super::session::Session;

const INTERVAL: Duration = Duration::from_millis(200);

/// Reports until the result is dropped.
pub fn show(runtime: &Handle, client: Client, session: Arc<Session>) -> oneshot::Sender<()> {
    let (guard, mut finished) = oneshot::channel();
    runtime.spawn(async move {
        if timeout(INTERVAL, &mut finished).await.is_ok() {
            return;
        }
        let token = NumberOrString::String(format!("indexing-{}", client.next_request_id()));
        let create = WorkDoneProgressCreateParams { token: token.clone() };
        if client.send_request::<WorkDoneProgressCreate>(create).await.is_err() {
            return;
        }
        let send = |progress| {
            let value = ProgressParamsValue::WorkDone(progress);
            client.send_notification::<Progress>(ProgressParams { token: token.clone(), value })
        };
        let begin =
            WorkDoneProgressBegin { title: "Indexing".to_owned(), percentage: Some(0), ..Default::default() };
        send(WorkDoneProgress::Begin(begin)).await;
        while timeout(INTERVAL, &mut finished).await.is_err() {
            let (done, total) = session.workspace().progress();
            let message = (total > 0).then(|| format!("{done} of {total} files"));
            let percentage = Some((100 * done / total.max(1)) as u32);
            send(WorkDoneProgress::Report(WorkDoneProgressReport { message, percentage, cancellable: None }))
                .await;
        }
        send(WorkDoneProgress::End(WorkDoneProgressEnd::default())).await;
    });
    guard
}
