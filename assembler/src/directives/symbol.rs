//! What a file says about its symbols.

use addend_isa::Format;
use addend_linker_core::graph::{Binding, SymbolFlags, SymbolKind, Visibility};
use addend_syntax::Loc;
use smol_str::SmolStr;

use super::{Directive, directive, for_each, values};
use crate::assembler::Assembler;
use crate::expression::{Expr, unmodified};
use crate::index::Role;
use crate::labels::Assignment;
use crate::problem::{Problem, Result};
use crate::sections::{Fill, SectionId};
use crate::symbols::{Meaning, Sym, Symbol};
use crate::text::Cursor;
use crate::{codes, limits};

const NAMES: &str = "symbol, ...";
const STORAGE: &str = "symbol, size[, alignment]";

pub const DIRECTIVES: &[Directive] = &[
    values(".global .globl .xdef", NAMES, "Lets other files use a symbol.", |a, c| a.mark(c, make_global)),
    values(".weak", NAMES, "Lets another definition win, or the symbol stay undefined.", |a, c| {
        a.mark(c, |symbol| symbol.binding = Some(Binding::Weak))
    }),
    values(".local", NAMES, "Keeps a symbol to this file.", |a, c| {
        a.mark(c, |symbol| symbol.binding = Some(Binding::Local))
    }),
    directive(".extern", NAMES, "Says that another file defines a symbol, as is assumed anyway.", |a, c| {
        a.mark(c, |_| {})
    }),
    values(".hidden", NAMES, "Keeps a symbol inside the linked program or library.", |a, c| {
        a.mark(c, |symbol| symbol.visibility = Visibility::Hidden)
    }),
    values(".internal", NAMES, "As `.hidden`, and never called from outside.", |a, c| {
        a.mark(c, |symbol| symbol.visibility = Visibility::Internal)
    }),
    values(".protected", NAMES, "Exports a symbol, but lets nothing take its place.", |a, c| {
        a.mark(c, |symbol| symbol.visibility = Visibility::Protected)
    }),
    values(".type", "symbol, %function|%object|...", "Says what a symbol names.", |a, c| a.symbol_type(c)),
    values(".size", "symbol, bytes", "Gives a symbol its size.", |a, c| a.symbol_size(c)),
    directive(".set .equ", "symbol, value", "Gives a symbol a value, which may be changed later.", |a, c| {
        a.named_assignment(c, Assignment::Variable).map(drop)
    }),
    directive(".equiv", "symbol, value", "Gives a value to a symbol that has none yet.", |a, c| {
        a.named_assignment(c, Assignment::Once).map(drop)
    }),
    directive(
        ".eqv",
        "symbol, expression",
        "Names an expression, which is evaluated at each use.",
        |a, c| a.named_assignment(c, Assignment::Formula).map(drop),
    ),
    directive(".comm .common", STORAGE, "Reserves zeroed storage that files may share.", |a, c| {
        a.common(c, false)
    }),
    directive(".tls_common", STORAGE, "Reserves zeroed thread-local storage.", |a, c| {
        let (symbol, loc, size) = a.storage(c)?;
        let align = if c.optional_operand() { a.byte_alignment(c)? } else { 1 };
        // Files may share it, as they may a common symbol.
        a.symbols[symbol].binding.get_or_insert(Binding::Weak);
        let section = a.conventional_section(".tbss", c.statement());
        a.reserve(section, symbol, loc, size, align)
    }),
    directive(".lcomm", STORAGE, "Reserves zeroed storage for this file.", |a, c| a.common(c, true)),
    directive(
        ".weakref",
        "alias, target",
        "Makes the uses of an alias into weak uses of a target.",
        |a, c| a.weak_reference(c),
    ),
    directive(".symver", "symbol, name@version", "Gives a symbol a second name, with a version.", |a, c| {
        a.symbol_version(c)
    }),
];

