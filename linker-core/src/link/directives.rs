//! The linker options that a COFF object carries in its `.drectve` section.

use addend_syntax::Severity;
use rustc_hash::FxHashMap;

use super::Link;
use super::symbols::{Global, GlobalIndex, Place};
use crate::codes;
use crate::name::Name;

/// Options that cannot change what the program does. A library that is needed, and not named, leaves a name undefined.
const IGNORED: [&str; 8] = [
    "defaultlib",
    "nodefaultlib",
    "disallowlib",
    "manifestdependency",
    "editandcontinue",
    "guardsym",
    "throwingnew",
    "exclude-symbols",
];

#[derive(Default)]
pub(super) struct Directives {
    /// `/alternatename`, or a weak alias: a name, and the one that stands in for it if nothing defines it.
    pub fallbacks: Vec<(Name, Name)>,
    /// `-aligncomm`: a common symbol, and the logarithm of its alignment.
    alignments: Vec<(Name, u8)>,
    /// `/failifmismatch`: settings that all objects must agree on.
    settings: FxHashMap<String, String>,
}

impl Link {
    pub(super) fn read_directives(&mut self, file: u32) {
        let unit = self.files[file as usize].unit.clone();
        let name = |symbol| Name::new(&unit.object.symbol(symbol).name);
        self.directives.fallbacks.extend(unit.object.fallbacks.iter().map(|it| (name(it.0), name(it.1))));
        for block in unit.object.blocks.iter().filter(|block| block.name == ".drectve") {
            for word in words(&String::from_utf8_lossy(block.bytes())) {
                if let Some((severity, message)) = self.obey(&word).filter(|_| !self.options.lower_bounds) {
                    let found = self.error_in(file, block.loc, codes::UNSUPPORTED_LINK, message);
                    self.diagnostics.push(found.with_severity(severity));
                }
            }
        }
    }

    /// Returns what there is to say about the directive.
    fn obey(&mut self, word: &str) -> Option<(Severity, String)> {
        let (option, value) = word.split_once(':').unwrap_or((word, ""));
        match option.trim_start_matches(['/', '-']).to_ascii_lowercase().as_str() {
            "include" => self.options.required.push(value.to_owned()),
            "export" => {
                return Some((Severity::Warning, format!("`{word}` is left out: exports are not supported")));
            }
            "failifmismatch" if let Some((key, own)) = value.split_once('=') => {
                let first = self.directives.settings.entry(key.to_owned()).or_insert_with(|| own.to_owned());
                let message = format!("`{key}` is `{own}` here, and `{first}` in an earlier object");
                return (first != own).then_some((Severity::Error, message));
            }
            "alternatename" if let Some((name, fallback)) = value.split_once('=') => {
                self.directives.fallbacks.push((Name::new(name), Name::new(fallback)));
            }
            "aligncomm"
                if let Some((name, shift)) = value.rsplit_once(',')
                    && let Ok(shift @ ..32) = shift.parse() =>
            {
                self.directives.alignments.push((Name::new(name), shift));
            }
            option if IGNORED.contains(&option) => {}
            _ => return Some((Severity::Error, format!("the linker directive `{word}` is not supported"))),
        }
        None
    }

    /// The symbol of a name that is used and not defined.
    pub(super) fn missing(&self, name: Name) -> Option<GlobalIndex> {
        self.symbols.index(name).filter(|index| self.symbols[*index].place == Place::Undefined)
    }

    pub(super) fn align_commons(&mut self) {
        for &(name, shift) in &self.directives.alignments {
            if let Some(index) = self.symbols.index(name)
                && let Place::Common { align_shift, .. } = &mut self.symbols[index].place
            {
                *align_shift = shift.max(*align_shift);
            }
        }
    }

    /// This waits until common symbols have their blocks.
    pub(super) fn bind_fallbacks(&mut self) {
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
