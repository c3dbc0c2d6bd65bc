//! Each command, on programs of three sizes.

use crate::inputs::{A64, Inputs};
use crate::race::{Times, command, show, timed};
use crate::sizes::{self, ASSEMBLY, Column, Program};

const ROUNDS: usize = 3;
const FORMAT: &str =
    "format plain\n  u32 crc32(body, end)\n  body:\n  for segment { u32 address; contents }\n  end:\n";

pub fn table(inputs: &Inputs) {
    sizes::table(inputs, &[ASSEMBLY], column);
}

fn column(Program { project, function, .. }: &Program) -> Column {
    project.write("toy.isa", FORMAT);
    project.tool("clang-22", &[A64.clang, "-c", "driver.s"]);
    let link = format!("link {} -o linked", A64.link_arguments(&["code.o".into(), "driver.o".into()]));
    let lines = [
        ("check", "check"),
        ("as", "as code.s"),
        ("link", &link),
        ("build", "build"),
        ("build --emit map,hex", "build --emit map,hex"),
        ("run, to its first instruction", "run --max-instructions 1"),
        ("inspect --symbols", "inspect --symbols code.o"),
        ("inspect --relocations", "inspect --relocations code.o"),
        ("inspect -d", "inspect -d code.o"),
        ("inspect --symbol", &format!("inspect -d --symbol {function} linked")),
        ("inspect --sizes", "inspect --sizes p"),
        ("inspect --graph", "inspect --graph p"),
        ("inspect --why", &format!("inspect --why {function} p")),
        ("convert", "convert --to toy.isa linked -o converted"),
        ("offload pack", "offload pack --image file=code.o,triple=aarch64-linux-gnu -o packed"),
        ("offload list", "offload list packed"),
        ("offload extract", "offload extract packed -o extracted"),
        ("explain", "explain"),
        ("fmt --check", "fmt --check code.s"),
        ("init", "init"),
    ];
    let cell = |(name, line): (&str, &str)| {
        let once = |_| {
            if line == "init" {
                std::fs::remove_file(project.root().join("addend.toml")).expect("there is one to replace");
            }
            let mut command = command(project.root(), &format!("addend {line}"));
            timed(|| {
                let output = command.output().expect("addend starts");
                // These two say by their status that they found what they were asked to.
                let is_verdict = name.starts_with("fmt") || output.status.code() == Some(124);
                assert!(
                    output.status.success() || is_verdict,
                    "{line}: {}",
                    String::from_utf8_lossy(&output.stderr)
                );
            })
        };
        (name.to_owned(), show((0..ROUNDS).map(once).collect::<Times>().median()))
    };
    lines.map(cell).into()
}