const TYPES: &[(&str, (SymbolKind, SymbolFlags))] = &{
    const fn plain(kind: SymbolKind) -> (SymbolKind, SymbolFlags) {
        (kind, SymbolFlags::empty())
    }
    [
        ("function", plain(SymbolKind::Function)),
        ("STT_FUNC", plain(SymbolKind::Function)),
        ("object", plain(SymbolKind::Data)),
        ("STT_OBJECT", plain(SymbolKind::Data)),
        ("common", plain(SymbolKind::Data)),
        ("STT_COMMON", plain(SymbolKind::Data)),
        ("tls_object", plain(SymbolKind::ThreadLocal)),
        ("STT_TLS", plain(SymbolKind::ThreadLocal)),
        ("notype", plain(SymbolKind::Untyped)),
        ("STT_NOTYPE", plain(SymbolKind::Untyped)),
        ("gnu_indirect_function", plain(SymbolKind::Indirect)),
        ("STT_GNU_IFUNC", plain(SymbolKind::Indirect)),
        ("gnu_unique_object", (SymbolKind::Data, SymbolFlags::UNIQUE)),
    ]
};

/// From `.symver`.
#[derive(Clone)]
pub struct Version {
    symbol: Sym,
    name: SmolStr,
    /// Whether the versioned name takes the symbol's place.
    removes: bool,
    /// What becomes of the symbol itself, if it stays.
    is_local: bool,
    is_hidden: bool,
    pub loc: Loc,
}

/// A weak symbol stays weak, as in GNU as.
pub fn make_global(symbol: &mut Symbol) {
    if !symbol.is_weak() {
        symbol.binding = Some(Binding::Global);
    }
}

