//! Builds the `addend` binary and runs it in scratch folders, for the tests and the benchmarks.

pub mod client;
pub mod debugger;
pub mod exercise;
pub mod guide;

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the crate is inside the workspace")
}

/// The binary under test: `$ADDEND`, or else a fresh build in this crate's own profile.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> =
        LazyLock::new(|| std::env::var_os("ADDEND").map_or_else(build_binary, PathBuf::from));
    &BINARY
}

fn build_binary() -> PathBuf {
    let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--bin", "addend", "--message-format", "json", "--profile", profile]);
    let messages = succeed(cargo.current_dir(repository()));
    let executable =
        |line| Some(PathBuf::from(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?));
    messages.lines().find_map(executable).expect("cargo names the executable")
}

/// Runs a command that has to succeed, and returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A scratch folder of files, removed when dropped.
pub struct Project {
    folder: TempDir,
}

impl Project {
    /// Makes a folder that holds these `(path, text)` files.
    pub fn new(files: &[(&str, &str)]) -> Project {
        let project = Project { folder: TempDir::new().expect("a scratch folder") };
        for (path, text) in files {
            project.write(path, text);
        }
        project
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("a scratch folder");
        fs::write(path, contents).expect("a scratch file");
    }

    pub fn read(&self, path: &str) -> Vec<u8> {
        fs::read(self.root().join(path)).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
    }

    /// A command that runs in this folder.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.root());
        command
    }

    pub fn addend(&self, args: &[&str]) -> Output {
        self.command(binary()).args(args).output().expect("addend starts")
    }

    /// Runs a reference tool that has to succeed, and returns what it printed.
    pub fn tool(&self, program: &str, args: &[&str]) -> String {
        succeed(self.command(program).args(args))
    }
}
