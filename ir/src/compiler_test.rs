//! What LLVM's test files say in their comments: commands, and where one module ends and the next starts.

use std::ops::Range;

use addend_syntax::SourceFile;
use memchr::memmem;
use smol_str::SmolStr;

use crate::model::to_text;

/// The commands of a compiler test, as far as they are near the top.
pub(crate) fn run_lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let head = &text[..text.len().min(64 << 10)];
    memmem::find_iter(head, b"RUN:").filter_map(|start| head[start..].split(|byte| *byte == b'\n').next())
}

pub(crate) fn is_split(text: &[u8]) -> bool {
    run_lines(text).any(|line| memmem::find(line, b"split-file").is_some())
}

/// The name and range of each module. In a `split-file` test, those are the parts named `*.ll`, and any
/// part with no extension.
pub(crate) fn parts(file: &SourceFile) -> Vec<(Option<SmolStr>, Range<u32>)> {
    let (mut offset, end) = (file.start() as u32, file.text.len() as u32);
    let mut parts = vec![(None, offset..end)];
    if !is_split(&file.text) {
        return parts;
    }
    for line in file.text[file.start()..].split_inclusive(|byte| *byte == b'\n') {
        let next = offset + line.len() as u32;
        if let [b'/', b'/', b'-', b'-', b'-', b' ', name @ ..] | [_, b'-', b'-', b'-', b' ', name @ ..] = line
        {
            parts.last_mut().expect("there is a first part").1.end = offset;
            parts.push((Some(to_text(name.trim_ascii())), next..end));
        }
        offset = next;
    }
    if parts.len() > 1 {
        parts.retain(|(name, _)| {
            name.as_ref().is_some_and(|name| name.ends_with(".ll") || !name.contains('.'))
        });
    }
    parts
}
