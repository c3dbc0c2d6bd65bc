mod editing;
mod object;
mod reading;
mod refactor;
mod support;
mod verifier;
