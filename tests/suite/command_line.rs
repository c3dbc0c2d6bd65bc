use addend_tests::Project;

#[test]
fn wrong_usage_exits_with_2() {
    assert_eq!(Project::new(&[]).addend(&["--no-such-flag"]).status.code(), Some(2));
}
