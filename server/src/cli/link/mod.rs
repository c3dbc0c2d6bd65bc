//! `addend link`: the linker, with GNU ld's command line.

mod heap;
mod inputs;
mod output;

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;

use addend_isa::Target;
use addend_linker_core::command::{Command, expand};
use addend_linker_core::{Linked, OutputFormat};
use addend_syntax::{Diagnostic, Disk, Severity};
use anyhow::Context;

pub use output::write_file;

use super::Usage;
use super::report::{Format, report};

const MAX_THREADS: usize = 8;

/// The linker's arguments, if the process was started as `addend link` or under a name such as `ld.addend`.
pub fn arguments() -> Option<Vec<OsString>> {
    let mut all = std::env::args_os();
    let program = all.next()?;
    let name = Path::new(&program).file_name()?.to_str()?;
    let name = name.strip_suffix(".exe").unwrap_or(name).rsplit('-').next()?;
    (name == "ld" || name.starts_with("ld.") || all.next()? == "link").then(|| all.collect())
}

pub fn run(arguments: Vec<OsString>) -> anyhow::Result<ExitCode> {
    heap::prepare();
    let mut command = expand(arguments).and_then(Command::parse).map_err(|error| Usage(error.0))?;
    if command.wants_help {
        print(include_str!("help.txt"));
        return Ok(ExitCode::SUCCESS);
    }
    if command.shows_version {
        // Build systems look for "GNU" to learn which options to pass.
        print(concat!("addend ", env!("CARGO_PKG_VERSION"), " (compatible with GNU linkers)\n"));
    }
    match (command.stops_after_version || command.entries.is_empty(), command.shows_version) {
        (true, true) => return Ok(ExitCode::SUCCESS),
        (true, false) => {
            return Err(Usage("there are no input files; try `addend link --help`".into()).into());
        }
        (false, _) => {}
    }

    if let Some(description) = &command.description {
        command.target = Some(Target::load(description, &Disk)?);
    }
    // Much of a link is serial, so a few threads are as quick as many. This fails only if there is a pool already.
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).use_current_thread();
    let _ = pool.start_handler(|_| heap::prepare_thread()).build_global();
    heap::fill_ahead();

    let format = if command.reports_json { Format::Json } else { Format::Text };
    let loaded = inputs::load(&mut command);
    if loaded.diagnostics.iter().any(Diagnostic::is_error) {
        return Ok(report(&loaded.diagnostics, &loaded.texts, format));
    }
    let mut linked = addend_linker_core::link(&loaded.inputs, &command.options);
    for diagnostic in &mut linked.diagnostics {
        if command.fatal_warnings && diagnostic.severity == Severity::Warning {
            diagnostic.severity = Severity::Error;
        }
    }
    let mut shown: Vec<Diagnostic> = loaded.diagnostics.iter().chain(&linked.diagnostics).cloned().collect();
    shown.retain(|diagnostic| diagnostic.is_error() || !command.no_warnings);
    let status = report(&shown, &loaded.texts, format);

    write_reports(&command, &linked)?;
    if !linked.has_errors() {
        let path = command.output.clone().unwrap_or_else(|| "a.out".into());
        let write = || {
            anyhow::ensure!(!loaded.includes(&path), "it is one of the inputs");
            let format = command.format.unwrap_or_default();
            let contents = |file: &_| linked.write_to(format, file).map_err(std::io::Error::other);
            Ok(output::replace_file(&path, format == OutputFormat::Native, contents)?)
        };
        write().with_context(|| format!("cannot write `{}`", path.display()))?;
        if let Some(list) = &command.dependency_file {
            write_file(list, output::dependencies(&path, &loaded.paths).as_bytes(), false)
                .with_context(|| format!("cannot write `{}`", list.display()))?;
        }
    }
    // The process is about to end, which frees all this at once.
    std::mem::forget((linked, loaded));
    Ok(status)
}

/// These are written even if the link fails, which is when they are wanted most.
fn write_reports(command: &Command, linked: &Linked) -> anyhow::Result<()> {
    if command.prints_unused {
        for (id, block) in linked.unused_blocks() {
            let object = linked.object(id);
            eprintln!("removing unused section '{}' in file '{}'", object.block(block).name, object.name);
        }
    }
    if command.prints_memory_use {
        print(&output::memory_use(linked));
    }
    match &command.map {
        Some(path) if path == Path::new("-") => {
            print(&String::from_utf8_lossy(&linked.write(OutputFormat::Map)?))
        }
        Some(path) => write_file(path, &linked.write(OutputFormat::Map)?, false)
            .with_context(|| format!("cannot write `{}`", path.display()))?,
        None => {}
    }
    Ok(())
}

fn print(text: &str) {
    // A reader that has gone away, such as `head`, does not change the verdict.
    let _ = std::io::stdout().write_all(text.as_bytes());
}
