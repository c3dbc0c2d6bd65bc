mod assembly_grammar;
mod preprocess;
mod preprocess_against_clang;
mod preprocess_mapping;
