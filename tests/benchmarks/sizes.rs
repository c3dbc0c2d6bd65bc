//! Real programs in three sizes, for timing what has no peer: a small one, SQLite, and ten copies of SQLite in one file.

use std::collections::HashSet;

use addend_tests::Project;

use crate::inputs::{A64, Inputs, SQLITE_ASSEMBLY, SQLITE_IR};
use crate::race::heading;

pub const ASSEMBLY: &str = "s";
pub const IR: &str = "ll";

/// A program named `p`, with static glibc.
pub struct Program {
    pub project: Project,
    /// The file that has nearly all of it, and its text.
    pub file: String,
    pub text: String,
    /// A function of that file which a run gets to, from another.
    pub function: &'static str,
}

/// Each row's name, and its cell.
pub type Column = Vec<(String, String)>;

/// Prints a table with a column for each size in each language.
pub fn table(inputs: &Inputs, languages: &[&str], measure: impl Fn(&Program) -> Column) {
    let (mut titles, mut columns) = (vec![String::new()], Vec::new());
    for &language in languages {
        let compiled = |name| {
            let form = if language == IR { "-emit-llvm" } else { "-fno-addrsig" };
            let line = format!("clang-22 {} -O2 -S {form} own/tests/benchmarks/programs/{name}.c", A64.clang);
            inputs.read(&inputs.made(format!("{name}.{language}"), &line))
        };
        let (driver, sqlite) =
            (compiled("sqlite"), inputs.read(if language == IR { SQLITE_IR } else { SQLITE_ASSEMBLY }));
        let sizes = [
            ("small", compiled("compress"), "", "main"),
            ("SQLite", sqlite.clone(), &*driver, "sqlite3VdbeExec"),
            ("10 × SQLite", tenfold(&sqlite, language), &*driver, "sqlite3VdbeExec"),
        ];
        for (title, text, driver, function) in sizes {
            let (file, other) = (format!("code.{language}"), format!("driver.{language}"));
            let [before, after] = A64.runtime();
            let sources = [before, vec![file.clone(), other.clone()], after].concat();
            let settings =
                format!("[[program]]\nname = 'p'\ntarget = '{}'\nsources = {sources:?}\n", A64.debian);
            let project = Project::new(&[(&file, &text), (&other, driver), ("addend.toml", &settings)]);
            titles.push(format!("{title}, `.{language}`"));
            columns.push(measure(&Program { project, file, text, function }));
        }
    }
    heading(&titles.iter().map(String::as_str).collect::<Vec<_>>());
    for (row, (name, _)) in columns[0].iter().enumerate() {
        println!(
            "| {name} | {} |",
            columns.iter().map(|column| &*column[row].1).collect::<Vec<_>>().join(" | ")
        );
    }
}

fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "_.$@".contains(character)
}

pub fn first_name(text: &str) -> &str {
    text.split(|character| !is_in_name(character)).next().unwrap_or(text)
}

/// The labels of assembly, or the globals of IR with their `@`.
pub fn defined_names(text: &str) -> HashSet<&str> {
    let defined = |line| match (first_name(line), line) {
        ("define", _) => line.find('@').map(|at| first_name(&line[at..])),
        ("", _) => line.strip_prefix("\t.comm\t").map(first_name),
        (name, _) if name.starts_with('@') => (!line.contains("= external")).then_some(name),
        (name, _) => line[name.len()..].starts_with(':').then_some(name),
    };
    text.lines().filter_map(defined).collect()
}

/// The text, and nine copies of what it defines under other names.
fn tenfold(text: &str, language: &str) -> String {
    let mut names = defined_names(text);
    names.retain(|name| language != IR || name.starts_with('@'));
    let is_copied = |line: &&str| match first_name(line) {
        _ if language != IR => true,
        name if name.starts_with('@') => names.contains(name),
        name => {
            !["declare", "attributes", "target", "source_filename"].contains(&name)
                && !line.starts_with(['!', '%'])
        }
    };
    let mut all = text.to_owned();
    for copy in 1..10 {
        for piece in text
            .split_inclusive('\n')
            .filter(is_copied)
            .flat_map(|line| line.split_inclusive(|it| !is_in_name(it)))
        {
            let name = first_name(piece);
            all.push_str(name);
            if names.contains(name) {
                all.push_str(&format!("_copy{copy}"));
            }
            all.push_str(&piece[name.len()..]);
        }
    }
    all
}
