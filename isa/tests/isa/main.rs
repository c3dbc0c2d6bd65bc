mod arm;
mod descriptions;
mod options;
mod relocations;
mod tables;
