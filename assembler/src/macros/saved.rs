//! A macro as it is kept between edits, so that a call to it can be read again by itself.

use std::rc::Rc;

use addend_syntax::Loc;
use smol_str::SmolStr;

use super::{Body, Macro, Macros, Parameter};
use crate::incremental::Shift;
use crate::index::NameId;

pub struct Saved {
    name: SmolStr,
    loc: Loc,
    text: Box<[u8]>,
    /// Where `text` is.
    body: Loc,
    parameters: Vec<Parameter>,
    in_index: Option<NameId>,
}

impl Saved {
    pub(super) fn of(definition: &Macro) -> Box<Saved> {
        let Macro { name, loc, body: Body { text, base, parameters, .. }, in_index, .. } = definition;
        Box::new(Saved {
            name: name.clone(),
            loc: *loc,
            text: text.clone(),
            body: Loc::at(*base, 0..text.len()),
            parameters: parameters.clone(),
            in_index: *in_index,
        })
    }

    pub fn shift(&mut self, shift: &Shift) {
        shift.locs([&mut self.loc, &mut self.body]);
        shift.locs(self.parameters.iter_mut().flat_map(|it| [&mut it.loc, &mut it.default.loc]));
    }
}

impl Macros {
    /// Defines a macro again, at the place to which `shift` has moved it.
    pub fn restore(&mut self, saved: &Saved, shift: &Shift) {
        let mut parameters = saved.parameters.clone();
        shift.locs(parameters.iter_mut().flat_map(|it| [&mut it.loc, &mut it.default.loc]));
        let body = Body {
            text: saved.text.clone(),
            base: shift.loc(saved.body).start,
            parameters,
            ..Body::default()
        };
        let (name, loc, in_index) = (saved.name.clone(), shift.loc(saved.loc), saved.in_index);
        self.set(
            saved.name.as_bytes(),
            Some(Rc::new(Macro { name, loc, body, in_index, ..Macro::default() })),
        );
    }

    pub fn remove(&mut self, name: &str) {
        self.set(name.as_bytes(), None);
    }

    /// How many calls there have been.
    pub fn calls(&self) -> u32 {
        self.calls as u32
    }
}

impl Body {
    /// Whether it has `\@` or `\+`, and so depends on the calls before it.
    pub(super) fn counts_calls(&self) -> bool {
        memchr::memchr_iter(b'\\', &self.text).any(|at| matches!(self.text.get(at + 1), Some(b'@' | b'+')))
    }
}
