//! The debugger through its public interface, on programs that are built from source.

mod breakpoints;
mod calls;
mod correct_programs;
mod described;
mod explained;
mod fixture;
mod history;
mod ir;
mod launching;
mod stepping;
mod values;
