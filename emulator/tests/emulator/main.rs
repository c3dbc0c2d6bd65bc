mod engines;
mod ir;
mod random;
mod reference;
mod support;
