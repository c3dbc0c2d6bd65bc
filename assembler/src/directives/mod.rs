//! The table of directives. Each module lists its own, with the words that the editor shows for them.

mod align;
mod data;
mod input;
pub mod section;
pub mod symbol;
pub mod target;

use addend_isa::{Arch, Format, Target};
use rustc_hash::FxHashMap;

use crate::assembler::Assembler;
use crate::problem::{Problem, Result};
use crate::text::{Cursor, Reader, lowercase, show};
use crate::{aarch64, apple, arm, codes, coff, dwarf, macros};

/// One directive, with its other spellings.
pub struct Directive {
    names: &'static str,
    /// How its operands are written, such as `count[, fill]`.
    pub operands: &'static str,
    /// One sentence of Markdown.
    pub summary: &'static str,
    pub(crate) action: Action,
}

/// The cursor is past the directive's name. It is an error to leave anything unread.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Statement(StatementAction),
    /// One that does nothing but store its operands, or say something of the symbols that they name.
    Values(StatementAction),
    /// One that also takes the statements after it.
    Block(BlockAction),
}

type StatementAction = fn(&mut Assembler, &mut Cursor) -> Result;
type BlockAction = fn(&mut Assembler, &mut Cursor, &mut Reader) -> Result;

impl Directive {
    /// Each spelling, with its dot.
    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.names.split(' ')
    }

    pub(crate) fn is_named(&self, word: &[u8]) -> bool {
        self.names().any(|name| name.as_bytes() == word)
    }
}

pub(crate) const fn directive(
    names: &'static str,
    operands: &'static str,
    summary: &'static str,
    action: StatementAction,
) -> Directive {
    Directive { names, operands, summary, action: Action::Statement(action) }
}

pub(crate) const fn values(
    names: &'static str,
    operands: &'static str,
    summary: &'static str,
    action: StatementAction,
) -> Directive {
    Directive { names, operands, summary, action: Action::Values(action) }
}

pub(crate) const fn block(
    names: &'static str,
    operands: &'static str,
    summary: &'static str,
    action: BlockAction,
) -> Directive {
    Directive { names, operands, summary, action: Action::Block(action) }
}

/// A directive that has no bearing on the object.
pub(crate) const fn ignored(names: &'static str, summary: &'static str) -> Directive {
    directive(names, "...", summary, |_, cursor| {
        cursor.rest();
        Ok(())
    })
}

/// The error for a directive that only other assemblers carry out.
pub(crate) fn unsupported(cursor: &Cursor) -> Problem {
    let name = cursor.head();
    Problem::error(
        codes::UNSUPPORTED,
        cursor.loc(0..name.len()),
        format!("`{}` is not supported", show(name)),
    )
}

/// The directives of one target, by name.
pub struct Directives(FxHashMap<&'static [u8], &'static Directive>);

impl Directives {
    /// An architecture's or a format's directive takes the place of a general one of the same name.
    pub fn of(target: &Target) -> Directives {
        let general = [
            align::DIRECTIVES,
            data::DIRECTIVES,
            input::DIRECTIVES,
            section::DIRECTIVES,
            symbol::DIRECTIVES,
            target::DIRECTIVES,
            macros::DIRECTIVES,
            macros::condition::DIRECTIVES,
            // A description does not number its registers for DWARF.
            if target.custom().is_some() { &[] } else { dwarf::frame::DIRECTIVES },
            dwarf::line::DIRECTIVES,
        ];
        let of_format: &[_] = match target.format() {
            Format::Elf => &[],
            Format::Coff => &[coff::DIRECTIVES, coff::seh::DIRECTIVES],
            Format::MachO => &[apple::DIRECTIVES],
        };
        let of_architecture: &[_] = match target.arch {
            Arch::AArch64 => &[aarch64::DIRECTIVES],
            Arch::Arm => arm::DIRECTIVES,
            Arch::Custom(_) => &[crate::described::DIRECTIVES],
        };
        let all = general.iter().chain(of_format).chain(of_architecture).copied().flatten();
        let mut by_name = FxHashMap::with_capacity_and_hasher(400, Default::default());
        by_name.extend(
            all.flat_map(|directive| directive.names().map(move |name| (name.as_bytes(), directive))),
        );
        Directives(by_name)
    }

    /// The directive with this name, dot included, in either case.
    #[inline]
    pub fn get(&self, name: &[u8]) -> Option<&'static Directive> {
        self.0.get(name).or_else(|| self.0.get(&*lowercase(name))).copied()
    }

    /// Every name with its directive, in no order.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &'static Directive)> {
        self.0.iter().filter_map(|(name, directive)| Some((str::from_utf8(name).ok()?, *directive)))
    }
}

/// Calls `item` for each operand of a list, which may be empty.
pub(crate) fn for_each(cursor: &mut Cursor, mut item: impl FnMut(&mut Cursor) -> Result) -> Result {
    while !cursor.at_end() {
        item(cursor)?;
        if !cursor.eat(b',') {
            break;
        }
    }
    Ok(())
}
