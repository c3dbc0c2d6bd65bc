//! Processors that users describe themselves. docs/processors.md describes the language.
//!
//! A description is an instruction table with more declarations: the registers' storage, relocations,
//! devices and what each instruction does. One that has a fault gives no [`Custom`], so everything
//! downstream can rely on it.

pub mod codes;
pub mod executable;
pub mod expression;
mod load;
mod meaning;
mod pseudo;
mod relocation;
mod settings;
mod state;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use addend_syntax::{Diagnostic, SourceFile, Span};

use self::executable::ExecutableFormat;
pub use self::load::{LoadError, load};
use self::meaning::Meanings;
pub use self::meaning::Service;
pub use self::pseudo::Pseudo;
pub use self::settings::{Device, DeviceKind, Settings};
pub use self::state::{Convention, State, Storage};
use crate::lift::Lifted;
use crate::reloc::{Reloc, Relocs};
pub use crate::table::without_comments;
use crate::table::{Fault, Faults};
use crate::{Instruction, Isa, RelocKind, RowId, TableError};

/// The largest description, in bytes.
const MAX_SIZE: usize = 1 << 20;

/// All that is known about a described processor.
pub struct Design {
    pub source: SourceFile,
    pub isa: Isa,
    pub settings: Settings,
    pub state: State,
    pub convention: Convention,
    pub relocs: Relocs,
    pub pseudos: Vec<Pseudo>,
    pub format: Option<ExecutableFormat>,
    meanings: Meanings,
    offsets: relocation::Offsets,
}

/// A described processor. Each version of a description is kept for the life of the process, as the
/// built-in tables are, so that a target stays a small value that can be copied.
#[derive(Clone, Copy)]
pub struct Custom(&'static Design);

/// What a description holds. It may have a processor, an executable format, or both.
#[derive(Clone, Default)]
pub struct Described {
    pub processor: Option<Custom>,
    pub format: Option<ExecutableFormat>,
    pub diagnostics: Vec<Diagnostic>,
}

pub fn is_description(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "isa")
}

/// Reads a description. If it has an error, there is nothing in the result but diagnostics.
pub fn read(source: &SourceFile) -> Described {
    static KEPT: Mutex<Vec<(SourceFile, Described)>> = Mutex::new(Vec::new());
    let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, described)) = kept.iter().rfind(|(known, _)| known == source) {
        return described.clone();
    }
    let described =
        compile(source).unwrap_or_else(|diagnostics| Described { diagnostics, ..Described::default() });
    if described.processor.is_some() {
        kept.push((source.clone(), described.clone()));
    }
    described
}

fn compile(source: &SourceFile) -> Result<Described, Vec<Diagnostic>> {
    let diagnostic = |error: &TableError| {
        let range = error.range.start + source.start()..error.range.end + source.start();
        let span = Span::new(source.id, range);
        match error.is_warning {
            true => Diagnostic::warning(codes::DOUBTFUL_DESCRIPTION, span, &error.message),
            false => {
                let mut error = Diagnostic::error(codes::BAD_DESCRIPTION, span, &error.message);
                error.blame_lookalike(&source.text, &["# "]);
                error
            }
        }
    };
    let parsed = text_of(source).and_then(Isa::parse_untrusted);
    let isa = parsed.map_err(|errors| errors.iter().map(diagnostic).collect::<Vec<_>>())?;

    let mut faults = Faults::default();
    let settings = Settings::read(&isa, &mut faults);
    let state = State::read(&isa, &mut faults);
    let convention = Convention::read(&isa, &state, &mut faults);
    let (relocations, offsets) = relocation::read(&isa, &mut faults);
    let pseudos = pseudo::read(&isa, source, &mut faults);
    let format = ExecutableFormat::read(&isa, source, &mut faults);
    let meanings = Meanings::read(&isa, &state, &settings, &mut faults);
    if settings.name.is_empty() && (isa.declarations("format").next().is_none() || isa.has_rows()) {
        let first_line = isa.text().lines().next().unwrap_or_default();
        faults.push(Fault::new(first_line, "a description names its processor, as in `processor toy`"));
    }
    let mut errors = isa.lint();
    errors.extend(isa.locate(faults));
    errors.sort_by_key(|error| error.range.start);
    errors.dedup();
    let diagnostics: Vec<Diagnostic> = errors.iter().map(diagnostic).collect();
    if diagnostics.iter().any(Diagnostic::is_error) {
        return Err(diagnostics);
    }
    let processor = (!settings.name.is_empty()).then(|| {
        let relocs = Relocs::new(relocations.into_iter().map(relocation::Declared::keep).collect());
        let (source, format) = (source.clone(), format.clone());
        let design =
            Design { source, isa, settings, state, convention, relocs, pseudos, format, meanings, offsets };
        Custom(Box::leak(Box::new(design)))
    });
    Ok(Described { processor, format, diagnostics })
}

fn text_of(source: &SourceFile) -> Result<&str, Vec<TableError>> {
    let error = |at: usize, message: String| vec![TableError { range: at..at, message, is_warning: false }];
    if source.text.len() > MAX_SIZE {
        return Err(error(0, format!("a description has at most {} MiB", MAX_SIZE >> 20)));
    }
    let text = std::str::from_utf8(&source.text[source.start()..]);
    text.map_err(|cause| {
        error(cause.valid_up_to(), "this is not UTF-8: save the file in that encoding".into())
    })
}

impl Custom {
    pub fn design(self) -> &'static Design {
        self.0
    }
}

impl Design {
    /// The relocation for an address that fills `size` bytes of data.
    pub fn data_reloc(&self, size: usize, relative: bool) -> Option<&Reloc> {
        self.relocs
            .rows()
            .iter()
            .find(|row| relocation::is_data(row, size) && row.formula.is_pc_relative() == relative)
    }

    /// How far into an instruction of this row the relocation starts.
    pub fn reloc_offset(&self, row: RowId, kind: RelocKind) -> u8 {
        self.offsets.get(&(row, kind)).copied().unwrap_or(0)
    }

    /// `None` if the description does not say what the instruction does.
    pub(crate) fn lift(&self, instruction: Instruction, address: u64) -> Option<Lifted> {
        self.meanings.lift(self, instruction, address)
    }
}

impl Deref for Custom {
    type Target = Design;

    fn deref(&self) -> &Design {
        self.0
    }
}

impl PartialEq for Custom {
    fn eq(&self, other: &Custom) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Custom {}

impl Hash for Custom {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

impl fmt::Debug for Custom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.settings.name)
    }
}
