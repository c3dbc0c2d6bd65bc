//! Every diagnostic code of every crate, with its help.

use addend_syntax::{Code, nearest_name};

/// The codes, under the name of the stage that reports them.
pub const STAGES: &[(&str, &[Code])] = &[
    ("Preprocessor", addend_syntax::preprocess::codes::ALL),
    ("Assembler", addend_assembler::codes::ALL),
    ("LLVM IR", addend_ir::codes::ALL),
    ("Linker", addend_linker_core::codes::ALL),
    ("Descriptions of processors", addend_isa::custom::codes::ALL),
    ("Workspace and lints", crate::codes::ALL),
];

pub fn all() -> impl Iterator<Item = Code> {
    STAGES.iter().flat_map(|(_, codes)| codes.iter().copied())
}

/// A code's help as Markdown. Where several stages report the code, each has a paragraph.
pub fn explain(name: &str) -> Option<String> {
    let paragraphs: Vec<String> = all().filter(|code| code.name == name).map(help).collect();
    (!paragraphs.is_empty()).then(|| paragraphs.join("\n"))
}

pub fn help(code: Code) -> String {
    code.help.lines().flat_map(|line| [line.strip_prefix(' ').unwrap_or(line), "\n"]).collect()
}

/// What to say about a name that is no code.
pub fn unknown(name: &str) -> String {
    match nearest_name(name, all().map(|code| code.name)) {
        Some(nearest) => format!("`{name}` is not a diagnostic code; did you mean `{nearest}`?"),
        None => format!("`{name}` is not a diagnostic code; `addend explain` lists them"),
    }
}
