//! Other files, the end of this one, and messages.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use addend_syntax::{Loc, Severity, SourceFile};

use super::{Directive, directive, ignored};
use crate::assembler::{Assembler, Stop};
use crate::codes;
use crate::problem::{Problem, Result};
use crate::text::{Cursor, show};

pub const DIRECTIVES: &[Directive] = &[
    directive(".include", "\"file\"", "Assembles another file here.", |a, c| a.include(c)),
    directive(".incbin", "\"file\"[, skip[, count]]", "Stores the bytes of a file.", |a, c| {
        a.include_bytes(c)
    }),
    directive(".end", "", "Ends the assembly: the rest of the file is not read.", |a, c| {
        c.rest();
        a.stop = Some(Stop::End);
        Ok(())
    }),
    directive(".error .err .abort", "[\"message\"]", "Reports an error.", |_, c| message(c, Severity::Error)),
    directive(".warning", "[\"message\"]", "Reports a warning.", |_, c| message(c, Severity::Warning)),
    directive(".print", "\"message\"", "Reports a note.", |_, c| message(c, Severity::Info)),
    directive(".fail", "number", "Reports an error, or from 500 up a warning.", |a, c| {
        let severity = if a.number(c)? >= 500 { Severity::Warning } else { Severity::Error };
        message(c, severity)
    }),
    directive(".errif", "condition", "Reports an error if the condition holds.", |a, c| {
        a.assert(c, Severity::Error)
    }),
    directive(".warnif", "condition", "Reports a warning if the condition holds.", |a, c| {
        a.assert(c, Severity::Warning)
    }),
    ignored(
        ".list .nolist .eject .psize .title .sbttl .lflags",
        "Controls a listing. It has no effect here.",
    ),
    ignored(
        ".func .endfunc .stabs .stabn .stabd .desc .line .ln .linefile .loc_mark_labels",
        "Gives debugging information in an older form. It has no effect here.",
    ),
    ignored(
        ".addrsig .addrsig_sym .cg_profile .lto_discard .vtable_entry .vtable_inherit .gnu_attribute",
        "Gives a hint to a linker. It has no effect here.",
    ),
    directive(
        ".mri .bundle_align_mode .bundle_lock .bundle_unlock .pseudoprobe .memtag .tfloat .ldouble .extend .packed \
         .dc.x .dcb.x .cfi_val_encoded_addr .cfi_personality_id .cfi_fde_data .cfi_inline_lsda",
        "...",
        "Not supported.",
        |_, c| Err(super::unsupported(c)),
    ),
];

impl Assembler<'_> {
    fn include(&mut self, cursor: &mut Cursor) -> Result {
        let file = self.read_named_file(cursor)?;
        let loc = cursor.statement();
        if self.including.iter().filter(|open| **open == file.id).count() > 16 {
            let message = format!("`{}` includes itself, past the limit of 16 times", file.id.name());
            self.stop = Some(Stop::Unwind);
            return Err(Problem::error(codes::LIMIT, loc, message));
        }
        self.spend(file.text.len() as u64 + 1024, loc)?;
        let base = self.sources.include(file.clone(), loc);
        self.including.push(file.id);
        let outcome = self.run_nested(&file.text[file.start()..], base + file.start() as u32, loc);
        self.including.pop();
        outcome
    }

    fn include_bytes(&mut self, cursor: &mut Cursor) -> Result {
        let file = self.read_named_file(cursor)?;
        let mut bytes = &file.text[..];
        if cursor.optional_operand() {
            bytes = &bytes[self.number_in(cursor, "the number to skip", 0..=bytes.len() as i64)? as usize..];
        }
        if cursor.optional_operand() {
            bytes = &bytes[..bytes.len().min(self.number_in(cursor, "the count", 0..=i64::MAX)? as usize)];
        }
        self.spend_fill(bytes.len() as u64, cursor.statement())?;
        self.begin(None, cursor.statement());
        self.emit(bytes);
        Ok(())
    }

    /// GNU as and LLVM look in the working folder and then the `-I` folders. An editor has no such working
    /// folder, so we also look beside the file that holds the directive, and beside the unit's own file.
    fn read_named_file(&mut self, cursor: &mut Cursor) -> Result<SourceFile> {
        let start = cursor.token_start();
        let name = PathBuf::from(&*String::from_utf8_lossy(&cursor.string()?));
        let loc = cursor.loc(start + 1..cursor.at - 1);
        let beside =
            [self.sources.spelling(loc).file, self.sources.root().id].map(|file| file.path().parent());
        let given = self.options.include_dirs.iter().map(PathBuf::as_path);
        let mut reason = "there is no such file beside this one, or in a folder given with `-I`".to_owned();
        for folder in std::iter::once(Path::new("")).chain(given).chain(beside.into_iter().flatten()) {
            let path = folder.join(&name);
            let read = self.files.read(&path);
            if let Some(history) = &mut self.history {
                history.reads.push((path, read.as_ref().ok().cloned()));
            }
            match read {
                Ok(file) => {
                    self.record_include(loc, &file);
                    return Ok(file);
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => reason = error.to_string(),
            }
        }
        Err(Problem::error(codes::MISSING_FILE, loc, format!("cannot read `{}`: {reason}", name.display())))
    }

    fn record_include(&mut self, loc: Loc, file: &SourceFile) {
        if let Some(index) = &mut self.index {
            index.includes.push((loc, file.id));
        }
    }

    fn assert(&mut self, cursor: &mut Cursor, severity: Severity) -> Result {
        let condition = self.expression(cursor)?;
        self.assertions.push((condition, severity, cursor.statement()));
        Ok(())
    }

    /// Checks each `.errif` and `.warnif`, now that addresses are known.
    pub fn check_assertions(&mut self) {
        for (condition, severity, loc) in std::mem::take(&mut self.assertions) {
            match self.evaluate_number(condition, loc) {
                Ok(0) => {}
                Ok(_) => self.report(
                    Problem::error(codes::USER_MESSAGE, loc, "this condition holds").with_severity(severity),
                ),
                Err(problem) => self.report(problem),
            }
        }
    }
}

fn message(cursor: &mut Cursor, severity: Severity) -> Result {
    let text = match cursor.peek() {
        b'"' => String::from_utf8_lossy(&cursor.string()?).into_owned(),
        _ => format!("`{}` was reached", show(cursor.text)),
    };
    Err(Problem::error(codes::USER_MESSAGE, cursor.statement(), text).with_severity(severity))
}
