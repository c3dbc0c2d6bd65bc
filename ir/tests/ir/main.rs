mod editing;
mod folding;
mod object;
mod reading;
mod refactor;
mod scale;
mod support;
mod verifier;
