//! Follows a page of the manual as a reader would.
//!
//! A code block with `title="NAME"` is added to that file. In a `console` block, each line after `$ ` is run,
//! and has to print the lines below it, where `...` stands for any lines.

use std::path::Path;
use std::{env, fs};

use crate::{Project, binary, repository};

/// Returns the folder as the reader leaves it.
pub fn follow(page: &str) -> Project {
    let project = Project::new(&[]);
    follow_in(page, project.root());
    project
}

pub fn follow_in(page: &str, folder: &Path) {
    for (heading, body) in blocks(page) {
        if let Some((_, title)) = heading.split_once("title=") {
            let path = folder.join(title.trim_matches('"'));
            fs::write(&path, fs::read_to_string(&path).unwrap_or_default() + &body + "\n")
                .expect("a scratch file");
        } else if heading == "console" {
            format!("\n{body}").split("\n$ ").skip(1).for_each(|session| run(folder, session));
        }
    }
}

/// Each code block of a page: what follows its opening fence, and its text.
pub fn blocks(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(repository().join(page)).expect("the page exists");
    let blocks = text.split("\n```").skip(1).step_by(2).filter_map(|block| block.split_once('\n'));
    blocks.map(|(heading, body)| (heading.to_owned(), body.to_owned())).collect()
}

/// Runs shell commands with the binary under test on the path. Gives their status, and all that they printed.
pub fn shell(folder: &Path, commands: &str) -> (Option<i32>, String) {
    let own = binary().parent().map(Path::to_owned);
    let path =
        env::join_paths(own.into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())));
    let mut shell = std::process::Command::new("sh");
    shell
        .args(["-c", &format!("exec 2>&1; {commands}")])
        .current_dir(folder)
        .env("PATH", path.expect("a valid PATH"));
    let output = shell.output().expect("a shell");
    (output.status.code(), String::from_utf8_lossy(&output.stdout).into_owned())
}

fn run(folder: &Path, session: &str) {
    let (command, expected) = session.split_once('\n').unwrap_or((session, ""));
    let (_, printed) = shell(folder, command);
    let lines =
        |text: &'_ str| text.trim_end().lines().map(|line| line.trim_end().to_owned()).collect::<Vec<_>>();
    assert!(
        matches(&lines(expected), &lines(&printed)),
        "`{command}` should print\n{expected}\nand printed\n{printed}"
    );
}

fn matches(expected: &[String], printed: &[String]) -> bool {
    match expected {
        [] => printed.is_empty(),
        [any, rest @ ..] if any == "..." => {
            (0..=printed.len()).any(|skipped| matches(rest, &printed[skipped..]))
        }
        [line, rest @ ..] => printed.first() == Some(line) && matches(rest, &printed[1..]),
    }
}
