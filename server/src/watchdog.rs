//! Ends a server whose client has gone.

use std::time::Duration;

/// Exits with `status` after `patience`, whatever the process is doing then. A request can take long, as a search
/// through all of history does, and an answer that nobody reads blocks its writer for ever.
pub fn exit_after(patience: Duration, status: u8) {
    std::thread::spawn(move || {
        std::thread::sleep(patience);
        std::process::exit(status.into());
    });
}

/// Exits when the process does: its children may keep our input open. One that cannot be seen, as from inside a
/// container, is not watched.
pub fn exit_with_process(id: u32) {
    let handle = i32::try_from(id).ok().and_then(|id| waitpid_any::WaitHandle::open(id).ok());
    let Some(mut handle) = handle else { return };
    std::thread::spawn(move || {
        if handle.wait().is_ok() {
            std::process::exit(1);
        }
    });
}
