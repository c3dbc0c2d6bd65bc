//! Every test gives `check` a query, a fixture of files, and the text that the answer should come to.

mod assembly_display;
mod assembly_editing;
mod assembly_navigation;
mod configuration;
mod descriptions;
mod fixture;
mod guesses;
mod incremental;
mod inference;
mod ir;
mod lints;
mod reference;
mod saved_forms;
mod scripts;
