//! Completes the path of an include.

use std::path::{Path, PathBuf};

use super::Context;
use crate::{Completion, Completions, Cursor, Kind, paths};

/// `None` unless the cursor is in such a path.
pub(super) fn complete(context: &Context, cursor: Cursor) -> Option<Completions> {
    let offset = cursor.offset as usize;
    let line = context.document.text(context.document.line_range(cursor.offset).start..offset);
    let (directive, typed) = line.split_once(['"', '<']).filter(|(_, typed)| !typed.contains(['"', '>']))?;
    let directive = directive.replace([' ', '\t'], "");
    ["#include", ".include", ".incbin"].contains(&directive.as_str()).then_some(())?;
    let (within, name) = typed.rsplit_once('/').unwrap_or(("", typed));
    let stated = context.unit.recipe.options.include_dirs.iter().map(PathBuf::as_path);
    let inferred = context.unit.reads.inferred_folders().map(|it| it as &Path);
    let folders = [paths::folder(cursor.file)].into_iter().chain(stated).chain(inferred);
    let mut items = Vec::new();
    for folder in folders {
        let entries = std::fs::read_dir(folder.join(within)).into_iter().flatten().flatten();
        let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        items.extend(paths.iter().filter(|path| *path != cursor.file.path()).filter_map(|path| {
            let name = path.file_name()?.to_str().filter(|name| !name.starts_with('.'))?;
            let text = format!("{name}{}", if path.is_dir() { "/" } else { "" });
            Some(Completion { text: text.into(), kind: Kind::File, detail: None })
        }));
    }
    Some(Completions { replaces: context.span(offset - name.len()..offset), items, is_incomplete: false })
}
