//! Times addend beside its peers, and prints the tables of docs/performance.md.
//!
//! `cargo bench -p addend-tests` runs them all, and `-- NAME` only the tables whose names hold that word.

mod commands;
mod debug_requests;
mod debugging;
mod editing;
mod inputs;
mod race;
mod requests;
mod running;
mod scaling;
mod sizes;
mod tools;

use crate::inputs::Inputs;

type Table = (&'static str, fn(&Inputs));

const TABLES: &[Table] = &[
    ("assembling", tools::assembling),
    ("verifying", tools::verifying),
    ("linking", tools::linking),
    ("disassembling", tools::disassembling),
    ("editing", editing::table),
    ("commands", commands::table),
    ("requests", requests::table),
    ("adapter", debug_requests::table),
    ("scaling", scaling::table),
    ("running", running::table),
    ("running held-out programs", running::held_out),
    ("debugging", debugging::table),
];

fn main() {
    let wanted: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let inputs = Inputs::new();
    for (name, table) in TABLES {
        if wanted.is_empty() || wanted.iter().any(|word| name.starts_with(word)) {
            println!("\n{name}\n");
            table(&inputs);
        }
    }
}
