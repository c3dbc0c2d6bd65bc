//! The macros that a described processor brings with it.

use std::rc::Rc;

use addend_isa::custom::Pseudo;

use super::{Body, Macro, Macros};
use crate::assembler::Assembler;
use crate::problem::Result;
use crate::text::{Cursor, lowercase};

impl Macros {
    #[inline]
    pub fn pseudo(&self, name: &[u8]) -> Option<Rc<Macro>> {
        self.pseudos.get(&*lowercase(name)).cloned()
    }
}

impl Assembler<'_> {
    /// `text` is the whole description, which starts at `base` in the source map.
    pub fn define_pseudo(&mut self, text: &[u8], base: u32, pseudo: &Pseudo) -> Result {
        let (parameters, templates) = Default::default();
        let body = Body {
            text: text[pseudo.body.range()].into(),
            base: base + pseudo.body.start,
            parameters,
            templates,
        };
        let (definition, outcome) =
            self.make_macro(&mut Cursor::new(&text[pseudo.head.range()], base + pseudo.head.start), body);
        self.macros.pseudos.insert(pseudo.name.as_bytes().into(), definition);
        outcome
    }
}
