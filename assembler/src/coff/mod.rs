//! Windows' dialect: COFF's sections, symbol records and relocations.

pub mod seh;
mod unwind_code;
mod unwind_table;

use addend_isa::RelocKind;
use addend_isa::reloc::aarch64;
use addend_linker_core::graph::{Binding, BlockFlags, Selection, SymbolId, SymbolKind};
use addend_syntax::Loc;
use rustc_hash::FxHashMap;

use crate::assembler::Assembler;
use crate::codes;
use crate::directives::{Directive, directive, for_each, ignored, section};
use crate::fixup::FixupKind;
use crate::problem::{Problem, Result};
use crate::sections::{Attributes, SectionId, SectionKey};
use crate::symbols::{Meaning, Sym, Symbol};
use crate::text::Cursor;

const EXTERNAL_CLASS: i64 = 2;
const STATIC_CLASS: i64 = 3;
const FUNCTION_TYPE: i64 = 0x20;

pub const DIRECTIVES: &[Directive] = &[
    directive(".def", "symbol", "Starts the record of a symbol, up to `.endef`.", |a, c| {
        a.coff.described = Some(a.declared(c)?);
        Ok(())
    }),
    directive(".scl", "class", "Gives the storage class: 2 is external, and 3 is static.", |a, c| {
        let class = a.number_in(c, "the class", 0..=255)?;
        let symbol = a.described(c)?;
        symbol.binding = symbol.binding.or((class == EXTERNAL_CLASS).then_some(Binding::Global));
        a.coff.statics.extend(a.coff.described.filter(|_| class == STATIC_CLASS));
        Ok(())
    }),
    directive(".type", "number", "Gives the type of the symbol: 32 is a function.", |a, c| {
        let is_function = a.number_in(c, "the type", 0..=0xffff)? & 0x30 == FUNCTION_TYPE;
        a.described(c)?.kind = if is_function { SymbolKind::Function } else { SymbolKind::Untyped };
        Ok(())
    }),
    directive(".endef", "", "Ends the record of a symbol.", |a, c| {
        a.described(c)?;
        a.coff.described = None;
        Ok(())
    }),
    directive(".rva", "symbol, ...", "Stores 32-bit offsets from the start of the image.", |a, c| {
        a.relocated_values(c, aarch64::ADDR32NB, 4)
    }),
    directive(".secrel32", "symbol, ...", "Stores 32-bit offsets from the start of a section.", |a, c| {
        a.relocated_values(c, aarch64::SECREL, 4)
    }),
    directive(".secidx", "symbol", "Stores the 16-bit number of a symbol's section.", |a, c| {
        a.relocated_values(c, aarch64::SECTION, 2)
    }),
    directive(".weak_anti_dep", "symbol", "As `.weak`.", |a, c| {
        a.mark(c, |symbol| symbol.binding = Some(Binding::Weak))
    }),
    ignored(".dim .tag .val", "Adds debugging information to a `.def`. It has no effect here."),
    directive(".symidx .secnum .secoffset", "symbol", "Not supported.", |_, c| {
        Err(crate::directives::unsupported(c))
    }),
    ignored(".safeseh", "Lists an exception handler for x86. It has no effect here."),
    directive(
        ".cv_file .cv_func_id .cv_loc .cv_linetable .cv_inline_site_id .cv_inline_linetable .cv_def_range \
         .cv_string .cv_stringtable .cv_filechecksums .cv_filechecksumoffset",
        "...",
        "Gives CodeView debugging information, which is left out of the object.",
        |a, c| {
            c.rest();
            if std::mem::replace(&mut a.coff.omits_code_view, true) {
                return Ok(());
            }
            let message = "CodeView debugging information is not supported, and is left out of the object";
            Err(Problem::warning(codes::UNSUPPORTED, c.statement(), message))
        },
    ),
];

#[derive(Clone, Default)]
pub struct State {
    /// The symbol of the open `.def`.
    described: Option<Sym>,
    /// The symbols whose class says that they are local, whatever `.globl` says.
    statics: Vec<Sym>,
    /// Whether the `.debug$` sections are incomplete, and have to be dropped.
    pub omits_code_view: bool,
    pub procedures: Vec<seh::Procedure>,
    /// A number for each section of code that has unwind tables of its own.
    unwound_sections: FxHashMap<SectionId, i64>,
}

/// COFF's counterpart of one of ELF's sections.
pub fn section_name(name: &str) -> &str {
    match name {
        ".rodata" => ".rdata",
        ".tdata" | ".tbss" => ".tls$",
        _ => name,
    }
}

/// Reads how a linker chooses among copies of a section. `None` is a section that goes with another.
pub fn selection(cursor: &mut Cursor) -> Result<Option<Selection>> {
    let choices = [
        ("discard", Some(Selection::Any)),
        ("one_only", Some(Selection::NoDuplicates)),
        ("same_size", Some(Selection::SameSize)),
        ("same_contents", Some(Selection::ExactMatch)),
        ("largest", Some(Selection::Largest)),
        ("newest", Some(Selection::Any)),
        ("associative", None),
    ];
    cursor.choice("a way to choose among copies, such as `discard`", &choices)
}

