//! Which language a file is in.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Language {
    Assembly,
    Ir,
    Script,
    /// A processor or an executable format.
    Description,
    /// `addend.toml`.
    Configuration,
    /// A C source or header, which is indexed but never checked.
    C,
    /// An object file, an archive or a shared library.
    Binary,
    /// Something that we cannot read but that may define symbols, such as C++, Rust or a makefile.
    Other,
}

impl Language {
    /// `None` is a file that has nothing to do with a link.
    pub fn of(path: &Path) -> Option<Language> {
        let name = &*path.file_name()?.to_string_lossy();
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        Some(match extension {
            _ if name == crate::config::FILE_NAME => Language::Configuration,
            "S" if stem.ends_with(".lds") || stem.ends_with(".ld") => Language::Script,
            "ld" | "lds" | "x" => Language::Script,
            "s" | "S" | "sx" | "asm" => Language::Assembly,
            "isa" => Language::Description,
            "ll" => Language::Ir,
            "c" | "h" => Language::C,
            "o" | "obj" | "a" | "lib" | "so" => Language::Binary,
            _ if name.contains(".so.") => Language::Binary,
            "cc" | "cpp" | "cxx" | "hpp" | "m" | "mm" | "rs" | "zig" | "go" | "swift" | "d" | "adb"
            | "f90" | "pl" | "bc" | "icf" | "sct" | "script" | "ldscript" => Language::Other,
            "in" | "tpl" if stem.ends_with(".ld") || stem.ends_with(".lds") => Language::Other,
            _ if ["memmap", "ldscript", "linkscript"].contains(&name) => Language::Other,
            _ if is_makefile(path) => Language::Other,
            _ => return None,
        })
    }

    /// Whether addend checks files of this language.
    pub fn is_source(self) -> bool {
        matches!(self, Language::Assembly | Language::Ir | Language::Script)
    }
}

const MAKEFILES: [&str; 5] = ["Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build"];

/// Whether a file describes a build.
pub(crate) fn is_makefile(path: &Path) -> bool {
    path.file_name().is_some_and(|name| MAKEFILES.iter().any(|it| name == *it))
        || path.extension().is_some_and(|extension| extension == "mk" || extension == "cmake")
}
