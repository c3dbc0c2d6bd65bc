//! The reference pages of the manual: their commands run, their samples are valid, and their links lead somewhere.
#![cfg(unix)]

use std::fs;
use std::path::Path;

use addend_tests::debugger::Debugger;
use addend_tests::guide::{blocks, shell};
use addend_tests::{Project, repository};
use serde_json::Value;

/// What the pages' files are made from.
const SOURCES: [(&str, &str); 7] = [
    ("exit", ".global _start\n_start: mov x0, #0\nmov x8, #93\nsvc #0\n"),
    ("helper", ".global memcpy\nmemcpy: ret\n"),
    ("thumb", ".syntax unified\nvadd.f32 s0, s1, s2\n"),
    ("module", "define i32 @main() {\n  ret i32 0\n}\n"),
    ("script", "MEMORY { ROM : ORIGIN = 0, LENGTH = 1M }\nSECTIONS { .text : { *(.text*) } > ROM }\n"),
    ("carrier", ".section .llvm.offloading, \"a\"\n.balign 8\n.incbin \"image.bin\"\n"),
    ("toy", ".global _start\n_start: li r1, 0xffff0004\nst r0, [r1]\n"),
];

/// The commands that make the files which a page takes for granted.
fn preparation(page: &str) -> &'static str {
    match page {
        "docs/arm-and-thumb.md" => "cp thumb startup.S",
        "docs/assembly.md" => "cp exit hello.s; cp helper kernel.S",
        "docs/inspecting.md" => {
            r"addend as exit -o main.o; addend link main.o -o firmware.elf; addend as helper -o k.o
            { printf '!<arch>\n%-48s%-10s`\n' k.o/ $(wc -c < k.o); cat k.o; } > libc.a
            addend offload pack --image file=k.o,triple=aarch64,arch=cortex-a55 -o image.bin
            addend as carrier -o host.o"
        }
        "docs/linking.md" => {
            "cp script board.ld; addend as exit -o start.o; addend as helper -o main.o
            echo 'int main(void) { return 0; } void _exit(int status) { for (;;); }' > main.c"
        }
        "docs/llvm-ir.md" => "echo 'declare void @f()' > module.ll; cp module main.ll; cp helper helper.s",
        "docs/processors.md" => {
            "cp $examples/toy32/toy32.isa .; cp toy a.s; addend build --target toy32.isa a.s -o program.elf"
        }
        "docs/running.md" => "cp exit main.s; echo 'declare void @f()' > util.ll; addend build -o lua.elf",
        _ => "",
    }
}

/// Whether a command takes a tool besides addend.
fn needs_tools(page: &str, command: &str) -> bool {
    ["clang ", "arm-none-eabi-gcc "].iter().any(|tool| command.starts_with(tool))
        || page == "docs/llvm-ir.md" && command.starts_with("addend build")
}

/// These build, test or install the project, as `.ci/run` does.
fn is_about_the_project(command: &str) -> bool {
    ["cargo ", "cd editors/", "code "].iter().any(|start| command.starts_with(start))
}

fn pages() -> Vec<String> {
    let names = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let docs = names.map(|name| format!("docs/{}", name.display())).filter(|page| page.ends_with(".md"));
    docs.chain(["README.md", "ARCHITECTURE.md", "CHANGELOG.md"].map(String::from)).collect()
}

fn text(page: &str) -> String {
    fs::read_to_string(repository().join(page)).unwrap()
}

/// The text of a page's code blocks in one language.
fn samples(page: &str, language: &str) -> Vec<String> {
    blocks(page).into_iter().filter(|(heading, _)| heading == language).map(|(_, body)| body).collect()
}

#[track_caller]
fn succeeds(project: &Project, commands: &str) -> String {
    let examples = repository().join("examples");
    let (status, printed) =
        shell(project.root(), &format!("set -e; examples='{}'\n{commands}", examples.display()));
    assert_eq!(status, Some(0), "`{commands}` printed\n{printed}");
    printed
}

