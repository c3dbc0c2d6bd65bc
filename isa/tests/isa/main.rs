mod arm;
mod descriptions;
mod options;
mod tables;
