//! Prints what a verb has found: as tables or as JSON lines, which tell the same facts.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Context;

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    /// One object a line
    Json,
}

/// Something with a row in a table.
pub trait Record {
    /// A heading that starts with `>` is over a column of numbers.
    const HEADINGS: &[&str];

    fn cells(&self) -> Vec<String>;
}

/// Prints records as aligned columns under their fields' names.
pub fn table<R: Record>(out: &mut dyn Write, title: &str, records: &[R]) -> io::Result<()> {
    if records.is_empty() {
        return Ok(());
    }
    let headings = R::HEADINGS.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect();
    let rows: Vec<Vec<String>> = [headings].into_iter().chain(records.iter().map(R::cells)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(40);
    let widths: Vec<usize> = (0..R::HEADINGS.len()).map(width).collect();
    writeln!(out, "\n{title}")?;
    for row in &rows {
        let cells = row.iter().zip(&widths).zip(R::HEADINGS).map(|((cell, &width), heading)| {
            if heading.starts_with('>') { format!("  {cell:>width$}") } else { format!("  {cell:width$}") }
        });
        writeln!(out, "{}", printable(cells.collect::<String>().trim_end()))?;
    }
    Ok(())
}

/// Names come from files, and must not reach the terminal as its commands.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

pub fn json_line(out: &mut dyn Write, value: &impl serde::Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut *out, value)?;
    writeln!(out)
}

/// A reader that has seen enough, such as `head`, is no failure.
pub fn to_stdout(print: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<ExitCode> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match print(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the output")
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}
