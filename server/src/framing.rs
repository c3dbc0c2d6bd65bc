//! The framing that LSP and DAP share: a `Content-Length` header, an empty line, and that much JSON.

use std::io::{self, BufRead, Read, Write};

use serde::Serialize;
use serde_json::Value;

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

pub fn parse(body: &[u8]) -> serde_json::Result<Value> {
    serde_json::from_slice(body).or_else(|_| serde_json::from_str(&without_lone_surrogates(body)))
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

pub fn write(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut body = serde_json::to_vec(message)?;
    // Standard output is buffered by lines, so without this the header would wake the client before the body comes.
    body.push(b'\n');
    write!(output, "Content-Length: {}\r\n\r\n", body.len())?;
    output.write_all(&body)?;
    output.flush()
}
