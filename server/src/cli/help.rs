//! What the command line says about itself: examples in `--help`, and completions for shells.

use std::io::Write;
use std::process::ExitCode;

use addend_analysis::views::TARGETS;
use clap::{Arg, Command};
use clap_complete::Shell;

/// A verb whose `after_help` is this takes these flags, which clap could not parse.
pub const CLANG_FLAGS: &str = "\
Also takes --target TRIPLE and clang's -I, -D, -U, -include, -L, -T, -g, -march=, -mcpu=, -mfpu=,
-mfloat-abi=, -mthumb, -marm, -mbranch-protection= and -x assembler-with-cpp.";

/// Command lines, each with what it does.
const EXAMPLES: &[(&str, &str)] = &[
    ("run hello.s", "Build a source file, with the files that it needs, and run it"),
    ("run main.s print.s -- one two", "Link just these files, and give the program two arguments"),
    ("check", "Show every problem in this folder, link errors included"),
    ("check --target thumbv7em-none-eabi boot.S", "Check one file for a Cortex-M4"),
    ("check --format json src", "Print one JSON object for each problem"),
    ("build", "Write each program of this folder to build/"),
    ("build firmware --emit bin,map", "Write one program, with a raw image and a map"),
    ("as -Iinclude start.S -o start.o", "Assemble one file"),
    ("inspect app.elf", "Look inside a binary"),
    ("offload list host.o", "List the images that an object carries"),
    ("convert --to boot.isa app.elf -o app.boot", "Write a program in the format that boot.isa describes"),
    ("fmt", "Format the assembly, IR and scripts of this folder"),
    ("fmt --check src", "List the files that are not formatted"),
    ("init", "Write what is inferred about this folder to addend.toml"),
    ("explain undefined-symbol", "Say what a diagnostic code means"),
    ("completions bash", "Print the completions for bash"),
];

pub fn takes_clang_flags(verb: &Command) -> bool {
    verb.get_after_help().is_some_and(|help| help.to_string().starts_with(CLANG_FLAGS))
}

fn verb_of(line: &str) -> &str {
    line.split(' ').next().unwrap_or_default()
}

fn show<'a>(examples: impl Iterator<Item = &'a (&'a str, &'a str)>) -> String {
    examples.map(|(line, purpose)| format!("\n  # {purpose}\n  addend {line}\n")).collect()
}

/// `command` with examples at the end of its own help and of each verb's.
pub fn with_examples(command: Command) -> Command {
    let first = ["run", "check", "build"].map(|verb| EXAMPLES.iter().find(|(line, _)| verb_of(line) == verb));
    command.after_help(format!("Examples:{}", show(first.into_iter().flatten()))).mut_subcommands(|verb| {
        let examples = show(EXAMPLES.iter().filter(|(line, _)| verb_of(line) == verb.get_name()));
        let before = verb.get_after_help().map(|help| format!("{help}\n\n")).unwrap_or_default();
        if examples.is_empty() { verb } else { verb.after_help(format!("{before}Examples:{examples}")) }
    })
}

#[derive(clap::Args)]
pub struct CompletionsArgs {
    shell: Shell,
}

pub fn completions(args: CompletionsArgs, command: Command) -> anyhow::Result<ExitCode> {
    let target =
        Arg::new("target").long("target").value_name("TRIPLE").help("The target").value_parser(TARGETS);
    let mut command = command
        .mut_subcommands(|verb| if takes_clang_flags(&verb) { verb.arg(target.clone()) } else { verb });
    // The generator panics on a reader that has gone away.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "addend", &mut script);
    std::io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
