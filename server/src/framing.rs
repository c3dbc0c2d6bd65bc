//! The framing that LSP and DAP share: a `Content-Length` header, an empty line, and that much JSON.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;

/// The body of the next message, or `None` at the end of the input. Stray lines before it are skipped.
pub fn read(input: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut length = None;
    loop {
        let mut line = Vec::new();
        if input.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
        // After a message whose length was too short, the next header follows the rest of that one.
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        if let Some((_, value)) = line.rsplit_once("content-length:") {
            length = value.trim().parse::<u64>().ok();
        } else if let Some(length) = length.filter(|_| line.trim().is_empty()) {
            // The buffer grows with what arrives, whatever the header claims.
            let mut body = Vec::new();
            return Ok((input.take(length).read_to_end(&mut body)? as u64 == length).then_some(body));
        }
    }
}

pub fn write(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let body = serde_json::to_vec(message)?;
    write!(output, "Content-Length: {}\r\n\r\n", body.len())?;
    output.write_all(&body)?;
    output.flush()
}