fn run_commands(has_tools: bool) {
    let mut count = 0;
    for page in pages() {
        let (project, commands) = (Project::new(&SOURCES), samples(&page, "sh").join("\n"));
        succeeds(&project, preparation(&page));
        for command in commands.lines().filter(|command| !is_about_the_project(command)) {
            if has_tools || !needs_tools(&page, command) {
                succeeds(&project, &command.replace("clang ", "clang-22 "));
                count += 1;
            }
        }
    }
    assert!(count > 15, "only {count} commands were found");
}

#[test]
fn the_commands_of_each_page_work() {
    run_commands(false);
}

#[test]
#[ignore = "needs clang-22, llc-22 and arm-none-eabi-gcc"]
fn the_commands_that_take_other_tools_work() {
    run_commands(true);
}

#[test]
fn the_readme_shows_a_link_error_and_runs_an_example() {
    let commands = samples("README.md", "sh")[0].replace("cargo run --release --", "addend");
    let (status, printed) = shell(repository(), &commands);
    assert!(
        printed.contains("error[relocation-") && printed.ends_with("Hello from Arm assembly!\n"),
        "{printed}"
    );
    assert_eq!(status, Some(0));
}

#[test]
fn the_sample_configurations_build() {
    let firmware =
        "mkdir src build vendor; touch empty; cp script board.ld; printf '!<arch>\\n' > vendor/libhal.a
        printf '.global _start\\n.thumb_func\\n_start: b .\\n' > src/a.S
        addend as --target thumbv7em-none-eabi empty -o build/a.o";
    let offload = "mkdir kernel; cp helper kernel/a.s; cp exit host.s";
    for (page, files) in [("docs/configuration.md", firmware), ("docs/inspecting.md", offload)] {
        let project = Project::new(&SOURCES);
        project.write("addend.toml", &samples(page, "toml")[0]);
        succeeds(&project, files);
        assert_eq!(succeeds(&project, "addend check"), "");
        succeeds(&project, "addend build");
    }
}

#[test]
fn the_sample_launch_configuration_starts() {
    let project = Project::new(&[("sort.s", SOURCES[0].1), ("input.txt", "")]);
    let configuration = serde_json::from_str(&samples("docs/debugging.md", "json")[0]).unwrap();
    assert_eq!(Debugger::launch(project.root(), configuration).finish("configurationDone"), 0);
}

#[test]
fn the_sample_of_json_is_what_is_printed() {
    let project = Project::new(&[("main.s", ".global _start\n_start:\n    bl triple\n    b .\n")]);
    let (_, printed) = shell(project.root(), "addend check --format json");
    let parse = |line: &str| serde_json::from_str::<Value>(line).unwrap();
    assert_eq!(parse(&printed), parse(&samples("docs/commands.md", "json")[0]));
}

#[test]
fn each_verb_and_option_is_in_the_manual() {
    let (project, manual) = (Project::new(&[]), pages().iter().map(|page| text(page)).collect::<String>());
    let help = succeeds(&project, "addend --help");
    let listed =
        help.split_once("Commands:\n").unwrap().1.lines().map_while(|line| line.split_whitespace().next());
    for verb in listed.filter(|verb| *verb != "help") {
        assert!(text("docs/commands.md").contains(&format!("`addend {verb}")), "{verb}");
        // The linker's own help is its reference.
        let help =
            if verb == "link" { String::new() } else { succeeds(&project, &format!("addend {verb} --help")) };
        let words = help.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
        for option in words.filter(|word| word.starts_with("--") && !["--help", "--output"].contains(word)) {
            assert!(manual.contains(option), "`addend {verb} {option}` is not in the manual");
        }
    }
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading
            .trim_start_matches(['#', ' '])
            .replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "");
        kept.to_lowercase().replace(' ', "-")
    };
    for page in pages() {
        let whole = text(&page);
        // Every other piece is code.
        let links = whole.split('`').step_by(2).flat_map(|prose| prose.split("](").skip(1));
        for link in links.filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let own = Path::new(&page);
            let path = repository().join(if file.is_empty() { own.into() } else { own.with_file_name(file) });
            assert!(path.exists(), "{page} links to {link}");
            let has_heading = || {
                let target = fs::read_to_string(&path).unwrap();
                target.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            assert!(heading.is_empty() || has_heading(), "{page} links to {link}");
        }
    }
}
