//! Random macros over assembly's awkward tokens have to expand as clang expands them, space for space.

use std::process::Command;

use addend_syntax::preprocess::Settings;
use fastrand::Rng;

use crate::preprocess::{lines, run};

const ATOMS: &[&str] =
    &["x", "v0", "1", "0xe", ".", ".4s", "+", "-", "<", "=", ":", "|", "$", "\\y", "[", "\"s\"", "'c'"];

/// A few tokens and calls. `names` are the parameters in scope, and `case` tells the macros apart.
fn phrase(random: &mut Rng, case: usize, names: &[&str], depth: u32) -> String {
    let mut text = String::new();
    for index in 0..random.usize(0..4) {
        let pastes = index > 0 && depth == 0 && !names.is_empty() && random.usize(..4) == 0;
        let joiner = random.choice(if pastes { ["##", " ## "] } else { ["", " "] }).unwrap();
        let inner = |random: &mut Rng| phrase(random, case, names, depth + 1);
        let item = match random.usize(..12) {
            0 => format!("A{case}"),
            1 => format!("E{case}"),
            2 if depth < 2 => format!("F{case}({},{})", inner(random), inner(random)),
            3 if depth < 2 => {
                format!("V{case}({}{})", inner(random), ["", ",", ", x", ",1"][random.usize(..4)])
            }
            4 if depth == 0 && names.len() > 1 => format!("#{}", random.choice(names).unwrap()),
            5 if depth == 0 && names.contains(&"r") => ", ## r".to_owned(),
            6..=8 if !names.is_empty() => random.choice(names).unwrap().to_string(),
            _ => random.choice(ATOMS).unwrap().to_string(),
        };
        let touches = text.ends_with(|last: char| last.is_alphanumeric() || last == '#') && joiner.is_empty();
        text += if touches && item.starts_with(char::is_alphanumeric) { " " } else { joiner };
        text += &item;
    }
    text
}

fn case(random: &mut Rng, case: usize) -> String {
    let mut body = |names| phrase(random, case, names, 0);
    let definitions = format!(
        "#define E{case}\n#define A{case} {}\n#define F{case}(a,b) {}\n#define V{case}(a,r...) {}\n",
        body(&["x"]),
        body(&["a", "b"]),
        body(&["a", "r"]),
    );
    format!("{definitions}case{case} {} F{case}({},{}) {};\n", body(&[]), body(&[]), body(&[]), body(&[]))
}

#[test]
#[ignore = "needs clang-22"]
fn random_macros_expand_as_in_clang() {
    let mut random = Rng::with_seed(3);
    let alone = |text: &String| run(&[("a.S", text)], &Settings::default()).0;
    let cases: Vec<String> = (0..4000).map(|index| case(&mut random, index)).collect();
    let cases: Vec<String> = cases.into_iter().filter(|text| alone(text).diagnostics.is_empty()).collect();
    assert!(cases.len() > 3000);

    let file = tempfile::Builder::new().suffix(".S").tempfile().unwrap();
    std::fs::write(file.path(), cases.concat()).unwrap();
    let output = Command::new("clang-22").args(["-E", "-P", "-w"]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let expected = lines(&output.stdout);
    assert_eq!(expected.len(), cases.len());
    let differences: Vec<String> = std::iter::zip(&cases, expected)
        .map(|(text, expected)| (text, expected, lines(&alone(text).text).concat()))
        .filter(|(_, expected, found)| expected != found)
        .map(|(text, expected, found)| format!("{text}clang: {expected}\nours:  {found}\n"))
        .collect();
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(8)].join("\n")
    );
}
