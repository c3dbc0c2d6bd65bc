mod options;
mod tables;
