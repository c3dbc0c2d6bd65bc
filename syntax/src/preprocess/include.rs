//! Finds and reads headers.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

use super::directive::Line;
use super::index::Include;
use super::lexer::{Kind, Token, spell};
use super::reader::Preprocessor;
use super::{MAX_DEPTH, MAX_INCLUDED_SIZE, MAX_INCLUDES, codes, compiler_headers};
use crate::{FileId, Loc, SourceFile};

#[derive(Default)]
pub struct Headers {
    /// Each path tried, with its file or the reason that it has none.
    tried: FxHashMap<PathBuf, Result<SourceFile, Option<String>>>,
    /// The files with `#pragma once`, each by its real path.
    once: FxHashSet<PathBuf>,
    entered: FxHashSet<FileId>,
    pub depth: usize,
    count: usize,
    size: usize,
}

impl Headers {
    pub fn read_once(&mut self, file: FileId) {
        self.once.insert(real_path(file));
    }
}

fn real_path(file: FileId) -> PathBuf {
    file.path().canonicalize().unwrap_or_else(|_| file.path().to_owned())
}

/// The operand of `#include` or `__has_include`.
pub struct HeaderName {
    name: String,
    angled: bool,
}

/// A header, and the index of the search folder that holds it.
type Found = (SourceFile, Option<usize>);

impl<'a> Preprocessor<'a> {
    pub fn include(&mut self, line: &Line<'a>) {
        let Some(header) = self.header_name(&line.operands) else {
            return self.malformed(line, "needs a file's name, in quotes or in `<` and `>`");
        };
        let loc = Loc { start: line.operands[0].at, end: line.loc.end };
        let found = self.find_header(&header, line.name.is("include_next"));
        self.index.includes.push(Include { loc, file: found.as_ref().ok().map(|(file, _)| file.id) });
        let imported = found.as_ref().ok().map(|(file, _)| file.id).filter(|_| line.name.is("import"));
        if !imported.is_some_and(|file| self.headers.entered.contains(&file)) {
            self.enter(&header.name, found, loc);
        }
        imported.into_iter().for_each(|file| self.headers.read_once(file));
    }

    /// Runs `-include`, which looks in the working folder and then in the search folders.
    pub fn force_include(&mut self, path: &Path) {
        let name = path.to_string_lossy();
        let found = self.search(&name, Some(Path::new("")), 0);
        self.enter(&name, found, Loc::default());
    }

    pub fn header_name(&mut self, tokens: &[Token<'a>]) -> Option<HeaderName> {
        let read = |tokens: &[Token]| {
            let first = tokens.first()?;
            let name = match first.kind {
                Kind::String => first.show().strip_prefix('"')?.strip_suffix('"')?.to_owned(),
                _ => spell(tokens).strip_prefix('<')?.split_once('>')?.0.to_owned(),
            };
            (!name.is_empty()).then_some(HeaderName { name, angled: first.kind != Kind::String })
        };
        read(tokens).or_else(|| read(&self.expand_list(tokens)))
    }

    /// Looks for `header`. With `next`, starts after the folder that held the current file.
    /// The error is the reason, where that is more than the file's absence.
    fn find_header(&mut self, header: &HeaderName, next: bool) -> Result<Found, Option<String>> {
        match self.input.found_in.filter(|_| next) {
            Some(folder) => self.search(&header.name, None, folder + 1),
            None if header.angled => self.search(&header.name, None, self.settings.quote_dirs.len()),
            None => self.search(&header.name, self.input.file.path().parent(), 0),
        }
    }

    /// For `__has_include`.
    pub fn has_header(&mut self, header: &HeaderName, next: bool) -> bool {
        self.find_header(header, next).is_ok() || compiler_headers::macros_of(&header.name, false).is_some()
    }

    fn search(&mut self, name: &str, beside: Option<&Path>, first: usize) -> Result<Found, Option<String>> {
        let beside = beside.or(Path::new(name).is_absolute().then_some(Path::new("")));
        let folders =
            self.settings.quote_dirs.iter().chain(&self.settings.include_dirs).enumerate().skip(first);
        let folders = folders.map(|(index, folder)| (folder.as_path(), Some(index)));
        let mut reason = None;
        for (folder, index) in beside.map(|folder| (folder, None)).into_iter().chain(folders) {
            let read = |path: &PathBuf| {
                self.files.read(path).map_err(|error| match error.kind() {
                    ErrorKind::NotFound | ErrorKind::NotADirectory => None,
                    _ => Some(error.to_string()),
                })
            };
            match self.headers.tried.entry(folder.join(name)).or_insert_with_key(read) {
                Ok(file) => return Ok((file.clone(), index)),
                Err(fault) => reason = reason.or_else(|| fault.clone()),
            }
        }
        Err(reason)
    }

    fn enter(&mut self, name: &str, found: Result<Found, Option<String>>, loc: Loc) {
        let (file, found_in) = match found {
            Ok(found) => found,
            Err(None) if let Some(macros) = compiler_headers::macros_of(name, self.is_char_unsigned()) => {
                return macros.iter().for_each(|(name, value)| self.predefine(name, value));
            }
            Err(reason) => return self.report_missing(name, reason, loc),
        };
        let headers = &mut self.headers;
        if !headers.once.is_empty() && headers.once.contains(&real_path(file.id)) {
            return;
        }
        headers.entered.insert(file.id);
        headers.count += 1;
        headers.size += file.text.len();
        if headers.depth == MAX_DEPTH {
            let cause = format!("does `{name}` include itself with no guard?");
            self.stop(loc, format!("includes nest past the limit of {MAX_DEPTH}: {cause}"));
        } else if headers.count > MAX_INCLUDES {
            self.stop(loc, format!("the file is past the limit of {MAX_INCLUDES} includes"));
        } else if headers.size > MAX_INCLUDED_SIZE {
            self.stop(
                loc,
                format!("the included files are past the limit of {} MiB", MAX_INCLUDED_SIZE >> 20),
            );
        } else {
            self.headers.depth += 1;
            let base = self.map.include(file.clone(), loc);
            self.read_file(file, base, found_in);
            self.headers.depth -= 1;
        }
    }

    fn report_missing(&mut self, name: &str, reason: Option<String>, loc: Loc) {
        let message = match reason {
            Some(reason) => format!("cannot read `{name}`: {reason}"),
            None => format!("cannot find `{name}`: add its folder with `-I`"),
        };
        self.error(codes::MISSING_HEADER, loc, message);
        self.incomplete = true;
    }
}
