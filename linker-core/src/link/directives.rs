//! The linker options that a COFF object carries in its `.drectve` section.

use addend_syntax::Severity;

use super::Link;
use super::symbols::{Global, GlobalIndex, Place};
use crate::codes;
use crate::name::Name;

/// Options that cannot change what the program does. A library that is needed, and not named, leaves a name undefined.
const IGNORED: [&str; 9] = [
    "defaultlib",
    "nodefaultlib",
    "disallowlib",
    "failifmismatch",
    "manifestdependency",
    "editandcontinue",
    "guardsym",
    "throwingnew",
    "exclude-symbols",
];

#[derive(Default)]
pub(super) struct Directives {
    /// `/include`: names that count as used.
    pub roots: Vec<Name>,
    /// `/alternatename`: a name, and the one that stands in for it if nothing defines it.
    pub fallbacks: Vec<(Name, Name)>,
    /// `-aligncomm`: a common symbol, and the logarithm of its alignment.
    pub alignments: Vec<(Name, u8)>,
}

impl Directives {
    /// `None` refuses the option.
    fn add(&mut self, option: &str, value: &str) -> Option<()> {
        match option {
            "include" => self.roots.push(Name::new(value)),
            "alternatename" => {
                let (name, fallback) = value.split_once('=')?;
                self.fallbacks.push((Name::new(name), Name::new(fallback)));
            }
            "aligncomm" => {
                let (name, shift) = value.rsplit_once(',')?;
                self.alignments.push((Name::new(name), shift.parse().ok().filter(|shift| *shift < 32)?));
            }
            _ => return IGNORED.contains(&option).then_some(()),
        }
        Some(())
    }
}

impl Link {
    pub(super) fn read_directives(&mut self, file: u32) {
        let unit = self.files[file as usize].unit.clone();
        for block in unit.object.blocks.iter().filter(|block| block.name == ".drectve") {
            for word in words(&String::from_utf8_lossy(block.bytes())) {
                let (option, value) = word.split_once(':').unwrap_or((&word, ""));
                let option = option.trim_start_matches(['/', '-']).to_ascii_lowercase();
                if self.directives.add(&option, value).is_some() || self.options.lower_bounds {
                    continue;
                }
                let (severity, message) = match option.as_str() {
                    "export" => {
                        (Severity::Warning, format!("`{word}` is left out: exports are not supported"))
                    }
                    _ => (Severity::Error, format!("the linker directive `{word}` is not supported")),
                };
                let found = self.error_in(file, block.loc, codes::UNSUPPORTED_LINK, message);
                self.diagnostics.push(found.with_severity(severity));
            }
        }
    }

    /// The symbol of a name that is used and not defined.
    pub(super) fn missing(&self, name: Name) -> Option<GlobalIndex> {
        self.symbols.index(name).filter(|index| self.symbols[*index].place == Place::Undefined)
    }

    /// Settles the symbols, once every file is in.
    pub(super) fn apply_directives(&mut self) {
        for &(name, shift) in &self.directives.alignments {
            if let Some(index) = self.symbols.index(name)
                && let Place::Common { align_shift, .. } = &mut self.symbols[index].place
            {
                *align_shift = shift.max(*align_shift);
            }
        }
        for &(name, fallback) in &self.directives.fallbacks {
            if let (Some(index), Some(other)) = (self.missing(name), self.symbols.index(fallback))
                && matches!(self.symbols[other].place, Place::InBlock(..) | Place::Absolute(_))
            {
                self.symbols[index] = Global { name, ..self.symbols[other] };
            }
        }
    }
}

/// Splits at the spaces outside quotes, and drops the quotes.
fn words(text: &str) -> impl Iterator<Item = String> {
    let mut is_quoted = false;
    let parts = text.trim_start_matches('\u{feff}').split(move |letter: char| {
        is_quoted ^= letter == '"';
        !is_quoted && letter <= ' '
    });
    parts.filter(|part| !part.is_empty()).map(|part| part.replace('"', ""))
}