fn attributes(letters: &[u8], loc: Loc) -> Result<Attributes> {
    let mut attributes = Attributes::of(BlockFlags::ALLOC | BlockFlags::WRITE);
    let flags = &mut attributes.flags;
    for letter in letters {
        match letter {
            b'a' | b'0'..=b'9' => {}
            b'b' => attributes.is_zero_fill = true,
            b'd' | b'w' => *flags |= BlockFlags::WRITE,
            b'r' | b'y' => *flags -= BlockFlags::WRITE,
            b'x' if letters.contains(&b'w') => *flags |= BlockFlags::EXECUTE,
            b'x' => *flags = (*flags | BlockFlags::EXECUTE) - BlockFlags::WRITE,
            b's' => *flags |= BlockFlags::COFF_SHARED | BlockFlags::WRITE,
            b'n' | b'e' => *flags = (*flags | BlockFlags::EXCLUDE) - BlockFlags::ALLOC,
            b'D' => *flags = (*flags | BlockFlags::COFF_DISCARDABLE) - BlockFlags::ALLOC,
            b'i' => *flags = (*flags | BlockFlags::COFF_INFO) - BlockFlags::ALLOC,
            _ => {
                let message = format!(
                    "`{}` is not a flag of a COFF section: use b, d, r, w, x, s, n, y, D or i",
                    letter.escape_ascii()
                );
                return Err(Problem::error(codes::BAD_OPERAND, loc, message));
            }
        }
    }
    Ok(attributes)
}

/// `.drectve` holds options for the linker, whatever its flags say.
fn linker_options() -> Attributes {
    Attributes::of(BlockFlags::EXCLUDE | BlockFlags::COFF_INFO)
}

impl Assembler<'_> {
    pub fn coff_section(&mut self, cursor: &mut Cursor) -> Result {
        let (name, loc) = section::section_name(cursor)?;
        let mut letters = match name.split('$').next().unwrap_or_default() {
            ".text" => b"xr".to_vec(),
            ".bss" => b"bw".to_vec(),
            ".rdata" | ".xdata" | ".pdata" => b"dr".to_vec(),
            _ => b"dw".to_vec(),
        };
        let mut letters_at = loc;
        if cursor.eat(b',') {
            let start = cursor.token_start();
            (letters, letters_at) = (cursor.string()?, cursor.since(start));
        }
        letters.extend(name.starts_with(".debug").then_some(b'D'));
        let mut attributes =
            if name == ".drectve" { linker_options() } else { attributes(&letters, letters_at)? };
        let mut key = SectionKey::named(name);
        if cursor.eat(b',') && !cursor.clone().eat_keyword("unique") {
            attributes.selection = selection(cursor)?;
            cursor.expect(b',')?;
            let symbol = Some(self.signature(cursor)?);
            *(if attributes.selection.is_some() { &mut key.group } else { &mut key.linked_to }) = symbol;
            cursor.eat(b',');
        }
        if cursor.eat_keyword("unique") {
            cursor.expect(b',')?;
            key.unique = Some(self.number(cursor)?);
        }
        self.enter_section(key, attributes, false, loc);
        Ok(())
    }

    /// COFF aligns a common symbol by its size, to at most 32 bytes. More than that takes an option for the linker.
    pub fn align_common(&mut self, symbol: Sym, align: u64, loc: Loc) {
        if align > 32 {
            let section = self.sections.open(SectionKey::named(".drectve"), linker_options(), loc);
            let option = format!(" -aligncomm:\"{}\",{}", self.symbols[symbol].name, align.ilog2());
            self.at_end_of(section, |this| {
                this.begin(None, loc);
                this.emit(option.as_bytes());
            });
        }
    }

    fn described(&mut self, cursor: &Cursor) -> Result<&mut Symbol> {
        let outside =
            || Problem::error(codes::UNBALANCED, cursor.statement(), "this needs a `.def` before it");
        let symbol = self.coff.described.ok_or_else(outside)?;
        Ok(&mut self.symbols[symbol])
    }

    fn relocated_values(&mut self, cursor: &mut Cursor, kind: RelocKind, size: u8) -> Result {
        self.begin(None, cursor.statement());
        for_each(cursor, |cursor| {
            let start = cursor.token_start();
            let value = self.expression(cursor)?;
            self.emit_fixed_up(FixupKind::Relocation(kind), value, size, cursor.since(start));
            Ok(())
        })
    }

    pub fn settle_storage_classes(&mut self) {
        for &symbol in &self.coff.statics {
            self.symbols[symbol].binding = Some(Binding::Local);
        }
    }

    /// Leaves each weak name for another file's symbol to the linker. This file's own uses have been resolved.
    pub fn list_fallbacks(&mut self) -> Vec<(SymbolId, SymbolId)> {
        let fallback = |alias: Sym| {
            let entry = Some(&self.symbols[alias]).filter(|it| it.is_weak() && !it.is_transparent)?;
            let Meaning::Value(expr) = entry.meaning else { return None };
            let term = self.evaluate(expr, entry.loc).ok().filter(|it| it.number == 0)?.as_address()?;
            (!self.symbols[term.symbol].is_defined()).then_some((alias, term.symbol))
        };
        let found: Vec<_> = self.symbols.ids().filter_map(fallback).collect();
        let list = |(alias, fallback)| {
            let entry: &mut Symbol = &mut self.symbols[alias];
            (entry.meaning, entry.binding) = (Meaning::Undefined, Some(Binding::Global));
            (self.symbol_in_object(alias), self.symbol_in_object(fallback))
        };
        found.into_iter().map(list).collect()
    }
}
