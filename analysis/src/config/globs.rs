//! The paths and globs of `sources`. They reach ignored folders too, where objects usually are.

use std::path::{Path, PathBuf};

use addend_syntax::FileId;
use globset::{Glob, GlobBuilder};

use crate::paths;

pub(super) fn parse(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).build()
}

/// The files that `pattern` matches, by name. A plain path is itself, whether or not it exists.
pub(super) fn expand(folder: &Path, pattern: &str) -> Result<Vec<FileId>, globset::Error> {
    let is_plain =
        |part: &std::path::Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
    let parts = Path::new(pattern).components();
    let start = paths::normalize(&folder.join(parts.clone().take_while(is_plain).collect::<PathBuf>()));
    let rest: PathBuf = parts.skip_while(is_plain).collect();
    if rest.as_os_str().is_empty() || folder.join(pattern).is_file() {
        return Ok(vec![paths::file_id(folder.join(pattern))]);
    }
    let glob = parse(&rest.to_string_lossy())?.compile_matcher();
    let mut walk = ignore::WalkBuilder::new(&start);
    walk.standard_filters(false).hidden(true).sort_by_file_name(Ord::cmp);
    walk.max_depth((!pattern.contains("**")).then(|| rest.components().count()));
    let matches =
        |path: &Path| path.strip_prefix(&start).is_ok_and(|path| glob.is_match(path)) && path.is_file();
    Ok(walk
        .build()
        .flatten()
        .filter(|entry| matches(entry.path()))
        .map(|entry| FileId::new(entry.path()))
        .collect())
}