impl Assembler<'_> {
    /// Reads the name of a symbol that a directive says something about.
    pub fn declared(&mut self, cursor: &mut Cursor) -> Result<Sym> {
        let (name, loc) = cursor.name("a symbol")?;
        let symbol = self.symbols.named(&name, loc);
        self.record_symbol(symbol, loc, Role::Declaration);
        self.note_subject(symbol);
        Ok(symbol)
    }

    /// Applies `change` to each symbol of a list.
    pub fn mark(&mut self, cursor: &mut Cursor, change: impl Fn(&mut Symbol)) -> Result {
        if cursor.at_end() {
            return Err(cursor.expected("a symbol"));
        }
        for_each(cursor, |cursor| self.declared(cursor).map(|symbol| change(&mut self.symbols[symbol])))
    }

    fn symbol_type(&mut self, cursor: &mut Cursor) -> Result {
        let symbol = self.declared(cursor)?;
        cursor.eat(b',');
        _ = cursor.eat(b'@') || cursor.eat(b'%') || cursor.eat(b'#');
        let (kind, flags) = cursor.choice("a type of symbol, such as `%function`", TYPES)?;
        let entry = &mut self.symbols[symbol];
        if (entry.kind, kind) != (SymbolKind::Indirect, SymbolKind::Function) {
            entry.kind = kind;
        }
        entry.flags |= flags;
        if flags.contains(SymbolFlags::UNIQUE) {
            entry.binding = Some(Binding::Global);
        }
        Ok(())
    }

    fn symbol_size(&mut self, cursor: &mut Cursor) -> Result {
        let symbol = self.declared(cursor)?;
        cursor.expect(b',')?;
        let start = cursor.token_start();
        let size = self.stored_expression(cursor).and_then(unmodified)?;
        self.sizes.push((symbol, size, cursor.since(start)));
        Ok(())
    }

    pub fn named_assignment(&mut self, cursor: &mut Cursor, how: Assignment) -> Result<Option<Sym>> {
        let (name, loc) = cursor.name("a symbol")?;
        cursor.expect(b',')?;
        self.assign(&name, loc, cursor, how)
    }

    fn common(&mut self, cursor: &mut Cursor, is_local: bool) -> Result {
        let (symbol, loc, size) = self.storage(cursor)?;
        let is_local = is_local || self.symbols[symbol].binding == Some(Binding::Local);
        let is_power = self.format == Format::MachO || self.format == Format::Coff && !is_local;
        let align = match cursor.optional_operand() {
            true if is_power => self.power_alignment(cursor)?,
            true => self.byte_alignment(cursor)?,
            // Programs for GNU as count on its aligning by size. None for LLVM can count on its not doing so.
            false if is_local => 1 << size.clamp(1, 8).ilog2(),
            false => 1,
        };
        if is_local {
            let section = self.conventional_section(".bss", cursor.statement());
            return self.reserve(section, symbol, loc, size, align);
        }
        if matches!(self.symbols[symbol].meaning, Meaning::Common { .. }) {
            return Ok(());
        }
        let symbol = self.define(symbol, Meaning::Common { align }, loc)?;
        make_global(&mut self.symbols[symbol]);
        self.describe_storage(symbol, size, loc);
        if self.format == Format::Coff {
            self.align_common(symbol, align, loc);
        }
        Ok(())
    }

    /// Reads `symbol, size`.
    pub fn storage(&mut self, cursor: &mut Cursor) -> Result<(Sym, Loc, u64)> {
        let (name, loc) = cursor.name("a symbol")?;
        let symbol = self.symbols.named(&name, loc);
        cursor.eat(b',');
        Ok((symbol, loc, self.number_in(cursor, "the size", 0..=limits::ZERO_FILL_BYTES as i64)? as u64))
    }

    /// Defines `symbol` as `size` zeros at the end of `section`.
    pub fn reserve(&mut self, section: SectionId, symbol: Sym, loc: Loc, size: u64, align: u64) -> Result {
        self.at_end_of(section, |this| {
            this.emit_alignment(align, align, Fill::ZERO, loc)?;
            this.begin(None, loc);
            let symbol = this.define(symbol, Meaning::Label(this.sections.here()), loc)?;
            this.describe_storage(symbol, size, loc);
            this.emit_fill(Fill::ZERO, size, loc)
        })
    }

    fn describe_storage(&mut self, symbol: Sym, size: u64, loc: Loc) {
        if self.format != Format::Coff {
            self.symbols[symbol].kind = SymbolKind::Data;
        }
        self.sizes.push((symbol, Expr::Number(size as i64), loc));
    }

    fn weak_reference(&mut self, cursor: &mut Cursor) -> Result {
        let (name, loc) = cursor.name("a symbol")?;
        let alias = self.symbols.named(&name, loc);
        cursor.expect(b',')?;
        let target = self.declared(cursor)?;
        let alias = self.define(alias, Meaning::Value(Expr::Symbol(target, 0)), loc)?;
        self.symbols[alias].is_transparent = true;
        self.weak_targets.push(target);
        Ok(())
    }

    fn symbol_version(&mut self, cursor: &mut Cursor) -> Result {
        let symbol = self.declared(cursor)?;
        cursor.expect(b',')?;
        let (name, loc) = super::section::section_name(cursor)?;
        if !name.contains('@') {
            return Err(Problem::error(
                codes::BAD_OPERAND,
                loc,
                "a versioned name is written `name@version`",
            ));
        }
        let removes = name.contains("@@@") | (cursor.eat(b',') && cursor.eat_keyword("remove"));
        let (is_local, is_hidden) = (cursor.eat_keyword("local"), cursor.eat_keyword("hidden"));
        self.versions.push(Version { symbol, name, removes, is_local, is_hidden, loc });
        Ok(())
    }

    /// Carries out `.symver` and `.weakref`, which depend on what the whole file defines and uses.
    pub fn settle_aliases(&mut self) {
        for target in std::mem::take(&mut self.weak_targets) {
            let entry = &mut self.symbols[target];
            if !entry.is_defined() && !entry.is_captured && entry.binding.is_none() {
                entry.binding = Some(Binding::Weak);
            }
        }
        for Version { symbol, name, removes, is_local, is_hidden, loc } in std::mem::take(&mut self.versions)
        {
            let original = self.symbols[symbol].clone();
            let name = name.replace("@@@", if original.is_defined() { "@@" } else { "@" });
            let versioned = self.symbols.named(name.as_bytes(), loc);
            let entry = &mut self.symbols[versioned];
            (entry.binding, entry.visibility, entry.kind) =
                (original.binding, original.visibility, original.kind);
            if original.is_defined() {
                entry.meaning = Meaning::Value(Expr::Symbol(symbol, 0));
                let entry = &mut self.symbols[symbol];
                entry.is_transparent = removes;
                if is_local {
                    entry.binding = Some(Binding::Local);
                }
                if is_hidden {
                    entry.visibility = Visibility::Hidden;
                }
            } else {
                let entry = &mut self.symbols[symbol];
                (entry.meaning, entry.is_transparent) = (Meaning::Value(Expr::Symbol(versioned, 0)), true);
            }
        }
    }
}
