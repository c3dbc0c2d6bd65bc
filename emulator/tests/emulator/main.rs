mod ir;
mod reference;
mod support;
