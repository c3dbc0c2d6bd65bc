//! Compiles the generated parser, and the scanner if there is one, of each folder in `grammars/`.

use std::fs;

fn main() {
    println!("cargo::rerun-if-changed=grammars");
    for folder in fs::read_dir("grammars").into_iter().flatten().flatten() {
        let name = folder.file_name().to_string_lossy().into_owned();
        let source = folder.path().join("src");
        if source.join("parser.c").exists() {
            let files = ["parser.c", "scanner.c"].map(|file| source.join(file));
            cc::Build::new()
                .std("c11")
                .include(&source)
                .files(files.iter().filter(|file| file.exists()))
                .warnings(false)
                .compile(&format!("addend_{name}"));
        }
    }
}
