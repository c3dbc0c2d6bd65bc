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
