//! The real code that is measured, and what a C compiler makes of it, which is kept between runs.

use std::path::{Path, PathBuf};
use std::{env, fs};

use addend_tests::repository;

use crate::race::run;

/// A Linux target, with the names that the reference tools have for it.
pub struct System {
    pub name: &'static str,
    pub clang: &'static str,
    pub debian: &'static str,
    pub qemu: &'static str,
}

pub const A64: System = System {
    name: "A64",
    clang: "--target=aarch64-linux-gnu",
    debian: "aarch64-linux-gnu",
    qemu: "qemu-aarch64",
};
pub const ARM: System = System {
    name: "Arm",
    clang: "--target=armv7a-linux-gnueabihf -marm",
    debian: "arm-linux-gnueabihf",
    qemu: "qemu-arm",
};
pub const THUMB: System = System { name: "Thumb", clang: "--target=armv7a-linux-gnueabihf -mthumb", ..ARM };

pub const SQLITE: &str = "corpus/src/sqlite/sqlite3";
pub const SQLITE_ASSEMBLY: &str = "corpus/gen/sqlite-a64/sqlite3.s";
pub const SQLITE_IR: &str = "corpus/gen/sqlite-ir/sqlite3.ll";

/// A folder in which `corpus` is the real code and `own` is the repository, so that no path has a space.
pub struct Inputs {
    pub folder: PathBuf,
}

impl Inputs {
    pub fn new() -> Inputs {
        let corpus = env::var_os("CORPUS").map_or_else(|| repository().join("target/corpus"), PathBuf::from);
        assert!(corpus.is_dir(), "there is no corpus at {}: see docs/performance.md", corpus.display());
        let folder = repository().join("target/benchmarks");
        fs::create_dir_all(&folder).expect("a folder for the inputs");
        for (name, target) in [("corpus", corpus.as_path()), ("own", repository())] {
            addend_tests::succeed(
                std::process::Command::new("ln").arg("-sfn").arg(target).arg(folder.join(name)),
            );
        }
        Inputs { folder }
    }

    /// Runs `line` with `-o NAME`, unless an earlier run has.
    pub fn made(&self, name: String, line: &str) -> String {
        if !self.folder.join(&name).exists() {
            run(&self.folder, &format!("{line} -o {name}"));
        }
        name
    }

    pub fn files(&self, folder: &str, extension: &str) -> Vec<String> {
        let entries = fs::read_dir(self.folder.join(folder)).expect("the folder exists").flatten();
        let paths = entries.map(|entry| format!("{folder}/{}", entry.file_name().display()));
        let mut paths: Vec<String> = paths.filter(|path| path.ends_with(extension)).collect();
        paths.sort();
        paths
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.folder.join(path)).expect("the file is text")
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.folder.join(path), text).expect("a scratch file");
    }

    pub fn object(&self, system: &System, source: &str) -> String {
        self.made(
            format!("{}-{}.o", stem(source), system.name),
            &format!("clang-22 {} -O2 -I{SQLITE} -c {source}", system.clang),
        )
    }

    pub fn sqlite_assembly(&self, system: &System) -> String {
        let line = format!("clang-22 {} -O2 -fno-addrsig -S {SQLITE}/sqlite3.c", system.clang);
        self.made(format!("sqlite3-{}.s", system.name), &line)
    }

    pub fn lua_objects(&self, system: &System) -> Vec<String> {
        let group = if system.name == A64.name { "corpus/gen/lua-a64" } else { "corpus/gen/lua-t32" };
        self.files(group, ".s").iter().map(|source| self.object(system, source)).collect()
    }

    pub fn program(&self, system: &System, name: &str, objects: &[String]) -> String {
        self.made(format!("{name}-{}", system.name), &format!("ld.lld-22 {}", system.link_arguments(objects)))
    }
}

impl System {
    /// The files of the C runtime that go before and after a program's own.
    pub fn runtime(&self) -> [Vec<String>; 2] {
        let libc = |name| format!("/usr/{}/lib/{name}", self.debian);
        let gcc = |name| format!("/usr/lib/gcc-cross/{}/12/{name}", self.debian);
        let after = vec![
            libc("libm.a"),
            libc("libc.a"),
            gcc("libgcc.a"),
            gcc("libgcc_eh.a"),
            gcc("crtend.o"),
            libc("crtn.o"),
        ];
        [vec![libc("crt1.o"), libc("crti.o"), gcc("crtbeginT.o")], after]
    }

    pub fn link_arguments(&self, objects: &[String]) -> String {
        let [before, after] = self.runtime().map(|files| files.join(" "));
        format!("-static {before} {} --start-group {after} --end-group", objects.join(" "))
    }
}

pub fn stem(path: &str) -> &str {
    Path::new(path).file_stem().and_then(|stem| stem.to_str()).expect("the path has a name")
}
