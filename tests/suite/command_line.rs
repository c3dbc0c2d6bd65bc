use addend_tests::Project;

#[test]
fn wrong_usage_exits_with_2() {
    assert_eq!(Project::new(&[]).addend(&["--no-such-flag"]).status.code(), Some(2));
}

#[test]
fn help_ends_with_examples() {
    let help = |args: &[&str]| String::from_utf8(Project::new(&[]).addend(args).stdout).unwrap();
    assert!(help(&["--help"]).contains("addend run hello.s"));
    for verb in ["run", "check", "build", "fmt", "init", "explain", "completions"] {
        let text = help(&[verb, "--help"]);
        assert!(text.split_once("Examples:").unwrap().1.contains(&format!("addend {verb}")), "{text}");
    }
}

#[test]
fn completions_know_the_verbs_and_their_flags() {
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        let script = String::from_utf8(Project::new(&[]).addend(&["completions", shell]).stdout).unwrap();
        assert!(["explain", "emit", "target"].iter().all(|word| script.contains(word)), "{shell}: {script}");
    }
}
