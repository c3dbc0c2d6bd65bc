mod descriptions;
mod options;
mod tables;
