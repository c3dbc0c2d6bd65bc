//! Prints records as aligned columns under their fields' names, so that text and JSON tell the same facts.

use std::io::{self, Write};

/// Something with a row in a table.
pub trait Record {
    /// A heading that starts with `>` is over a column of numbers.
    const HEADINGS: &[&str];

    fn cells(&self) -> Vec<String>;
}

pub fn print<R: Record>(out: &mut dyn Write, title: &str, records: &[R]) -> io::Result<()> {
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
