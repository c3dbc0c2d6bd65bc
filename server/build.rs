//! Lays the binary out so that `addend as` touches few of its pages, where the host's linker and loader can.
//!
//! Linux maps a file in runs of 64 KiB or more. Scattered over the binary, the megabyte of code that assembles a file
//! would bring in seven, which is more than the work itself needs.

use std::env::var;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=hot.ld");
    let setting = |name| var(name).unwrap_or_default();
    let is_native = setting("HOST") == setting("TARGET") && setting("CARGO_CFG_TARGET_OS") == "linux";
    if !is_native || setting("PROFILE") != "release" {
        return;
    }
    let order = format!("-T{}/hot.ld", setting("CARGO_MANIFEST_DIR"));
    for argument in [&order, "-Wl,-z,pack-relative-relocs"] {
        if works(argument).unwrap_or(false) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// Whether an empty program links with the argument, and then runs. mold and gold take no such script, and glibc
/// has read packed relocations only since 2.36.
fn works(argument: &str) -> Result<bool, Box<dyn std::error::Error>> {
    let program = Path::new(&var("OUT_DIR")?).join("empty");
    let source = program.with_extension("rs");
    std::fs::write(&source, "fn main() {}")?;
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS")?.split_terminator('\x1f'));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.arg(format!("-Clink-arg={argument}")).arg(source).arg("-o").arg(&program);
    Ok(rustc.output()?.status.success() && Command::new(program).output()?.status.success())
}
