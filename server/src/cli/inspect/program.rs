//! What `inspect` tells of a program: its sizes, its link graph, and why something is in it.

use std::io::{self, Write};

use addend_analysis::Built;
use addend_analysis::views::{GraphFile, MemoryMap, Reason, size};
use anyhow::Context;

use crate::cli::print::printable;

#[derive(Clone, Default, PartialEq, clap::Args)]
#[group(id = "of_a_program")]
#[command(next_help_heading = "For a program")]
pub struct Shown {
    /// Show the size of each region, section and symbol
    #[arg(long)]
    pub sizes: bool,
    /// Show each file in the link, and what it takes from the others
    #[arg(long)]
    pub graph: bool,
    /// Show why a symbol, a file or an archive member is in the link
    #[arg(long, value_name = "NAME")]
    pub why: Option<String>,
}

#[derive(serde::Serialize)]
pub struct Report<'b> {
    program: &'b str,
    #[serde(skip_serializing_if = "Option::is_none")]
    sizes: Option<MemoryMap>,
    #[serde(skip_serializing_if = "Option::is_none")]
    graph: Option<Vec<GraphFile>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    why: Option<Vec<Reason>>,
}

impl<'b> Report<'b> {
    pub fn new(built: &'b Built, shown: &Shown) -> anyhow::Result<Report<'b>> {
        let why = |name: &String| {
            built.why(name).with_context(|| format!("no input of `{}` is or defines `{name}`", built.name))
        };
        Ok(Report {
            program: &built.name,
            sizes: shown.sizes.then(|| built.memory_map()),
            graph: shown.graph.then(|| built.link_graph()),
            why: shown.why.as_ref().map(why).transpose()?,
        })
    }

    pub fn print(&self, out: &mut dyn Write) -> io::Result<()> {
        let sizes = self.sizes.as_ref().map(|map| map.lines().into_iter().map(|line| line.text).collect());
        let graph = self.graph.as_ref().map(|files| files.iter().flat_map(file_lines).collect());
        let why = self
            .why
            .as_ref()
            .map(|reasons| reasons.iter().map(|it| format!("{}: {}", it.place, it.text)).collect());
        let parts: Vec<Vec<String>> = [sizes, graph, why].into_iter().flatten().collect();
        parts.join(&String::new()).iter().try_for_each(|line| writeln!(out, "{}", printable(line)))
    }
}

fn file_lines(file: &GraphFile) -> Vec<String> {
    let cause = file.pulled_by.as_ref().map(|symbol| format!(", for `{symbol}`")).unwrap_or_default();
    let uses = file.uses.iter().map(|(other, names)| {
        format!("  from {other}: {}", Vec::from_iter(names.iter().cloned()).join(", "))
    });
    [format!("{} ({}{cause})", file.name, size(file.size))].into_iter().chain(uses).collect()
}
