//! Keeps the manual and the schema true. `UPDATE_EXPECT=1 cargo test` rewrites the reference of diagnostics.

use std::collections::BTreeSet;

use addend_analysis::catalog;
use expect_test::expect_file;
use serde_json::Value;

use crate::fixture::{Fixture, Query};

#[test]
fn the_reference_of_diagnostics_lists_every_code() {
    let mut page = "# Diagnostics\n\n`addend explain CODE` prints the same text. \
        [Configuration](configuration.md#silencing-a-diagnostic) says how to silence a code.\n"
        .to_owned();
    for (stage, codes) in catalog::STAGES {
        page += &format!("\n## {stage}\n");
        page.extend(codes.iter().map(|code| format!("\n### `{}`\n\n{}", code.name, catalog::help(*code))));
    }
    expect_file!["../../../docs/diagnostics.md"].assert_eq(&page);
}

/// The reader's complaint about an unknown key lists the keys that it knows.
#[test]
fn the_schema_has_the_keys_that_are_read() {
    let schema: Value = serde_json::from_str(include_str!("../../addend.schema.json")).unwrap();
    for (table, described) in [("", &schema), ("[[program]]\n", &schema["properties"]["program"]["items"])] {
        let complaint =
            Fixture::new(&format!("//- addend.toml\n{table}odd = 1\n")).answer(Query::Diagnostics);
        let read: BTreeSet<&str> = complaint.split('`').skip(3).step_by(2).collect();
        assert_eq!(read, described["properties"].as_object().unwrap().keys().map(String::as_str).collect());
    }
}
